import { describe, expect, test } from "vitest";
import { readLog } from "../../analysis/observations/run.ts";
import { summarize } from "../../analysis/summary.ts";
import { play } from "../testing.ts";

function run(timeline: object[], topic = {}, pool = {}) {
  const topics = { a: { partitions: 2, ...topic } };
  return play(JSON.stringify({ duration: "100s", topics, members: { w: { count: 1, ...pool } }, timeline }));
}

const restart = (at: string) => ({ at, do: "restart", target: "coordinator", signal: "kill", down: "2s" });

describe("a drop", () => {
  const drop = { do: "drop", target: "w-0", request: "Heartbeat", count: 3 };

  test.each([
    ["dies before it has taken any message", "10s", "10100ms"],
    ["dies when it has taken one", "10s", "12100ms"],
    ["is down", "11s", "10s"],
  ])("takes exactly its count, also if the coordinator %s", (_, at, killedAt) => {
    const { of, summary } = run([{ ...drop, at }, restart(killedAt)]);
    expect([of("message-dropped").length, summary.reasons]).toEqual([3, []]);
  });

  test("that takes less than its count fails the run, and is told as it happened", () => {
    const { summary } = run([
      { ...drop, at: "10s", request: "LeaveGroup" },
      { at: "20s", do: "stop", target: "w" },
    ]);
    expect(summary.reasons).toEqual(["step 1 (drop at 10 s) dropped only 1 of 3 LeaveGroup requests"]);
  });

  test("that lapsed with the coordinator, in a log of the first release, does not fail it", () => {
    const { events, of } = run([
      { ...drop, at: "10s", request: "LeaveGroup" },
      { at: "20s", do: "stop", target: "w" },
    ]);
    const log = events.toSpliced(-1, 0, {
      atMs: 99_000,
      type: "fault-ended",
      id: of("fault-started")[0].id,
      member: "w-0",
    });
    expect(summarize(readLog(log), null).reasons).toEqual([]);
  });

  test("is not credited with another's message, nor found to be ridden out", () => {
    const leave = { ...drop, request: "LeaveGroup", count: 1 };
    const { summary } = run([
      { ...leave, at: "10s" },
      { ...leave, at: "11s" },
      { at: "20s", do: "stop", target: "w" },
    ]);
    expect(summary.reasons).toEqual(["step 2 (drop at 11 s) met no LeaveGroup request to drop"]);
    expect(summary.findings.filter(({ steps }) => steps.includes(1))).toEqual([]);
  });
});

describe("a bandwidth", () => {
  const thin = { at: "10s", do: "bandwidth", target: "w", rate: "50KB/s" };
  const traffic = { rate: 100, recordBytes: 1000 };
  const small = { config: { "max.partition.fetch.bytes": 25_000 } };

  test.each([[[]], [[restart("5s")]], [[restart("20s")]]])("lets through the records that fit, around %j", (more) => {
    const { of, summary } = run([thin, ...more], traffic, small);
    const late = of("members-sampled").filter(({ atMs }) => atMs > 40_000);
    expect(late.reduce((sum, { processed }) => sum + processed, 0) / (60 * 50)).toBeCloseTo(1, 1);
    expect(summary.findings[0]).toMatchObject({ kind: "too-little-capacity", steps: [0] });
    expect(summary.findings[0]?.message).toContain("its partitions got 100,000 bytes of records a second");
  });

  test.each([{ for: "20s" }, { link: "coordinator" }, { direction: "to-broker" }, { rate: "200KB/s" }])(
    "leaves no lag behind with %j",
    (change) => {
      const { metrics } = run([{ ...thin, ...change }], traffic, { ...small, app: { commit: "sync" } }).summary;
      expect(metrics.lag.final).toBeLessThan(150);
    },
  );

  test("is not blamed in a log of the first release, where records passed it freely", () => {
    const { events } = run([{ ...thin, link: "coordinator" }], traffic, small);
    const log = JSON.parse(JSON.stringify(events).replaceAll('"link":"coordinator"', '"link":"all"'));
    expect(summarize(readLog(log), null).findings.map(({ kind }) => kind)).toEqual(["slow-link"]);
  });

  test("is not blamed for a fetch that an isolate timed out", () => {
    const cut = { at: "20s", do: "isolate", target: "w", link: "data", for: "35s" };
    const { findings } = run([{ ...thin, rate: "10MB/s" }, cut], traffic).summary;
    expect(findings.map(({ kind }) => kind)).not.toContain("too-little-capacity");
  });

  test("starves a member whose full fetch outlasts request.timeout.ms", () => {
    const { metrics, findings } = run([{ ...thin, at: "1s" }], { backlog: 10_000 }).summary;
    expect([metrics.records.processed, metrics.lag.final]).toEqual([0, 10_000]);
    expect(findings[0]?.settings).toContain("max.partition.fetch.bytes");
  });

  test("carries a backlog of more than fetch.max.bytes at its rate", () => {
    const { of } = run([{ ...thin, at: "1s", rate: "10MB/s" }], { partitions: 200, backlog: 200_000 });
    const doneMs = Math.max(...of("processed").map(({ endMs }) => endMs));
    expect((doneMs - 3_000) / 20_000).toBeCloseTo(1, 1);
  });
});
