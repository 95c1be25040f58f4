import { describe, expect, test } from "vitest";
import { openScenario } from "../input/scenario/load.ts";
import { countPartitions } from "../protocol/partitions.ts";
import { play } from "../runner/testing.ts";

const bundled = (name, variant, ...set) => play(openScenario(name).text, { variant, set });
const HEARTBEAT_MS = 1_000;

test("in slow-joiner, a busy member delays only the partition that it must give up", () => {
  const { observed, summary, of } = bundled("slow-joiner", "kip848");
  const taken = of("assigned").filter(({ member }) => member === "worker-3");
  const takenBy = (timeMs) => countPartitions(taken.filter(({ atMs }) => atMs <= timeMs).flatMap((e) => e.partitions));
  expect([takenBy(4_000 + 2 * HEARTBEAT_MS + 10), takenBy(18_000), takenBy(18_000 + HEARTBEAT_MS + 10)]).toEqual([
    2, 2, 3,
  ]);

  const others = observed.groups[0].outages.filter(
    ({ startMs, from }) => startMs >= 3_000 && from.member !== "worker-1",
  );
  expect(others.map(({ startMs, endMs }) => endMs - startMs <= HEARTBEAT_MS + 10)).toEqual([true, true]);
  expect(summary.history).toMatchObject([{ cause: "member-joined", member: "worker-3", waitedFor: "worker-1" }]);
});

describe("a static member", () => {
  test("that was killed is replaced only once its session has ended", () => {
    const { of, summary } = bundled("static-failure", "kip848-restart", "members.worker.restartAfter=5s");
    const [{ atMs: expiredMs }] = of("member-removed");
    const joins = of("exchange").filter(({ generation, atMs }) => generation === 0 && atMs > 3_000);
    expect(joins.map(({ error, atMs }) => [error, atMs > expiredMs])).toEqual([
      ...Array(4).fill(["UNRELEASED_INSTANCE_ID", false]),
      ["NONE", true],
    ]);
    expect(summary.assignment["worker-1"].orders).toHaveLength(4);
  });

  test("that restarts cleanly gets back just what it had", () => {
    const { of, summary } = bundled("static-failure", "kip848-clean-restart");
    const callbacks = [...of("revoked"), ...of("assigned")].filter(({ atMs }) => atMs >= 3_000);
    expect(callbacks.map(({ member }) => member)).toEqual(["worker-1", "worker-1"]);
    expect(callbacks[1].partitions).toEqual(callbacks[0].partitions);
    expect(summary.history).toEqual([]);
  });
});

test.each([
  [null, "range", "sync"],
  [null, "cooperative-sticky", "auto"],
  ["static", "range", "sync"],
])("the migration (%s, %s, %s commits) skips no record and grants no partition twice", (variant, assignor, commit) => {
  const strategy = ["members.worker", "timeline.1"].map(
    (at) => `${at}.config.partition.assignment.strategy=${assignor}`,
  );
  const { of, summary } = bundled("kip848-migration", variant, ...strategy, `members.worker.app.commit=${commit}`);
  const protocols = of("group-state").map(({ protocol }) => protocol);
  expect(protocols.filter((protocol, index) => protocol !== protocols[index - 1])).toEqual([
    "classic",
    "consumer",
    "classic",
  ]);
  expect(summary.violations).toEqual([]);
  expect(summary.metrics).toMatchObject({ records: { skipped: 0 }, overlapMs: 0, lag: { final: 0 }, failedMembers: 0 });
  expect(summary.history).toHaveLength(of("generation-reached").filter(({ atMs }) => atMs >= 3_000).length);
});
