import { expect, test } from "vitest";
import { playSteps } from "../testing.ts";
import { CurrentRun, MAX_EMPTY_GROUPS } from "./current-run.ts";

function runOf(events, untilMs = Infinity) {
  const run = new CurrentRun();
  for (const event of events) if (event.atMs <= untilMs) run.apply(event);
  return run;
}

const { events } = playSteps([
  "at: 5s, do: stall, target: worker-1, for: 15s",
  "at: 23s, do: kill, target: worker-2",
  "at: 27s, do: kill, target: coordinator",
]);

test("the state of a group and its members is known without any fault event", () => {
  const withoutFaults = events.filter(({ type }) => !/^(fault|step)-/.test(type));
  const at = (atMs) => runOf(withoutFaults, atMs).groups.get("lab");

  expect(at(4_000)).toMatchObject({ state: "Stable", generation: 1, grants: { grantedCount: 6 } });
  expect(at(4_000).members.get("worker-1")).toMatchObject({ running: true, joining: false, heldCount: 2 });
  // The stalled member has left the group, and still believes that it holds its partitions.
  expect(at(19_000).members.get("worker-1")).toMatchObject({ pollExpired: true, heldCount: 2, memberIds: new Set() });
  expect([at(19_000).generation, at(19_000).members.get("worker-0").heldCount]).toEqual([2, 3]);
  // The coordinator still counts the killed member.
  expect([at(24_000).members.get("worker-2").running, at(24_000).grants.memberIds.size]).toEqual([false, 3]);
  expect([at(26_000).awaitingCoordinator, at(28_000).awaitingCoordinator]).toEqual([false, true]);
});

function visit(group, member) {
  const who = { group, member, memberId: `${member}-id` };
  return [
    { type: "member-added", ...who },
    { type: "granted", group, grants: [{ ...who, epoch: 1, partitions: [{ topic: "t", partitions: [0] }] }] },
    { type: "group-state", group, state: "Stable", protocol: "classic" },
    { type: "member-removed", ...who, reason: "left" },
    { type: "group-state", group, state: "Empty", protocol: "classic" },
  ];
}

test("a standing lab forgets the clients that have left, and its oldest empty groups", () => {
  const visits = Array.from({ length: MAX_EMPTY_GROUPS + 50 }, (_, index) => [
    ...visit(`group-${index}`, "client"),
    ...visit("busy", `client-${index}`).slice(0, -1),
  ]);
  const log = [
    { type: "run-started", scenario: { standing: true } },
    ...visit("busy", "resident").slice(0, 3),
    ...visits.flat(),
  ];
  const { groups } = runOf(log.map((event) => ({ ...event, atMs: 0 })));
  expect([groups.size, groups.has("group-49"), groups.has("group-50")]).toEqual([MAX_EMPTY_GROUPS + 1, false, true]);
  expect([...groups.values()].flatMap(({ members }) => [...members.keys()])).toEqual(["resident"]);
  expect(groups.get("group-50").grants.byPartition.values()).toEqual([]);
});
