import { describe, expect, test } from "vitest";
import { type Playthrough, play } from "../runner/testing.ts";

interface Setup {
  config?: string;
  app?: string;
  topic?: string;
  count?: number;
}

/** Members with a 6 s session on four partitions, for 40 s. No run may break an invariant. */
function playAs(client: string, steps: string[], setup: Setup = {}): Playthrough {
  const { config = "", app = "record: 10ms", topic = "rate: 40", count = 2 } = setup;
  const run = play(`
duration: 40s
topics: { orders: { partitions: 4, ${topic} } }
coordinator: { group.initial.rebalance.delay.ms: 500 }
members:
  worker:
    client: ${client}
    count: ${count}
    config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1000, ${config} }
    app: { ${app} }
timeline: [${steps.map((step) => `{ ${step} }`).join(", ")}]
`);
  expect(run.summary.violations).toEqual([]);
  return run;
}

function evictions({ observed }: Playthrough): string[] {
  return observed.groups.flatMap((group) => group.evictions.map(({ kind }) => kind));
}

/** When worker-0 first did this after `sinceMs`. */
function firstMs(run: Playthrough, type: "joining" | "lost" | "revoked", sinceMs: number): number | undefined {
  return run.of(type).find(({ member, atMs }) => member === "worker-0" && atMs > sinceMs)?.atMs;
}

function lastWorkMs(run: Playthrough): number {
  return Math.max(...run.of("processed").flatMap(({ member, endMs }) => (member === "worker-0" ? [endMs] : [])));
}

const BACKLOG = "rate: 0, backlog: 40000";
const CUT_OFF = "at: 10s, do: isolate, target: worker-0, link: coordinator";
const SCALE_OUT = "at: 10s, do: scale, target: worker, to: 3";
const slowRecord = (takes: string): string =>
  `record: 10ms, slowRecords: [{ topic: orders, partition: 0, offset: 100, takes: ${takes} }]`;

describe.each(["librdkafka", "kafkajs"])("%s hands out single records", (client) => {
  test("so a backlog evicts nobody, where it evicts a Java member", () => {
    const setup = { app: "record: 100ms", topic: BACKLOG, config: "max.poll.interval.ms: 8000" };
    expect(evictions(playAs("java", [], setup))).toContain("maxPoll");
    const run = playAs(client, [], client === "kafkajs" ? { ...setup, config: "" } : setup);
    expect(evictions(run)).toEqual([]);
    expect(run.summary.metrics.records).toMatchObject({ duplicated: 0, skipped: 0 });
    expect(run.summary.metrics.records.processed).toBeGreaterThan(760);
  });

  test("and cuts a run short for a rebalance, with no record lost or done twice", () => {
    const run = playAs(client, [SCALE_OUT], { topic: BACKLOG });
    const told = run
      .of("exchange")
      .find((each) => each.member === "worker-0" && each.error === "REBALANCE_IN_PROGRESS");
    expect((firstMs(run, "revoked", 10_000) ?? Infinity) - (told?.atMs ?? 0)).toBeLessThan(30);
    expect(run.summary.metrics.records).toMatchObject({ duplicated: 0, skipped: 0 });
  });

  test("and closes after the record in hand", () => {
    const run = playAs(client, ["at: 10s, do: stop, target: worker-0"], { topic: BACKLOG });
    expect(run.of("process-exited")[0]?.atMs).toBeLessThan(10_030);
    expect(run.summary.metrics.records).toMatchObject({ duplicated: 0, skipped: 0 });
  });

  test("whose rare long ones are not averaged away", () => {
    const config = client === "kafkajs" ? "" : "max.poll.interval.ms: 6000";
    const run = playAs(client, [], { topic: BACKLOG, config, app: "record: { p50: 1ms, p99: 5s }" });
    expect(evictions(run).length).toBeGreaterThan(0);
    expect(run.of("slow-batch").every(({ records }) => records === 1)).toBe(true);
  });
});

