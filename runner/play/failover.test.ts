import { describe, expect, test } from "vitest";
import { playSteps } from "../../analysis/testing.ts";

const failover = (signal, more = "") => `at: 10s, do: failover, signal: ${signal}, loading: 3s${more}`;
const QUICK_HEARTBEATS = ["group.consumer.min.heartbeat.interval.ms=1000", "group.consumer.heartbeat.interval.ms=1000"];
const KILL = failover("kill", ", detection: 4s");

describe("failover", () => {
  test.each([
    ["classic", failover("stop"), 13_000],
    ["consumer", KILL, 17_000],
  ])("moves a %s group without a rebalance, while records flow (%s)", (protocol, step, loadedMs) => {
    const { of, summary } = playSteps(
      [step],
      [`group.protocol=${protocol}`, "members.worker.app.commit=async", ...QUICK_HEARTBEATS],
    );
    expect(of("group-loaded").map(({ atMs }) => Math.round(atMs))).toEqual([loadedMs]);
    expect([summary.reasons, summary.history.filter(({ startMs }) => startMs > 10_000)]).toEqual([[], []]);
    expect(summary.metrics.delayMs.max).toBeLessThan(500);
    const processed = of("members-sampled").filter(({ atMs }) => atMs > 10_500 && atMs <= loadedMs);
    expect(processed.reduce((sum, each) => sum + each.processed, 0)).toBeGreaterThan((55 * (loadedMs - 11_000)) / 1000);
    const sampled = of("offsets-sampled").filter(({ atMs }) => atMs > 10_500 && atMs < loadedMs);
    expect(sampled.filter(({ commits }) => commits > 0)).toEqual([]);
  });

  test.each([
    [failover("stop"), ["NOT_COORDINATOR"]],
    [KILL, []],
  ])("forgets a rebalance in progress, which then starts again (%s)", (step, answers) => {
    const slowJoin = ["at: 8s, do: stall, target: worker-1, for: 3s", "at: 9900ms, do: scale, target: worker, to: 4"];
    const { of, summary } = playSteps([...slowJoin, step]);
    const errors = of("exchange").flatMap(({ member, error }) => (member === "worker-3" ? error : []));
    expect(errors).toEqual([
      "MEMBER_ID_REQUIRED",
      ...answers,
      "UNKNOWN_MEMBER_ID",
      "MEMBER_ID_REQUIRED",
      "NONE",
      "NONE",
    ]);
    expect([Object.keys(summary.assignment).length, summary.reasons]).toEqual([4, []]);
  });

  test.each(["15s", "22s"])("is not blamed for the rebalance that a refuse step causes at %s", (at) => {
    const refuse = `at: ${at}, do: refuse, target: leader, request: Heartbeat, error: ILLEGAL_GENERATION`;
    const { history } = playSteps([failover("stop"), refuse]).summary;
    expect(history.map(({ fault }) => fault.kind)).toEqual(["refuse"]);
  });

  test("restarts the session of a dead member, whose kill stays the cause", () => {
    const { evictions } = playSteps(["at: 8s, do: kill, target: worker-1", failover("stop")]).summary;
    expect(evictions.map(({ atMs, fault }) => [Math.round(atMs), fault.kind])).toEqual([[19_000, "kill"]]);
  });

  test.each([
    ["0s", ["failover"]],
    ["3s", []],
  ])("makes KafkaJS join again, unless the coordinator is still loading (%s)", (loading, causes) => {
    const set = ["members.worker.client=kafkajs", "fetch.max.wait.ms=500"];
    const { summary } = playSteps([`at: 10s, do: failover, loading: ${loading}`], set);
    expect([summary.history.map(({ fault }) => fault?.kind), summary.evictions]).toEqual([causes, []]);
  });

  test.each([
    ["at: 10s, do: failover, target: worker", "its target must be coordinator"],
    ["at: 10s, do: failover, detection: 3s", "detection needs signal: kill"],
    ["at: 1s, repeat: 1ms, do: pause, target: worker, for: 1ms", "this step fires 29000 times"],
    ["at: 1s, repeat: 2s, within: 3s, do: pause, target: worker", "within must be at most repeat"],
    ["at: 1s, repeat: 2s, do: scale, target: worker, to: 2", "repeat"],
    ["at: 1s, do: pause, target: worker, pick: 4", "never have more than 3"],
    ["at: 1s, do: pause, target: coordinator, pick: 1", "the coordinator is none"],
    ["at: 1s, do: pause, target: worker, for: { p50: 2s, p99: 1s }", "p99 must be at least p50"],
    ["at: 1s, do: pause, target: worker, for: 0", "for"],
  ])("{ %s } is refused with its line", (step, reason) => {
    expect(() => playSteps([step])).toThrow(new RegExp(`test.yaml:12.*${reason}`));
  });
});

describe("repeat", () => {
  test("gives each firing its own replica and length, and ends each fault by itself", () => {
    const { of } = playSteps(["at: 2s, repeat: 1s, do: stall, target: worker, pick: 1, for: { p50: 500ms, p99: 3s }"]);
    const fired = of("step-fired");
    expect(fired.map(({ atMs }) => atMs)).toEqual(Array.from({ length: 28 }, (_, index) => 2_000 + 1_000 * index));
    expect(new Set(fired.map(({ targets }) => targets.join()))).toEqual(new Set(["worker-0", "worker-1", "worker-2"]));
    expect(fired.some(({ forMs }) => forMs > 1_000)).toBe(true);
    for (const { id, atMs } of of("fault-ended")) expect(atMs).toBe(fired[id].atMs + fired[id].forMs);
  });

  test("picks whole replicas, and only those that run", () => {
    const step = "at: 5s, repeat: 5s, do: kill, target: worker, pick: 1";
    const { of, summary } = playSteps([step], ["members.worker.concurrency=2"]);
    expect(of("step-fired").map(({ targets }) => targets.length)).toEqual([2, 2, 2, 0, 0]);
    expect(summary.reasons).toEqual([]);
  });
});
