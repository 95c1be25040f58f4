import { describe, expect, test } from "vitest";
import type { EventBody, LabEvent } from "../model/events.ts";
import { readLog } from "./observations/run.ts";
import { type Summary, summarize } from "./summary.ts";
import { playSteps } from "./testing.ts";
import { checkExpectation } from "./verdict/expectations.ts";

const STATIC = "group.instance.id=$member";
const KILL = "at: 3s, do: kill, target: worker-1";

function metricsOf(steps: string[], set: string[] = []): Summary["metrics"] {
  return playSteps(steps, set).summary.metrics;
}

describe("causes", () => {
  test.each([
    ["at: 3s, do: stop, target: worker-1", [], ["member-left"]],
    [KILL, [], ["session-timeout"]],
    ["at: 3s, do: pause, target: worker-1, for: 8s", [], ["session-timeout", "member-rejoined"]],
    ["at: 3s, do: stall, target: worker-1, for: 12s", [], ["max-poll", "member-rejoined"]],
    // The coordinator sees only a session that ran out.
    ["at: 3s, do: stall, target: worker-1", [STATIC], ["max-poll"]],
    ["at: 3s, do: restart, target: worker-1, down: 2s", [], ["member-left", "member-joined"]],
    ["at: 3s, do: restart, target: worker-1, down: 2s", [STATIC], []],
    [
      "at: 3s, do: scale, target: worker, to: 6",
      ["partition.assignment.strategy=cooperative-sticky"],
      ["member-joined", "cooperative-follow-up"],
    ],
    ["at: 3s, do: partitions, topic: orders, to: 9", ["metadata.max.age.ms=5000"], ["partitions-added"]],
  ])("%s %j", (step, set, causes) => {
    expect(playSteps([step], set).summary.history.map(({ cause }) => cause)).toEqual(causes);
  });

  test("an eviction has its last contact, which may be a commit, and its fault", () => {
    const [eviction] = playSteps(["at: 3900ms, do: kill, target: worker-1"]).summary.evictions;
    expect(eviction).toMatchObject({ kind: "sessionTimeout", lastContact: "commit", fault: { kind: "kill", step: 0 } });
    expect(eviction?.atMs).toBeCloseTo((eviction?.lastContactMs ?? 0) + 6000);
    const [quiet] = playSteps([KILL], ["topics.orders.rate=0"]).summary.evictions;
    expect(quiet?.lastContact).toBe("heartbeat");
  });

  test("detection counts from the pause, even if the paused member is killed later", () => {
    const steps = ["at: 3s, do: pause, target: worker-1", "at: 5s, do: kill, target: worker-1"];
    expect(playSteps(steps).summary.evictions).toMatchObject([{ fault: { kind: "pause" } }]);
  });

  test("a static member that got over a poll expiry is later evicted for what it did then", () => {
    const steps = ["at: 2s, do: stall, target: worker-1, for: 11s", "at: 18s, do: kill, target: worker-1"];
    const kip848 = ["group.protocol=consumer", "duration=70s"];
    for (const set of [[STATIC], [STATIC, ...kip848]]) {
      expect(playSteps(steps, set).summary.evictions).toMatchObject([{ kind: "sessionTimeout", fault: { step: 1 } }]);
    }
  });
});

describe("outages", () => {
  test.each([
    ["pause", 4],
    ["stall", 4],
    ["isolate, link: data", 4],
    ["isolate, link: coordinator", 0],
    ["slow, record: 100ms", 0],
  ])("2 s of %s on two partitions pause %d partition-seconds", (fault, paused) => {
    expect(metricsOf([`at: 3s, do: ${fault}, target: worker-1, for: 2s`]).pausedPartitionSeconds).toBe(paused);
  });

  test("one that closes after the warmup is a recovery, at its whole length", () => {
    expect(metricsOf(["at: 3s, do: pause, target: worker-1, for: 2s"], ["warmup=4s"]).recoveryMs.max).toBe(2000);
  });

  test("one that is open counts up to the end, and is no recovery", () => {
    const metrics = metricsOf(["at: 27s, do: kill, target: worker-1"]);
    expect(metrics).toMatchObject({ unrecovered: 2, unownedPartitions: 2, pausedPartitionSeconds: 6 });
    expect(metrics.recoveryMs).toMatchObject({ count: 0, max: null });
  });
});

