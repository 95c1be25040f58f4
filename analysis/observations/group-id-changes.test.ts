import { expect, test } from "vitest";
import { play } from "../../runner/testing.ts";

function renamed(config: object, more: object[] = [], pool = {}, others = {}) {
  const rollout = {
    at: "20s",
    do: "rollout",
    target: "p",
    every: "2s",
    down: "6s",
    config: { "group.id": "new", ...config },
  };
  const members = { p: { count: 2, app: { commit: "sync" }, ...pool }, ...others };
  const topics = { a: { partitions: 4, rate: 100 } };
  return play(JSON.stringify({ duration: "60s", drain: "60s", topics, members, timeline: [rollout, ...more] })).summary;
}

test.each(["stable", "fresh"])("a group that a rollout of %s names leaves is neither unowned nor lagging", (names) => {
  const { metrics, findings, durationMs, reasons } = renamed({}, [], { names });
  expect(metrics).toMatchObject({ unownedPartitions: 0, unrecovered: 0, lag: { final: 0 } });
  expect([findings.map(({ kind }) => kind).includes("unowned-partitions"), reasons]).toEqual([false, []]);
  expect(durationMs).toBeLessThan(62_000);
});

test("the records that neither group processed are skipped, and those that both did are duplicated", () => {
  const latest = renamed({}).metrics.records;
  expect([latest.duplicated, (latest.processed ?? 0) + (latest.skipped ?? 0)]).toEqual([0, 6_000]);
  // The old group reads for the last time between 20 s and 22 s, and the new one begins at 32 s, at 100 records a second.
  expect(latest.skipped).toBeGreaterThan(950);
  expect(latest.skipped).toBeLessThan(1_250);
  const earliest = renamed({ "auto.offset.reset": "earliest" }).metrics.records;
  expect(earliest).toMatchObject({ skipped: 0, duplicated: expect.closeTo(2_100, -3) });
});

test("records that both groups processed are not blamed on a revocation", () => {
  const { findings, metrics } = renamed({ "auto.offset.reset": "earliest" });
  const told = findings.filter(({ kind }) => kind.startsWith("duplicates"));
  expect(told.map(({ kind }) => kind)).toEqual(["duplicates-across-groups"]);
  expect(told[0]?.message).toContain(`${metrics.records.duplicated?.toLocaleString("en")} records`);
});

test.each(["lab", "new"])("a group that another pool runs all along (%s) is another application", (group) => {
  const q = { app: { commit: "sync" }, config: { "group.id": group } };
  const { metrics, reasons } = renamed({ "auto.offset.reset": "earliest" }, [], {}, { q });
  expect([metrics.records.duplicated, metrics.records.skipped, reasons]).toEqual([0, 0, []]);
});

test("the new group is unowned when its members die, and a step can wait for it", () => {
  const { metrics, reasons } = renamed({}, [{ at: "40s", when: "stable", do: "kill", target: "p" }]);
  expect([metrics.groups.lab?.unownedPartitions, metrics.groups.new?.unownedPartitions, reasons]).toEqual([0, 4, []]);
});

test("members with a group each do not repeat one another's work", () => {
  const own = { names: "fresh", config: { "group.id": "$member" } };
  const { metrics } = renamed({ "group.id": "$member" }, [], own);
  expect(metrics).toMatchObject({ unownedPartitions: 0, records: { duplicated: 0 } });
});
