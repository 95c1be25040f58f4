import { describe, expect, test } from "vitest";
import { countPartitions } from "../protocol/partitions.ts";
import { play } from "../runner/testing.ts";

function run({ config = {}, app = {}, timeline = [], rate = 60, ...rest }) {
  const settings = {
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 1000,
    "max.poll.interval.ms": 10000,
    ...config,
  };
  const scenario = {
    duration: "40s",
    topics: { a: { partitions: 6, rate } },
    members: { w: { count: 2, config: settings, app: { record: "1ms", ...app } } },
    timeline,
    ...rest,
  };
  const result = play(JSON.stringify(scenario));
  expect(result.summary.violations).toEqual([]);
  const later = (type, member) => result.of(type).filter((event) => event.atMs > 9000 && event.member === member);
  const callbacks = (member) =>
    result.observed.events
      .filter(
        (event) => event.atMs > 9000 && event.member === member && ["assigned", "revoked", "lost"].includes(event.type),
      )
      .map(({ type, partitions }) => `${type} ${countPartitions(partitions)}`);
  return { ...result, metrics: result.summary.metrics, later, callbacks };
}

const STATIC = { "group.instance.id": "$member" };
const COOPERATIVE = { "partition.assignment.strategy": "cooperative-sticky" };
const at10 = (fields) => [{ at: "10s", target: "w-0", ...fields }];
const grow = { at: "10s", do: "scale", target: "w", to: 3 };

describe("callbacks", () => {
  test("an eager member revokes everything", () => {
    expect(run({ timeline: [grow] }).callbacks("w-0")).toEqual(["revoked 3", "assigned 2"]);
  });

  test("a cooperative member revokes what moves, and the newcomer gets it in a second round", () => {
    const { callbacks } = run({ config: COOPERATIVE, timeline: [grow] });
    expect(callbacks("w-0")).toEqual(["revoked 1", "assigned 0", "assigned 0"]);
    expect(callbacks("w-2").at(-1)).toBe("assigned 2");
  });

  test("a list that also holds an eager assignor is eager, whichever wins", () => {
    const { callbacks, of } = run({
      config: { "partition.assignment.strategy": "cooperative-sticky,range" },
      timeline: [grow],
    });
    expect([of("generation-reached")[0].assignor, callbacks("w-0")[0]]).toEqual(["cooperative-sticky", "revoked 3"]);
  });

  test("an evicted member loses its partitions, and a closing one revokes them", () => {
    expect(run({ timeline: at10({ do: "pause", for: "9s" }) }).callbacks("w-0")).toEqual(["lost 3", "assigned 3"]);
    expect(run({ timeline: at10({ do: "stop" }) }).callbacks("w-0")).toEqual(["revoked 3"]);
  });

  test("a slow revoke callback holds up the barrier", () => {
    const { metrics } = run({ app: { onRevoke: "3s" }, timeline: [grow] });
    expect(metrics.rebalanceMs.max).toBeGreaterThan(3000);
    expect(metrics.rebalanceMs.max).toBeLessThan(4010);
  });
});

describe("the two threads", () => {
  test("heartbeats go on through a stall, and stop in a pause", () => {
    expect(run({ timeline: at10({ do: "stall", for: "9s" }) }).metrics.rebalances).toBe(0);
    expect(run({ timeline: at10({ do: "pause", for: "9s" }) }).metrics.evictions.sessionTimeout).toBe(1);
  });

  test("at poll expiry a dynamic member leaves, and a static one falls silent", () => {
    const timeline = at10({ do: "stall", for: "20s" });
    const [dynamic] = run({ timeline, rate: 0 }).later("member-removed", "w-0");
    expect([dynamic.reason, Math.round(dynamic.atMs)]).toEqual(["left", 20_000]);
    const [silent] = run({ timeline, rate: 0, config: STATIC }).later("member-removed", "w-0");
    expect([silent.reason, Math.round(silent.atMs - silent.lastContactMs)]).toEqual(["session-timeout", 6000]);
    expect(silent.lastContactMs).toBeGreaterThan(19_000);
  });

  test("a static member that polls again within its session takes its place back without a rebalance", () => {
    const { metrics, callbacks } = run({ config: STATIC, timeline: at10({ do: "stall", for: "12s" }) });
    expect([metrics.rebalances, callbacks("w-0")]).toEqual([0, ["lost 3", "assigned 3"]]);
  });

  test("only a poll reads the JoinGroup reply, so a batch that outlasts the barrier by a session evicts", () => {
    const timeline = [
      { at: "9500ms", do: "stall", target: "w-1", for: "4s" },
      grow,
      { at: "12s", do: "stall", target: "w-0", for: "9s" },
    ];
    const [removal] = run({ config: COOPERATIVE, timeline }).later("member-removed", "w-0");
    expect([removal.reason, removal.lastContact]).toEqual(["session-timeout", "join"]);
  });

  test("a slow static revocation ends in ILLEGAL_GENERATION", () => {
    const config = { ...STATIC, "session.timeout.ms": 30000 };
    const timeline = [{ at: "9500ms", do: "stall", target: "w-0", for: "6500ms" }, grow];
    const { later } = run({ config, app: { onRevoke: "6s" }, timeline });
    expect(later("fenced", "w-0")[0]).toMatchObject({ api: "Heartbeat", error: "ILLEGAL_GENERATION" });
  });
});

