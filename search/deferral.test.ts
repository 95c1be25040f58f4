import { expect, test } from "vitest";
import { compareDeferral, generateBusyScenario } from "./deferral.ts";

test("deferring steady members leaves the logs of random busy groups the same", () => {
  for (let seed = 1; seed <= 8; seed++) expect(compareDeferral(generateBusyScenario(seed), seed).difference).toBeNull();
});

// Each step strikes a member that is nearly always in the middle of a batch, or of a run of commits.
const TIMELINE = `
  - { at: 1103ms, do: pause, target: w-0, for: 90ms }
  - { at: 1611ms, do: latency, target: w-1, delay: 7ms, for: 200ms }
  - { at: 2207ms, do: scale, target: w, to: 4 }
  - { at: 3719ms, do: rate, topic: t, to: 700 }
  - { at: 4313ms, do: slow, target: w-2, record: 3ms, for: 300ms }
  - { at: 4931ms, do: pause, target: coordinator, for: 70ms }
  - { at: 5417ms, do: isolate, target: w-0, link: coordinator, for: 2500ms }
  - { at: 8629ms, do: drop, target: w-1, reply: OffsetCommit }
  - { at: 8713ms, do: drop, target: w-3, request: Fetch }
  - { at: 9241ms, do: restart, target: coordinator, signal: kill, down: 100ms }
  - { at: 10427ms, do: refuse, target: w-0, request: OffsetCommit, error: COORDINATOR_LOAD_IN_PROGRESS }
  - { at: 11149ms, do: failover, loading: 150ms }
  - { at: 12053ms, do: kill, target: w-2 }`;
const CLASSIC = "session.timeout.ms: 1500, heartbeat.interval.ms: 450";

test.each([
  ["java", "per-record", "1.3ms", CLASSIC],
  ["java", "per-record", "1.3ms", "group.protocol: consumer"],
  ["java", "sync", "{ p50: 1ms, p99: 9ms }", `${CLASSIC}, partition.assignment.strategy: cooperative-sticky`],
  ["java", "async", "2.1ms", CLASSIC],
  ["java", "auto", "2.1ms", `${CLASSIC}, auto.commit.interval.ms: 900`],
  ["librdkafka", "auto", "2.1ms", `${CLASSIC}, auto.commit.interval.ms: 900`],
])("deferring changes no event of %s members with %s commits (%s, %s)", (client, commit, record, config) => {
  const text = `
duration: 14500ms
topics: { t: { partitions: 7, rate: 900, batchEvery: 70ms } }
coordinator:
  group.initial.rebalance.delay.ms: 0
  group.min.session.timeout.ms: 1000
  group.consumer.min.session.timeout.ms: 1000
  group.consumer.session.timeout.ms: 1500
  group.consumer.min.heartbeat.interval.ms: 400
  group.consumer.heartbeat.interval.ms: 450
members:
  w: { count: 3, client: ${client}, config: { ${config} }, app: { record: ${record}, commit: ${commit} } }
timeline: ${TIMELINE}`;
  const { difference, timerShare } = compareDeferral(text, 1);
  expect(difference).toBeNull();
  expect(timerShare).toBeLessThan(0.7);
});

test("deferring changes no delay while two group ids of one application read the same partitions", () => {
  const text = `
duration: 12s
topics: { t: { partitions: 4, rate: 300, batchEvery: 70ms } }
coordinator: { group.initial.rebalance.delay.ms: 0 }
members: { w: { count: 2, config: { heartbeat.interval.ms: 900 }, app: { record: 1.3ms } } }
timeline: [{ at: 2s, do: rollout, target: w, every: 6s, config: { group.id: green } }]`;
  expect(compareDeferral(text, 1).difference).toBeNull();
});
