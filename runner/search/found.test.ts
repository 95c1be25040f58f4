// What the seeded search found, each cut down to a small scenario.
import { expect, test } from "vitest";
import { play } from "../testing.ts";
import { searchSeed } from "./check.ts";
import { trappedGroups } from "./traps.ts";

test("a topic that changes while the coordinator is paused has the same log after a restart", () => {
  const { summary } = play(`
duration: 30s
topics: { a: { partitions: 2, rate: 100 } }
members: { p: { count: 1, app: { commit: sync } } }
timeline:
  - { at: 5s, do: pause, target: coordinator, for: 10s }
  - { at: 6s, do: rate, topic: a, to: 0 }
  - { at: 20s, do: restart, target: coordinator, signal: kill }`);
  expect([summary.reasons, summary.metrics.records.processed, summary.metrics.lag.final]).toEqual([[], 1500, 0]);
});

test("a classic member of a reloaded mixed group may expire by its own, shorter session", () => {
  const { summary } = play(`
duration: 40s
topics: { a: { partitions: 4 } }
members:
  modern: { count: 1, config: { group.protocol: consumer } }
  old: { count: 1, startup: 1s, config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1000 } }
timeline:
  - { at: 15s, do: restart, target: coordinator, signal: kill }
  - { at: 20s, do: kill, target: old }`);
  expect([summary.reasons, summary.metrics.evictions.sessionTimeout]).toEqual([[], 1]);
});

test("the record that a stopping member finishes is counted, whatever the rounding", () => {
  const skipped = Array.from({ length: 40 }, (_, seed) => {
    const scenario = `
duration: 8s
topics: { a: { partitions: 1, backlog: 5000 } }
members: { p: { count: 1, client: librdkafka, app: { record: { p50: 5ms, p99: 50ms }, commit: async } } }
timeline: [{ at: 4s, within: 3s, do: stop, target: p }]`;
    return play(scenario, { seed }).summary.metrics.records.skipped;
  });
  expect(new Set(skipped)).toEqual(new Set([0]));
});

test("a static member that restarts between two cooperative rounds leaves what it gave up unowned", () => {
  const { summary, story } = play(`
duration: 60s
topics: { a: { partitions: 2 } }
members:
  p:
    count: 1
    config: { group.instance.id: $member, partition.assignment.strategy: cooperative-sticky }
    app: { onRevoke: 5s }
timeline:
  - { at: 10s, do: scale, target: p, to: 2 }
  - { at: 14s, do: restart, target: p-0, signal: kill }`);
  expect([summary.metrics.unownedPartitions, trappedGroups(story)]).toEqual([1, ["lab"]]);
});

test.each([
  ["an upgrade that fails before a reloaded group's first barrier", 54_311],
  ["a static downgrade that is upgraded again at once", 57_595],
  ["a downgrade whose rebalance a restarted coordinator forgot", 96_256],
])("%s is cured by one rebalance", (_, seed) => {
  expect(searchSeed(seed)).toBeNull();
});

test("a static member that left while revoking may time out after a reload", () => {
  expect(searchSeed(66_673)).toBeNull();
});
