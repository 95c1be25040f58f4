// The advice on probes and autoscalers is played, and must end the problem.
import { expect, test } from "vitest";
import { openScenario } from "../../input/scenario/load.ts";
import { play } from "../../runner/testing.ts";

/** Plays the scenario, and again with the advice of its finding of this kind. */
function follow(yaml, kind, variant = null) {
  const before = play(yaml, { variant }).summary;
  const finding = before.findings.find((each) => each.kind === kind);
  const set = Object.entries({ ...finding.changes, ...finding.scenarioChanges }).map(
    ([key, value]) => `${key}=${value}`,
  );
  return { before, finding, after: play(yaml, { variant, set }).summary };
}

function scenario(pool, timeline, topic = "partitions: 4, rate: 2") {
  return `duration: 6m\ntopics: { t: { ${topic}, batchEvery: 4s } }\nmembers: { pod: { ${pool} } }\ntimeline: [${timeline}]`;
}

const PROBE = "count: 2, liveness: { needs: polling, within: 20s }";

test.each([
  ["a pause", PROBE, "{ at: 30s, do: pause, target: pod-0, for: 130s }", "liveness-kill"],
  [
    "one slow record",
    `${PROBE}, app: { slowRecords: [{ topic: t, partition: 0, offset: 9, takes: 70s }] }`,
    "",
    "restart-loop",
  ],
  ["a long callback", `${PROBE}, app: { onAssign: 35s }`, "", "restart-loop"],
  [
    "a rebalance that waits for a stalled member",
    "count: 2, liveness: { needs: assignment, within: 20s }",
    "{ at: 31s, do: stall, target: pod-0, for: 70s }, { at: 37s, do: scale, target: pod, to: 3 }",
    "restart-loop",
  ],
  ["a replica without partitions", "count: 5, liveness: { needs: assignment, within: 20s }", "", "restart-loop"],
])("the advice on a probe that %s fails ends the restarts", (_, pool, timeline, kind) => {
  expect(follow(scenario(pool, timeline), kind).after.metrics.livenessKills).toBe(0);
});

test("a probe that ends a hang is not told to wait longer", () => {
  const { findings } = play(scenario(PROBE, "{ at: 30s, do: stall, target: pod-0 }")).summary;
  expect(findings[0]).toMatchObject({
    kind: "liveness-kill",
    advice: expect.stringContaining("the restart was right"),
  });
  expect(findings[0].scenarioChanges).toEqual({});
});

test("a flapping autoscaler gets the minimum that carries the load, and then rests", () => {
  const pool =
    "autoscale: { max: 6, lagPerReplica: 50, stabilize: 30s }, app: { record: 400ms, commit: sync }, config: { max.poll.records: 10 }";
  const { finding, after } = follow(
    scenario(pool, "", "partitions: 6, rate: 4").replace("6m", "12m"),
    "flapping-autoscaler",
  );
  expect(finding.scenarioChanges).toMatchObject({ "members.pod.autoscale.min": 2, "members.pod.count": 2 });
  expect(after.metrics.replicas).toEqual({ min: 2, max: 2, final: 2 });
});

test("scaling for two separate peaks is no flapping", () => {
  const peaks = [30, 200, 370].flatMap((at) => [
    `{ at: ${at}s, do: rate, topic: t, to: 12 }`,
    `{ at: ${at + 50}s, do: rate, topic: t, to: 1 }`,
  ]);
  const pool =
    "autoscale: { max: 4, lagPerReplica: 100, stabilize: 45s }, app: { record: 200ms, commit: sync }, config: { max.poll.records: 10 }";
  const { summary, of } = play(scenario(pool, peaks).replace("6m", "9m"));
  expect(of("step-added").filter(({ step }) => step.to === 1)).toHaveLength(3);
  expect(summary.findings.map(({ kind }) => kind)).not.toContain("flapping-autoscaler");
});

test("in the autoscaler storm everything goes back to the slow step, and the advised cap alone ends it", () => {
  const { before, finding, after } = follow(openScenario("autoscaler-storm").text, "useless-scale-out");
  const origins = before.history.flatMap(({ fault }) => (fault?.controller ? [fault.origin?.step] : []));
  expect(new Set(origins)).toEqual(new Set([0]));
  // Only `too-little-capacity` advises more members.
  const kinds = before.findings.map(({ kind }) => kind);
  expect([kinds.includes("saturated-dependency"), kinds.includes("too-little-capacity")]).toEqual([true, false]);
  expect(finding.scenarioChanges).toEqual({ "members.pod.autoscale.max": 4 });
  expect(after.metrics).toMatchObject({ livenessKills: 0, rebalances: 0 });
});
