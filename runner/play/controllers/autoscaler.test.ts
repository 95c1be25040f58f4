import { expect, test } from "vitest";
import { parseScenario } from "../../../input/scenario/load.ts";
import { peakMembers } from "../../fit/needs.ts";
import { play } from "../../testing.ts";

/** No record is ever finished, so the lag is the backlog. */
const STUCK = "app: { record: 1h }, config: { max.poll.interval.ms: 86400000 }";

function scaled(pool, topic, { timeline = "", duration = "100s" } = {}) {
  const run = play(`
duration: ${duration}
topics: { t: { ${topic} } }
members:
  pod: { ${pool} }
timeline: [${timeline}]
`);
  return { ...run, sizes: run.of("step-added").map(({ step }) => [step.atMs / 1000, step.to]) };
}

test("at most doubles the pool in one decision, and stops at one replica for each partition", () => {
  const { sizes, summary } = scaled(
    `autoscale: { max: 50, lagPerReplica: 10 }, ${STUCK}`,
    "partitions: 20, backlog: 9000",
  );
  expect(sizes).toEqual([
    [15, 4],
    [30, 8],
    [45, 16],
    [60, 20],
  ]);
  expect(summary.metrics.replicas).toMatchObject({ max: 20, final: 20 });
});

test.each([
  [1_100, []],
  [1_120, [[15, 12]]],
  [9_000, [[15, 14]]],
])("ten replicas with a lag of %i are scaled to %j", (backlog, sizes) => {
  const pool = `count: 10, autoscale: { max: 14, lagPerReplica: 100 }, ${STUCK}`;
  expect(scaled(pool, `partitions: 20, backlog: ${backlog}`).sizes).toEqual(sizes);
});

test.each(["100s", "1111s", "5h"])("shrinks only after the window, at the same time in a run of %s", (duration) => {
  const quiet =
    "fetch.max.wait.ms: 25000, session.timeout.ms: 900000, heartbeat.interval.ms: 300000, auto.commit.interval.ms: 900000";
  const pool = `count: 3, autoscale: { max: 3, lagPerReplica: 100, stabilize: 50s }, config: { ${quiet} }`;
  expect(scaled(pool, "partitions: 3", { duration }).sizes).toEqual([[60, 1]]);
});

test("undoes a scale step at its next decision, and says so", () => {
  const timeline = "{ at: 20s, do: scale, target: pod, to: 6 }, { at: 50s, do: scale, target: pod, to: 0 }";
  const { sizes, summary } = scaled("autoscale: { min: 2, max: 4, lagPerReplica: 100 }", "partitions: 6", { timeline });
  expect(sizes).toEqual([
    [30, 4],
    [45, 2],
    [60, 2],
  ]);
  expect(summary.history.at(-1).explanation).toMatch(
    /autoscaler added 2 replicas.*step 2, when the pod pool was scaled to 0/,
  );
});

test("cannot read the lag while the coordinator is down", () => {
  const timeline = "{ at: 10s, do: restart, target: coordinator, down: 27100ms }";
  const { sizes } = scaled(`autoscale: { max: 4, lagPerReplica: 10 }, ${STUCK}`, "partitions: 4, backlog: 900", {
    timeline,
  });
  expect(sizes).toEqual([[37.25, 4]]);
});

test("gives the replicas that it adds during a rollout the new settings, and the rollout ends at the new size", () => {
  const pool =
    "count: 2, names: fresh, startup: 10s, autoscale: { max: 4, lagPerReplica: 10 }, app: { record: 1s }, config: { max.poll.records: 1 }";
  const timeline = "{ at: 12s, do: rollout, target: pod, config: { client.id: new } }";
  const { observed } = scaled(pool, "partitions: 4, backlog: 900", { timeline });
  const running = observed.processes.all.filter(({ endMs }) => endMs === Infinity);
  expect(running.map(({ settings }) => settings["client.id"])).toEqual(["new", "new", "new", "new"]);
});

test.each([
  ["stable", ["pod-0", "pod-1"]],
  ["fresh", ["pod-2", "pod-3"]],
])("a scale-in with %s names keeps %j, where pod-0 is down and pod-1 has just restarted", (names, kept) => {
  const timeline = `{ at: 5s, do: kill, target: [pod-0, pod-1] }, { at: 6s, do: start, target: pod-1 }, { at: 70s, do: start, target: pod }`;
  const pool = `count: 4, names: ${names}, autoscale: { min: 2, max: 4, lagPerReplica: 100, stabilize: 0 }`;
  const { summary } = scaled(pool, "partitions: 4", { timeline });
  expect(Object.keys(summary.assignment).sort()).toEqual(kept);
});

test("traces a scale-out to the rate that rose, and not to faults that were over, slight or on no process", () => {
  const timeline = `{ at: 10s, do: pause, target: pod, for: 1s }, { at: 31s, do: rate, topic: t, to: 40 },
    { at: 32s, do: latency, target: pod, delay: 3ms }, { at: 33s, do: slow, target: pod-3, record: 1s }`;
  const pool = "autoscale: { max: 4, lagPerReplica: 200 }, app: { record: 50ms, commit: sync }";
  const { summary } = scaled(pool, "partitions: 4, rate: 2, batchEvery: 2s", { timeline });
  expect(summary.history[0].fault).toMatchObject({ controller: "autoscaler", origin: { kind: "rate", step: 1 } });
});

function resolve(pool, timeline = "") {
  const text = `duration: 1m\ntopics: { t: { partitions: 2 } }\ntimeline: [${timeline}]\nmembers:\n  pod:\n    ${pool}\n`;
  return parseScenario(text, "s.yaml").resolve({}).scenario;
}

test("the machine must hold the autoscaler's maximum, and a rollout's surge above it", () => {
  const pool = "{ names: fresh, concurrency: 2, autoscale: { max: 8, lagPerReplica: 5 } }";
  expect(peakMembers(resolve(pool, "{ at: 1s, do: scale, target: pod, to: 1 }"))).toBe(16);
  expect(peakMembers(resolve(pool, "{ at: 1s, do: rollout, target: pod }"))).toBe(20);
});

test.each([
  ["autoscale: { min: 5, max: 4, lagPerReplica: 1 }", "min (5) cannot be above max (4)"],
  ["autoscale: { min: 0, max: 4, lagPerReplica: 1 }", "scaling to zero"],
  ["autoscale: { max: 4, lagPerReplica: 0 }", "lagPerReplica is"],
  ["autoscale: { max: 4 }", "lagPerReplica"],
  ["autoscale: { max: 4, lagPerReplica: 1, every: 0 }", "at least 1s"],
  ["autoscale: true", "must be a map"],
  ["{ count: 9, autoscale: { max: 4, lagPerReplica: 1 } }", "count is 9, but autoscale keeps the pool from 1 to 4"],
  ["{ concurrency: 2, autoscale: { max: 40000, lagPerReplica: 1 } }", "50,000"],
  ["{ config: { group.id: $member }, autoscale: { max: 4, lagPerReplica: 1 } }", "the lag of one group"],
  ["liveness: { needs: polling, within: 0 }", "at least 1s"],
  ["liveness: { needs: poling, within: 5s }", "polling"],
  ["liveness: { within: 5s }", "needs"],
  ["{ client: app, liveness: { needs: polling, within: 5s } }", "whose polls the lab cannot see"],
])("refuses %s with its line", (pool, message) => {
  expect(() => resolve(pool)).toThrow(message);
  expect(() => resolve(pool)).toThrow("s.yaml:6");
});
