import { describe, expect, test } from "vitest";
import { Narrator } from "../../../report/narrator.ts";
import { play } from "../../testing.ts";

function probed(pool, timeline, { duration = "3m", topic = "{ partitions: 2, rate: 1, batchEvery: 5s }" } = {}) {
  const run = play(`
duration: ${duration}
topics: { t: ${topic} }
members:
  pod: { ${pool} }
timeline: [${timeline}]
`);
  const seconds = ({ atMs }) => Math.round(atMs / 1000);
  const signals = run.of("process-signalled").map((event) => [event.member, event.signal, seconds(event)]);
  const restarts = run.of("process-started").filter(({ step }) => step !== null);
  return { ...run, signals, restarts: restarts.map((event) => [event.member, seconds(event)]) };
}

const POLLING = "liveness: { needs: polling, within: 20s }";

describe("a probe that needs polling", () => {
  test("stops a stalled replica, kills it after the grace period, and restarts it under its own name", () => {
    const run = probed(`count: 2, names: fresh, ${POLLING}`, "{ at: 32s, do: stall, target: pod-1 }");
    expect(run.signals).toEqual([
      ["pod-1", "SIGTERM", 52],
      ["pod-1", "SIGKILL", 82],
    ]);
    expect(run.restarts).toEqual([["pod-1", 82]]);
    expect(run.summary.metrics).toMatchObject({ livenessKills: 1, replicas: { min: 2, max: 2, final: 2 } });
    expect(run.summary.history[0]).toMatchObject({
      explanation: expect.stringMatching(/liveness probe.*goes back to step 1, when pod-1 had its application thread/),
      fault: { controller: "liveness", origin: { kind: "stall", step: 0 } },
    });
    const narrator = new Narrator();
    expect(run.events.map((event) => narrator.tell(event)?.text)).toContain(
      "Liveness probe: pod-1 has not polled for 20 s, so it is stopped, and restarted",
    );
  });

  test.each(["java", "librdkafka", "kafkajs"])(
    "lets a %s member idle and start slowly, but not hang in a record",
    (client) => {
      const app = "app: { slowRecords: [{ topic: t, partition: 0, offset: 0, takes: 25s }] }";
      const pool = `client: ${client}, count: 1, startup: 40s, ${POLLING}, ${app}`;
      const timeline = "{ at: 10s, do: restart, target: pod }, { at: 100s, do: rate, topic: t, to: 1 }";
      const { of, summary } = probed(pool, timeline, { topic: "{ partitions: 1 }" });
      expect(summary.metrics.livenessKills).toBe(1);
      expect(of("step-added")[0].step.by.sinceMs).toBeGreaterThan(100_000);
    },
  );

  test.each([
    ["19s", 0],
    ["21s", 1],
  ])("counts a pause of %s from its start", (length, kills) => {
    const { summary } = probed(POLLING, `{ at: 32s, do: pause, target: pod-0, for: ${length} }`);
    expect(summary.metrics.livenessKills).toBe(kills);
  });

  test("is content while workers are busy and the loop polls on", () => {
    const app = "app: { record: 50s, workers: { count: 1, queue: 2 } }";
    expect(probed(`${POLLING}, ${app}`, "").signals).toEqual([]);
  });

  test("restarts all the consumers of a replica, once the last of them has ended", () => {
    const run = probed(`concurrency: 2, ${POLLING}`, "{ at: 32s, do: stall, target: pod-0/1, for: 25s }");
    expect(run.restarts).toEqual([
      ["pod-0/0", 57],
      ["pod-0/1", 57],
    ]);
  });

  test("backs off from 10 s to 5 min, and starts anew after ten minutes of running", () => {
    const stalls = [1, 2, 3, 4, 6, 9, 13, 19, 36, 37].map((minute) => `{ at: ${minute}m, do: stall, target: pod-0 }`);
    const pool = "liveness: { needs: polling, within: 5s, grace: 1s }, config: { fetch.max.wait.ms: 10000 }";
    const { of } = probed(pool, stalls, { duration: "38m", topic: "{ partitions: 1 }" });
    expect(of("step-added").map(({ step }) => step.downMs / 1000)).toEqual([0, 10, 20, 40, 80, 160, 300, 300, 0, 10]);
  });

  test("does not bring back a replica that was scaled away while it backed off", () => {
    const stall = (at) => `{ at: ${at}, do: stall, target: pod-1, for: 21s }`;
    const run = probed(`count: 2, ${POLLING}`, [
      stall("12s"),
      stall("62s"),
      "{ at: 88s, do: scale, target: pod, to: 1 }",
    ]);
    expect(run.restarts).toEqual([["pod-1", 33]]);
  });
});

describe("a probe that needs an assignment", () => {
  const ASSIGNMENT = "liveness: { needs: assignment, within: 15s }";

  test("keeps restarting a replica for which there is no partition", () => {
    const { summary } = probed(`count: 3, ${ASSIGNMENT}`, "");
    expect(summary.findings[0]).toMatchObject({
      kind: "restart-loop",
      message: expect.stringContaining("the group had no partition for pod-2"),
    });
  });

  test("is content if one of a replica's consumers has a partition", () => {
    expect(probed(`concurrency: 3, ${ASSIGNMENT}`, "").signals).toEqual([]);
  });

  test.each([
    ["range", ["pod-0"]],
    ["cooperative-sticky", []],
  ])("with %s, a wait for a stalled member stops %j of the replicas that had partitions", (assignor, stopped) => {
    const pool = `count: 2, ${ASSIGNMENT}, config: { partition.assignment.strategy: ${assignor} }`;
    const timeline = "{ at: 30s, do: stall, target: pod-1, for: 30s }, { at: 31s, do: scale, target: pod, to: 3 }";
    const { signals, summary } = probed(pool, timeline, { topic: "{ partitions: 6 }" });
    const names = signals.map(([member]) => member);
    expect(names.filter((name) => name !== "pod-2")).toEqual(stopped);
    expect(summary.findings.find(({ kind }) => kind === "liveness-kill").message).toContain("goes back to step 1");
  });
});