describe("librdkafka", () => {
  const config = "max.poll.interval.ms: 8000";

  test("leaves when one record outlasts the poll timer, and has committed that record already", () => {
    const run = playAs("librdkafka", [], { config, app: slowRecord("12s") });
    expect(evictions(run)).toEqual(["maxPoll"]);
    expect(run.summary.findings.map(({ kind }) => kind)).toContain("poison-record");
    expect(evictions(playAs("java", [], { config, app: slowRecord("12s") })).length).toBeGreaterThan(1);
  });

  test("counts the poll timer from the record in hand, and stays out until the application is back", () => {
    const run = playAs("librdkafka", ["at: 10s, do: stall, target: worker-0, for: 12s"], { config, topic: BACKLOG });
    expect(run.of("poll-expired").map(({ atMs }) => Math.round(atMs / 100))).toEqual([180]);
    expect(firstMs(run, "joining", 10_000)).toBeGreaterThanOrEqual(22_000);
  });

  test("loses the record in hand when it is killed after a background commit", () => {
    const run = playAs("librdkafka", ["at: 17s, do: kill, target: worker-0"], { count: 1, app: slowRecord("20s") });
    expect(run.observed.groups[0]?.records.skipped).toMatchObject([
      { partition: 0, from: 100, to: 101, byCrash: true },
    ]);
    expect(JSON.stringify(run.summary.findings)).toContain("enable.auto.offset.store=false");
  });

  test("has not skipped a record that it still works on when the run ends", () => {
    expect(playAs("librdkafka", [], { app: slowRecord("1m") }).summary.metrics.records.skipped).toBe(0);
  });

  test("gives up its partitions when its session lapses, where a Java member reads on", () => {
    const run = playAs("librdkafka", [CUT_OFF]);
    expect(firstMs(run, "lost", 10_000)).toBeGreaterThan(15_000);
    expect(lastWorkMs(run)).toBeGreaterThan(14_500);
    expect(lastWorkMs(run)).toBeLessThan(16_100);
    expect(lastWorkMs(playAs("java", [CUT_OFF]))).toBeGreaterThan(39_000);
  });

  test("rejoins a cooperative rebalance while its application is blocked", () => {
    const steps = ["at: 9s, do: stall, target: worker-0, for: 10s", SCALE_OUT];
    const setup = { config: "partition.assignment.strategy: cooperative-sticky" };
    expect(firstMs(playAs("librdkafka", steps, setup), "joining", 10_000)).toBeLessThan(11_100);
    expect(firstMs(playAs("java", steps, setup), "joining", 10_000)).toBeGreaterThanOrEqual(19_000);
    // An eager member must first run its revoke callback.
    expect(firstMs(playAs("librdkafka", steps), "joining", 10_000)).toBeGreaterThanOrEqual(19_000);
  });

  test("hands out single records under KIP-848 too", () => {
    const run = play(`
duration: 60s
topics: { orders: { partitions: 4, backlog: 4000 } }
members:
  worker: { client: librdkafka, app: { record: 100ms }, config: { group.protocol: consumer, ${config} } }
timeline: [{ ${SCALE_OUT} }, { at: 30s, do: stop, target: worker-0 }]
`);
    expect([evictions(run), run.summary.violations]).toEqual([[], []]);
    expect(run.summary.metrics).toMatchObject({ unownedPartitions: 0, records: { duplicated: 0, skipped: 0 } });
  });

  test("has one heartbeat out at a time", () => {
    const steps = ["at: 2s, do: latency, target: worker, link: coordinator, delay: 1s"];
    const heartbeats = (client: string): number => playAs(client, steps).summary.metrics.heartbeatRttMs.count;
    expect(heartbeats("librdkafka") / heartbeats("java")).toBeCloseTo(0.5, 1);
  });
});

