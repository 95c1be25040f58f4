// What the seeded search found, each cut down to a small scenario.
import { expect, test } from "vitest";
import { play } from "../runner/testing.ts";
import { findProblems } from "./check.ts";
import { stuckGroups } from "./stuck-groups.ts";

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
  old: { count: 0, config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1000 } }
timeline:
  - { at: 1s, do: scale, target: old, to: 1 }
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
  const { summary, observed } = play(`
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
  expect([summary.metrics.unownedPartitions, stuckGroups(observed)]).toEqual([1, ["lab"]]);
});

/** Kafka's traps, with the unowned partitions and the open outages that each leaves. */
const TRAPS = [
  {
    trap: "an upgrade that fails before a reloaded group's first barrier",
    left: [5, 5],
    why: "no member is running",
    scenario: `
topics: { a: { partitions: 5 } }
members:
  late: { count: 0, config: { max.poll.interval.ms: 10000 } }
  p: { restartAfter: 3s, config: { group.instance.id: $member, max.poll.interval.ms: 10000 } }
timeline:
  - { at: 0, when: completing-rebalance, do: restart, target: coordinator, down: 2s }
  - { at: 7s, do: rollout, target: p, every: 3s, config: { group.protocol: consumer } }`,
  },
  {
    trap: "a static downgrade while a member waits for its partitions",
    left: [2, 2],
    why: "old-0 had not been told of all that the coordinator had granted",
    scenario: `
topics: { a: { partitions: 4 } }
members:
  late: { count: 0 }
  p: { config: { group.protocol: consumer, group.instance.id: $member } }
  old: { count: 0 }
timeline:
  - { at: 10s, do: scale, target: old, to: 1 }
  - { at: 11s, do: rollout, target: p, every: 1s, config: { group.protocol: classic } }`,
  },
  {
    trap: "a static downgrade that is upgraded again at once",
    left: [1, 1],
    why: "the group was Stable",
    scenario: `
topics: { a: { partitions: 2 }, b: { partitions: 6 } }
members:
  late: { count: 0 }
  p: { count: 4, config: { group.protocol: consumer, group.instance.id: $member } }
  q: { count: 0, config: { session.timeout.ms: 6372 } }
timeline:
  - { at: 2s, do: scale, target: q, to: 3 }
  - { at: 11070ms, do: pause, target: q-1, for: 14209ms }
  - { at: 19644ms, do: rollout, target: p, every: 1590ms, down: 2430ms, config: { group.protocol: classic } }
  - { at: 26287ms, do: rollout, target: p, every: 1621ms, down: 2854ms, config: { group.protocol: consumer } }`,
  },
  {
    trap: "a downgrade whose rebalance a restarted coordinator forgot",
    left: [2, 2],
    why: "the group was Stable, but its assignment left partitions out",
    scenario: `
topics: { a: { partitions: 4 } }
members:
  late: { count: 0 }
  p: { config: { group.protocol: consumer } }
  old: { count: 0 }
timeline:
  - { at: 1s, do: scale, target: old, to: 1 }
  - { at: 20s, do: stop, target: p }
  - { at: 20100ms, do: restart, target: coordinator, signal: kill }`,
  },
];

test.each(TRAPS)("$trap shows, and is cured by one rebalance", ({ scenario, left, why }) => {
  // Each trap needs its steps to fall between two particular heartbeats.
  const text = `duration: 130s\nquietFor: 0\nexpect: { unownedPartitions: 0, unrecovered: 0 }${scenario}`;
  const { summary, observed } = play(text);
  expect([summary.metrics.unownedPartitions, summary.metrics.unrecovered]).toEqual(left);
  expect(summary.findings.find(({ kind }) => kind === "unowned-partitions")?.message).toContain(why);
  expect(stuckGroups(observed)).toEqual(["lab"]);
  expect(findProblems(play(`${text}\n  - { at: 60s, do: scale, target: late, to: 1 }`))).toEqual([]);
});

test("a static member that left while revoking may time out after a reload", () => {
  const { summary, of } = play(`
duration: 60s
topics: { a: { partitions: 2 } }
members:
  p: { config: { group.protocol: consumer, group.instance.id: $member, max.poll.interval.ms: 10000 } }
timeline:
  - { at: 10s, do: stall, target: p-0 }
  - { at: 11s, do: scale, target: p, to: 2 }
  - { at: 25s, do: restart, target: coordinator, signal: kill }`);
  expect([summary.violations, of("member-removed").map(({ reason }) => reason)]).toEqual([[], ["rebalance-timeout"]]);
});

test("a ListOffsets that follows a deferred member's fetch gets its own reply", () => {
  const yaml = `
duration: 70s
topics: { a: { partitions: 8 }, b: { partitions: 4, rate: 2 } }
members: { q: { config: { group.protocol: consumer }, app: { onAssign: 300ms } } }
timeline:
  - { at: 18152ms, do: restart, target: coordinator }
  - { at: 19863ms, do: partitions, topic: a, to: 12 }
  - { at: 12693ms, do: failover, signal: kill }`;
  const { summary } = play(yaml, { seed: 8571 });
  expect([summary.reasons, summary.metrics.unownedPartitions]).toEqual([[], 0]);
});