describe("connections", () => {
  test("a partition shorter than session minus heartbeat heals with no reconnect and no rebalance", () => {
    const { metrics } = run({ timeline: at10({ do: "isolate", for: "4990ms" }) });
    expect([metrics.disconnects, metrics.rebalances]).toEqual([0, 0]);
  });

  test("one longer than request.timeout.ms reconnects, and the lost heartbeats are counted", () => {
    const { metrics, later } = run({
      config: { "request.timeout.ms": 2000 },
      timeline: at10({ do: "isolate", link: "coordinator", for: "4s" }),
    });
    expect([later("disconnected", "w-0")[0].reason, metrics.rebalances]).toEqual(["request-timeout", 0]);
    expect(metrics.heartbeatsUnanswered).toBeGreaterThan(0);
    expect(metrics.heartbeatRttMs.max).toBeGreaterThan(1000);
  });

  test("a lost JoinGroup reply is asked for again", () => {
    const { metrics, of } = run({ timeline: [{ at: "9s", do: "drop", target: "w-0", reply: "JoinGroup" }, grow] });
    expect([of("message-dropped").length, metrics.unrecovered, metrics.evictions.sessionTimeout]).toEqual([1, 0, 0]);
  });

  test("a coordinator that stops in a rebalance sends the joiners to its successor", () => {
    const restart = { at: "12s", do: "restart", target: "coordinator", down: "1s" };
    const { metrics } = run({ timeline: [...at10({ do: "stall", for: "5s" }), grow, restart] });
    expect([metrics.errors.NOT_COORDINATOR, metrics.failedMembers, metrics.unrecovered]).toEqual([2, 0, 0]);
  });

  test("a session outside the broker's bounds is fatal", () => {
    const { of } = run({ config: { "session.timeout.ms": 5000 } });
    expect(of("fatal").map(({ error }) => error)).toEqual(["INVALID_SESSION_TIMEOUT", "INVALID_SESSION_TIMEOUT"]);
  });
});

describe("commits", () => {
  test.each(["auto", "sync", "async", "per-record"])(
    "with %s commits, a clean stop and a drain process each record once",
    (commit) => {
      const { metrics } = run({ app: { commit }, drain: "20s", timeline: at10({ do: "stop" }) });
      expect([metrics.records, metrics.lag.final]).toMatchObject([{ processed: 2400, duplicated: 0, skipped: 0 }, 0]);
    },
  );

  test("a kill repeats what was done since the last commit, and no more", () => {
    const duplicated = (commit) =>
      run({
        config: { "max.poll.records": 10 },
        app: { commit, record: "30ms" },
        timeline: [{ at: "15s", do: "kill", target: "w-0" }],
      }).metrics.records.duplicated;
    expect(duplicated("per-record")).toBe(0);
    expect(duplicated("auto")).toBeGreaterThan(100);
    expect(duplicated("auto")).toBeLessThan(150);
  });

  test("a cooperative revocation is not preceded by an auto-commit, unless the listener commits", () => {
    const timeline = [{ at: "9500ms", do: "stall", target: "w-1", for: "4s" }, grow];
    const duplicated = (commitOnRevoke) =>
      run({ config: COOPERATIVE, app: { commitOnRevoke }, timeline }).metrics.records.duplicated;
    expect(duplicated(false)).toBeGreaterThan(10);
    expect(duplicated(true)).toBe(0);
  });

  test("a sleep between polls caps throughput, but never outlasts the poll timer", () => {
    const config = { "max.poll.records": 10 };
    const metricsWith = (idleBetweenPolls) => run({ config, app: { idleBetweenPolls } }).metrics;
    // Two members poll 10 records a second each, for the 34 s after the group has formed.
    const polls = metricsWith("1s").records.processed / 20;
    expect(polls).toBeGreaterThanOrEqual(33);
    expect(polls).toBeLessThanOrEqual(34);
    // The poll interval is 10 s, so each sleep ends after 5 s.
    expect(metricsWith("1m").records.processed / 20).toBe(Math.ceil(34 / 5));
  });

  test("after poll expiry a commit fails locally, and `crash` ends the member", () => {
    const timeline = at10({ do: "slow", record: "3s", for: "14s" });
    const { metrics } = run({ app: { commit: "sync", onCommitError: "crash" }, timeline });
    expect([metrics.commits.failedLocally, metrics.commits.fenced, metrics.failedMembers]).toEqual([1, 0, 1]);
  });

  test("`retry` commits again without waiting for more records", () => {
    const timeline = [
      { at: "9s", do: "stall", target: "w-1", for: "6s" },
      grow,
      { at: "13s", do: "rate", topic: "a", to: 0 },
    ];
    const finalLag = (onCommitError) =>
      run({ config: COOPERATIVE, app: { commit: "sync", onCommitError }, timeline }).metrics.lag.final;
    expect(finalLag("continue")).toBeGreaterThan(0);
    expect(finalLag("retry")).toBe(0);
  });
});

test("record times follow the given percentiles", () => {
  const { of } = run({
    app: { record: { p50: "10ms", p99: "100ms" } },
    rate: 6000,
    config: { "max.poll.interval.ms": 60000 },
  });
  const means = of("slow-batch").map(({ meanRecordMs }) => meanRecordMs);
  // A log-normal distribution's mean is p50 * exp(sigma² / 2), here 16.3 ms.
  expect(means.reduce((a, b) => a + b) / means.length).toBeCloseTo(16.3, -0.4);
});

test("a static leader that restarts misses partitions added while it was away", () => {
  const timeline = [
    { at: "10s", do: "restart", target: "leader", down: "3s" },
    { at: "11s", do: "partitions", topic: "a", to: 8 },
  ];
  const { metrics } = run({ config: { ...STATIC, "metadata.max.age.ms": 5000 }, timeline });
  expect([metrics.rebalances, metrics.unownedPartitions]).toEqual([0, 2]);
});