describe("KafkaJS", () => {
  test("loses its session to a slow handler, and the diagnosis says so", () => {
    const run = playAs("kafkajs", [], { app: "record: 7s", count: 1 });
    expect(new Set(evictions(run))).toEqual(new Set(["sessionTimeout"]));
    expect(run.summary.findings.map(({ kind }) => kind)).toContain("slow-batch");
    expect(JSON.stringify(run.summary.findings)).toContain("heartbeats only between records");
    expect(evictions(playAs("kafkajs", [], { app: "record: 4s" }))).toEqual([]);
    expect(evictions(playAs("librdkafka", [], { app: "record: 7s" }))).toEqual([]);
  });

  test("sends no heartbeat while a fetch waits", () => {
    const idle = (waitMs: number): Setup => ({ topic: "rate: 0", config: `fetch.max.wait.ms: ${waitMs}` });
    expect(evictions(playAs("kafkajs", [], idle(5_000)))).toEqual([]);
    const run = playAs("kafkajs", [], idle(7_000));
    expect(evictions(run)).toContain("sessionTimeout");
    expect(run.summary.findings.flatMap(({ settings }) => settings)).toContain("maxWaitTimeInMs");
  });

  test("keeps its session with no partitions", () => {
    expect(evictions(playAs("kafkajs", [], { count: 5 }))).toEqual([]);
  });

  test("is evicted for a cut data link, which gets the blame", () => {
    const run = playAs("kafkajs", ["at: 10s, do: isolate, target: worker-0, link: data"]);
    expect(evictions(run)).toEqual(["sessionTimeout"]);
    expect(run.summary.findings.find(({ message }) => message.includes("evicted"))?.steps).toEqual([0]);
  });

  test("stops at its next commit when cut off from the coordinator, and that is an outage", () => {
    const run = playAs("kafkajs", [CUT_OFF]);
    expect(lastWorkMs(run)).toBeLessThan(11_000);
    expect(run.summary.metrics.recoveryMs.max).toBeGreaterThan(5_000);
  });

  test("misses the barrier after rebalance.timeout.ms, as each partition gets one more record in", () => {
    const steps = ["at: 5s, do: slow, target: worker-0, record: 4s", "at: 10s, do: scale, target: worker, to: 2"];
    const setup = { count: 1, topic: BACKLOG };
    expect(firstMs(playAs("kafkajs", steps, setup), "joining", 10_000)).toBeGreaterThan(24_000);
    const run = playAs("kafkajs", steps, { ...setup, config: "rebalance.timeout.ms: 8000" });
    expect(evictions(run)[0]).toBe("rebalanceTimeout");
  });

  test("commits after each partition's batch, and within one only if given an interval", () => {
    const duplicates = (setup: Setup): number =>
      playAs("kafkajs", ["at: 9400ms, do: kill, target: worker-0"], setup).summary.metrics.records.duplicated;
    expect(duplicates({})).toBeLessThanOrEqual(5);
    expect(duplicates({ topic: "rate: 0, backlog: 4000" })).toBeGreaterThan(800);
    expect(duplicates({ topic: "rate: 0, backlog: 4000", config: "auto.commit.interval.ms: 1000" })).toBeLessThan(101);
  });

  test("shares no assignor with a Java member, not even round robin", () => {
    const run = play(`
duration: 10s
topics: { orders: { partitions: 4 } }
members:
  java: { config: { partition.assignment.strategy: roundrobin } }
  node: { client: kafkajs, count: 0 }
timeline: [{ at: 5s, do: scale, target: node, to: 1 }]
`);
    expect(run.of("fatal")).toMatchObject([{ member: "node-0", error: "INCONSISTENT_GROUP_PROTOCOL" }]);
  });
});

test("librdkafka commits as it closes only if it has read something new", () => {
  const commits = (topic: string) =>
    playAs("librdkafka", ["at: 10s, do: stop, target: worker-0"], { topic, config: "auto.commit.interval.ms: 0" })
      .summary.metrics.commits.accepted;
  expect(commits("rate: 0")).toBe(0);
  expect(commits("rate: 40")).toBeGreaterThan(0);
});