describe("records", () => {
  test("a zombie overlaps from the hand-over until it hears, but not while it is paused", () => {
    const { summary } = playSteps(
      ["at: 3s, do: isolate, target: worker-1, link: coordinator, for: 9s"],
      ["members.worker.app.commit=async"],
    );
    expect(summary.metrics.overlapMs).toBeCloseTo(2 * (12_000 - (summary.history[0]?.endMs ?? 0)), -2);
    expect(metricsOf(["at: 3s, do: pause, target: worker-1, for: 9s"]).overlapMs).toBeLessThan(100);
  });

  test("what a crashed member had not committed is processed twice, when the next owner comes to it", () => {
    // The first owner of a partition gets it back, and goes on where it had stopped.
    const steps = ["at: 3s, do: scale, target: worker, to: 2", "at: 10s, do: kill, target: worker-1"];
    const set = ["members.worker.count=1", "members.worker.app.commit=auto", "auto.commit.interval.ms=60000"];
    const { observed, of, summary } = playSteps(steps, [...set, "warmup=9s"]);
    const uncommitted = of("processed").reduce(
      (all, run) => all + (run.member === "worker-1" ? run.to - run.from : 0),
      0,
    );
    expect(uncommitted).toBeGreaterThan(100);
    expect(summary.metrics.records).toMatchObject({ duplicated: uncommitted, skipped: 0 });
    expect(observed.groups[0]?.records.duplicates.map(({ member }) => member)).not.toContain("worker-1");
  });

  test("a new group skips its backlog unless it starts at the earliest offset", () => {
    const set = ["freshGroup=true", "topics.orders={ partitions: 6, rate: 0, backlog: 600 }"];
    expect(metricsOf([], set).records.skipped).toBe(600);
    expect(metricsOf([], [...set, "auto.offset.reset=earliest"]).records.skipped).toBe(0);
  });
});

describe("the measured time", () => {
  test("begins when the group has settled", () => {
    const { summary, observed } = playSteps([]);
    expect(summary.measuredFromMs).toBeCloseTo(observed.events.findLast(({ type }) => type === "positioned").atMs, 1);
    expect(summary.metrics.rebalances).toBe(0);
  });

  test("or at an earlier step, or after the warmup", () => {
    expect(playSteps(["at: 200ms, do: rate, topic: orders, to: 30"]).summary).toMatchObject({
      measuredFromMs: 200,
      metrics: { rebalances: 1 },
    });
    expect(playSteps([KILL], ["warmup=20s"]).summary).toMatchObject({
      measuredFromMs: 20_000,
      metrics: { rebalances: 0, pausedPartitionSeconds: 0, evictions: { sessionTimeout: 0 } },
      findings: [],
      evictions: [],
    });
  });
});

describe("expectations", () => {
  const metrics = metricsOf(["at: 3s, do: pause, target: worker-0, for: 1s", "at: 27s, do: kill, target: worker-1"]);

  test.each([
    [{ path: "detectionMs.max", atMost: 1e9 }, false],
    [{ path: "detectionMs.max", atLeast: 0 }, false],
    [{ path: "detectionMs.count", equals: 0 }, true],
    [{ path: "recoveryMs.max", atMost: 1e9 }, false],
    [{ path: "groups.lab.recoveryParts.restMs.max", atMost: 1e9 }, false],
    [{ path: "recoveryMs.max", atLeast: 1000 }, true],
    [{ path: "groups.lab.recoveryMs.count", equals: 2 }, true],
    [{ path: "groups.other.rebalances", equals: 0 }, false],
  ])("with nothing detected and an outage open, %j is %s", (expectation, met) => {
    expect(checkExpectation(expectation, metrics).met).toBe(met);
  });

  test("lag has no upper bound if the coordinator is down at the end", () => {
    const bound = { path: "lag.max", atMost: 1e9 };
    const down = metricsOf(["at: 3s, do: kill, target: coordinator"]);
    expect([checkExpectation(bound, metrics).met, checkExpectation(bound, down).met]).toEqual([true, false]);
  });
});

