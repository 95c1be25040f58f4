import { expect, test } from "vitest";
import { figureRows } from "../../report/summary-table.ts";
import { play } from "../../runner/testing.ts";

const summaryOf = (duration, pool, steps, topic = "partitions: 6, rate: 60") =>
  play(`
duration: ${duration}
topics: { a: { ${topic} } }
members: { w: { ${pool} } }
timeline: [${steps}]`).summary;

test("partitions are paused while a death keeps the group from forming", () => {
  const { metrics, findings } = summaryOf("80s", "count: 3", "{ at: 2s, do: kill, target: w-0 }");
  // The barrier closes at 6 s, and the dead leader's session then runs for 45 s.
  expect(metrics.pausedPartitionSeconds).toBeCloseTo(6 * (51 - 2), 0);
  expect(findings[0].cost.pausedPartitionSeconds).toBe(metrics.pausedPartitionSeconds);
  expect(metrics.detectionMs.max).toBeCloseTo(45_000, -1);
});

test("a group that forms normally has no outage, however long its first callback is", () => {
  for (const app of ["", "onAssign: 20s"]) {
    const { metrics } = summaryOf("60s", `count: 3, app: { ${app} }`, "");
    expect([metrics.pausedPartitionSeconds, metrics.recoveryMs.count]).toEqual([0, 0]);
  }
});

test("a callback that never lets its member read pauses the partitions to the end", () => {
  const { metrics, measuredFromMs } = summaryOf("10m", "count: 1, app: { onAssign: 20m }", "");
  expect(metrics.pausedPartitionSeconds).toBeCloseTo(6 * (600 - measuredFromMs / 1000), 1);
  expect([metrics.records.processed, metrics.unrecovered]).toEqual([0, 6]);
});

test("a callback also pauses the partitions that its member keeps", () => {
  const pool = "count: 1, config: { partition.assignment.strategy: cooperative-sticky }, app: { onRevoke: 20s }";
  const ended = summaryOf("60s", pool, "{ at: 10s, do: scale, target: w, to: 2 }").metrics;
  expect([ended.recoveryMs.count, ended.recoveryParts.callbacksMs.min]).toEqual([6, 20_000]);
  expect(summaryOf("25s", pool, "{ at: 10s, do: scale, target: w, to: 2 }").metrics.unrecovered).toBe(6);
});

test("added partitions are paused until the group notices them", () => {
  const { metrics } = summaryOf("60s", "count: 1", "{ at: 20s, do: partitions, topic: a, to: 8 }");
  expect([metrics.pausedPartitionSeconds, metrics.unrecovered]).toEqual([80, 2]);
});

test("a finding's cost has the outage that ended before the eviction", () => {
  const pool = "count: 2, config: { max.poll.interval.ms: 9000 }, app: { record: 13ms }";
  const step = "{ at: 20s, do: pause, target: w-1, for: 14s }";
  const { metrics, findings } = summaryOf("60s", pool, step, "partitions: 2, backlog: 50000");
  expect(metrics.pausedPartitionSeconds).toBeGreaterThanOrEqual(14);
  expect(findings[0]).toMatchObject({
    kind: "long-pause",
    cost: { pausedPartitionSeconds: metrics.pausedPartitionSeconds },
  });
});

test("detection runs from the poll that started the timer, not from a slowdown long before", () => {
  const steps = "{ at: 10s, do: slow, target: w-0, record: 150ms }, { at: 5m, do: rate, topic: a, to: 400 }";
  const summary = summaryOf("7m", "count: 2, config: { max.poll.interval.ms: 20000 }", steps, "partitions: 2, rate: 2");
  expect(summary.evictions[0].atMs).toBeGreaterThan(300_000);
  expect(summary.metrics.detectionMs.max).toBeCloseTo(20_000, -3);
  expect(new Map(figureRows(summary)).get("Zombie overlap")).toMatch(/^[\d,.]+ partition-seconds$/);
});

test("an eager rebalance is not charged for partitions that nobody was ever given", () => {
  const { metrics, findings } = play(`
duration: 3m
topics: { a: { partitions: 30, rate: 30 }, b: { partitions: 4, rate: 8 } }
members:
  old: { count: 3, client: kafkajs, subscribe: [a] }
  new: { count: 0, client: kafkajs, subscribe: [a, b] }
timeline: [{ at: 47s, do: scale, target: new, to: 1 }]`).summary;
  const { message, cost } = findings.find(({ kind }) => kind === "eager-rebalance");
  expect(message).toContain("stopped 30 partitions");
  expect(cost.pausedPartitionSeconds).toBeCloseTo(metrics.pausedPartitionSeconds - 4 * (180 - 47), 1);
});

test("the highest lag is that of a later fault, not the larger backlog of the formation", () => {
  const lagAfter = (steps) => summaryOf("90s", "count: 3, app: { record: 3ms }", steps).metrics.lag.max;
  // Auto-commit lets 5 s of records gather. The formation takes 6 s, and its first commit comes 5 s later.
  expect(lagAfter("")).toBeLessThan(60 * 6);
  expect(lagAfter("{ at: 40300ms, do: pause, target: w, for: 3700ms }")).toBeCloseTo(60 * (44 - 36), -2);
});
