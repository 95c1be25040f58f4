// When findings begin and end, and what they say of a run that is still going.
import { expect, test } from "vitest";
import { play } from "../../runner/testing.ts";
import { readLog } from "../observations/run.ts";
import { summarize } from "../summary.ts";

const { events, summary } = play(`duration: 60s
topics: { a: { partitions: 6, rate: 12 } }
members: { w: { count: 3, config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1300 } } }
timeline:
  - { at: 7s, do: pause, target: w-0, for: 2500ms }
  - { at: 13s, do: pause, target: w-1, for: 9300ms }
  - { at: 31s, do: kill, target: w-2 }
  - { at: 47s, do: restart, target: coordinator, down: 3s }`);

function findingsAt(nowMs) {
  return summarize(readLog(events.filter(({ atMs }) => atMs <= nowMs)), null).findings;
}

test.each([
  [9_000, /^w-0 was paused from 7 s on, which is [\d.]+ s so far. It has not been evicted yet/],
  [16_000, /^w-1 was paused from 13 s on/],
  [34_000, /^w-2 was killed at 31 s, which is/],
  [49_000, /^The coordinator was stopped at 47 s, which is/],
])("at %i ms a fault is in progress, and nothing is said of its outcome", (nowMs, message) => {
  const findings = findingsAt(nowMs);
  expect(findings[0]).toMatchObject({ kind: "fault-in-progress", message: expect.stringMatching(message), count: 1 });
  expect(JSON.stringify(findings)).not.toMatch(/run ended|did not come back/);
});

test("a fault is no longer in progress once it has ended or evicted its member", () => {
  expect(findingsAt(16_000).find(({ kind }) => kind === "ridden-out")).toMatchObject({ members: ["w-0"], count: 1 });
  for (const findings of [findingsAt(12_000), findingsAt(21_000), findingsAt(45_000), summary.findings])
    expect(findings.map(({ kind }) => kind)).not.toContain("fault-in-progress");
});

test("a finding runs from its fault until the partitions are read again, which is after the eviction", () => {
  const { startMs, endMs } = summary.findings.find(({ kind }) => kind === "crash");
  const rebalance = summary.history.find(({ member }) => member === "w-2");
  expect(startMs).toBe(31_000);
  expect(endMs).toBeGreaterThanOrEqual(rebalance.endMs);
  expect(endMs).toBeLessThan(rebalance.endMs + 10);
});

test("the worst members are the evicted ones, and the partitions' pauses add up to the total", () => {
  const { members, partitions } = summary.worst;
  expect(members.map(({ member, evictions }) => [member, evictions]).sort()).toEqual([
    ["w-0", 0],
    ["w-1", 1],
    ["w-2", 1],
  ]);
  expect(members.at(-1).member).toBe("w-0");
  const pausesMs = partitions.map(({ pausedMs }) => pausedMs);
  expect(pausesMs).toEqual(pausesMs.toSorted((a, b) => b - a));
  expect(pausesMs.reduce((a, b) => a + b) / 1000).toBeCloseTo(summary.metrics.pausedPartitionSeconds, 1);
});
