// Incidents in which several kinds of fault, load and controller meet.
import { expect, test } from "vitest";
import { play } from "../../runner/testing.ts";

function summaryOf(pool, timeline, topic = "partitions: 4, rate: 2") {
  const yaml = `duration: 150s\ntopics: { t: { ${topic}, batchEvery: 2s } }\nmembers: { pod: { ${pool} } }\ntimeline: [${timeline}]`;
  const { summary } = play(yaml);
  return { ...summary, find: (kind) => summary.findings.find((each) => each.kind === kind) };
}

test("a rollout that waits for a slowed member's batch names that member, and says that it shares the cost", () => {
  const { find } = summaryOf("count: 4, names: fresh, startup: 13s", [
    "{ at: 21s, do: slow, target: pod-2, record: 9s }",
    "{ at: 57s, do: rollout, target: pod, maxSurge: 1, maxUnavailable: 1, grace: 2m }",
  ]);
  expect(find("slow-joiner")).toMatchObject({ members: ["pod-2"], steps: [0, 1] });
  expect(find("deploy-tax").message).not.toContain("earlier finding");
  expect(find("slow-joiner").message).toContain("An earlier finding also counts all");
  expect(find("ridden-out")).toBeUndefined();
  // It has one partition, so more members would take nothing from it.
  expect(find("too-little-capacity").advice).not.toContain("add members");
});

test("more members are advised for a slow member that could keep up with fewer partitions", () => {
  const { find } = summaryOf("count: 2", ["{ at: 21s, do: slow, target: pod-1, record: 1500ms }"]);
  expect(find("too-little-capacity").advice).toContain("add members");
});

test("a restart in place is no reason for static membership where a rollout gives new names", () => {
  const { find } = summaryOf("count: 3, names: fresh, restartAfter: 1s, app: { onAssign: { each: 100ms } }", [
    "{ at: 11s, do: kill, target: pod-0 }",
    "{ at: 31s, do: rollout, target: pod, every: 9s }",
  ]);
  expect(find("deploy-tax").changes).not.toHaveProperty(["group.instance.id"]);
});

test("a failover is not charged for a pause that begins during it, or for a later refusal", () => {
  const { find } = summaryOf("count: 2, config: { session.timeout.ms: 8000 }", [
    "{ at: 20s, do: failover, target: coordinator, loading: 5s }",
    "{ at: 22s, do: pause, target: pod-0, for: 4s }",
    "{ at: 90s, do: refuse, target: pod-1, request: Heartbeat, error: UNKNOWN_MEMBER_ID }",
  ]);
  expect(find("coordinator-failover").cost).toEqual({ rebalances: 0, pausedPartitionSeconds: 0, duplicates: 0 });
  expect(find("ridden-out").cost.pausedPartitionSeconds).toBeCloseTo(8, 0);
  expect(find("injected-error").cost.rebalances).toBeGreaterThan(0);
});

test("a hot partition's finding tells of the replicas that the autoscaler added for it", () => {
  const pool = "autoscale: { max: 4, lagPerReplica: 10 }, app: { record: 800ms }, config: { max.poll.records: 5 }";
  const { find, findings } = summaryOf(pool, [], "partitions: 4, rate: 2, weights: { 1: 12 }");
  expect(find("hot-partition").message).toContain("took the pool to 4 replicas");
  expect(findings.map(({ advice }) => advice).join()).not.toMatch(/add members|at least \d+ members/);
});