describe("disturbed", () => {
  const late = (process: string, dueMs: number, lateMs: number): EventBody => ({
    type: "timer-late",
    process,
    dueMs,
    lateMs,
  });
  const judged = (events: LabEvent[], ...added: EventBody[]): Summary =>
    summarize(readLog([...events, ...added.map((event) => ({ ...event, atMs: 20_000 }))]), null);
  const healthy = playSteps([]).events;

  test("by lateness above a quarter of the heartbeat interval, once the measuring has begun", () => {
    expect(judged(healthy, late("worker-0", 5000, 250)).verdict).toBe("pass");
    expect(judged(healthy, late("worker-0", 5000, 251)).verdict).toBe("disturbed");
    expect(judged(healthy, late("worker-0", 100, 400)).verdict).toBe("pass");
  });

  test("by less, if an eviction was as close as that", () => {
    const idle = ["topics.orders.rate=0"];
    const [{ atMs } = { atMs: NaN }] = playSteps(["at: 3500ms, do: pause, target: worker-1"], idle).summary.evictions;
    const missedBy = (marginMs: number) =>
      playSteps([`at: 3500ms, do: pause, target: worker-1, for: ${Math.round(atMs) - 3500 + marginMs}ms`], idle).events;
    expect(judged(missedBy(50), late("worker-1", 3400, 100)).reasons).toEqual([
      expect.stringContaining("may be why worker-1 was evicted"),
    ]);
    expect(judged(missedBy(50), late("worker-2", 3400, 100)).verdict).toBe("pass");
    expect(judged(missedBy(2000), late("worker-1", 3400, 100)).verdict).toBe("pass");
  });

  test.each([
    ["coordinator", []],
    ["worker-1", ["session.timeout.ms=25000", "members.worker.app.record=49ms"]],
  ])("not if %s was paused far beyond the deadline that it noticed on waking", (target, set) => {
    const { events, summary } = playSteps([`at: 3500ms, do: pause, target: ${target}, for: 15s`], set);
    expect(summary.evictions[0]?.fault?.kind).toBe("pause");
    expect(judged(events, late("proxy", 3600, 20)).verdict).toBe("pass");
  });

  test("by a machine that slept, which outranks a failure", () => {
    const { events, summary } = playSteps([], ["expect.rebalances=9"]);
    expect(summary.verdict).toBe("fail");
    expect(judged(events, { type: "machine-slept", sleptMs: 5000 }).verdict).toBe("disturbed");
  });

  test("by a feed that was a second late, if an expectation that depends on it is missed", () => {
    const verdictOf = (expectation: string, lateMs: number) =>
      judged(playSteps([], [expectation]).events, { type: "feed-delayed", dueMs: 20_000 - lateMs, ranges: [] }).verdict;
    expect(verdictOf("expect.lag.max=99999", 1_000)).toBe("disturbed");
    expect(verdictOf("expect.lag.max=99999", 999)).toBe("fail");
    expect(verdictOf("expect.rebalances=9", 1_000)).toBe("fail");
  });

  test("by a log that was cut short, whose duplicates cannot be known", () => {
    const summary = judged(healthy.filter(({ atMs }) => atMs < 10_000));
    expect(summary).toMatchObject({ verdict: "disturbed", findings: [], metrics: { records: { duplicated: null } } });
  });
});
