import { expect, test } from "vitest";
import type { LabEvent } from "../../model/events.ts";
import { play } from "../../runner/testing.ts";
import { summarize } from "../summary.ts";
import { readLog } from "./run.ts";

/** What the log would hold if these members were a user's program without acks. */
function fromOutside({ events, processes }): LabEvent[] {
  const own = new Set(processes.all.flatMap((proc) => proc.events));
  return events.flatMap((event) => {
    if (event.type === "run-started") {
      const pools = event.scenario.pools.map((pool) => ({ ...pool, client: "app" }));
      return { ...event, scenario: { ...event.scenario, pools } };
    }
    if (event.type === "process-started") return { ...event, client: "app" };
    if (event.type === "positioned") {
      const positions = event.partitions.flatMap(({ topic, partitions }) =>
        partitions.map((partition) => ({ topic, partition, from: 0, committed: 0 })),
      );
      return { ...event, type: "fetch-started", positions };
    }
    return own.has(event) || event.type === "processed" ? [] : event;
  });
}

function both(config: object, timeline: object[], edit = (event) => event) {
  const { observed } = play(
    JSON.stringify({
      duration: "3m",
      topics: { orders: { partitions: 6, rate: 60 } },
      members: { worker: { count: 3, config } },
      timeline,
    }),
  );
  return [observed, readLog(fromOutside(observed).map(edit))].map((each) => summarize(each, null));
}

test.for([
  { "partition.assignment.strategy": "range" },
  { "partition.assignment.strategy": "cooperative-sticky" },
  { "group.protocol": "consumer" },
])("the coordinator's view gives the outages that the members know of: %j", (config) => {
  const [inside, outside] = both(config, [
    { at: "30s", do: "kill", target: "worker-0" },
    { at: "100s", do: "scale", target: "worker", to: 5 },
    { at: "140s", do: "stop", target: "worker-1" },
  ]);
  const { metrics } = outside;
  expect(metrics.recoveryMs.count).toBe(inside.metrics.recoveryMs.count);
  expect(metrics.pausedPartitionSeconds / inside.metrics.pausedPartitionSeconds).toBeCloseTo(1, 1);
  expect(metrics).toMatchObject({
    evictions: inside.metrics.evictions,
    causes: inside.metrics.causes,
    unrecovered: 0,
    overlapMs: null,
    partitionsRevoked: null,
    records: { processed: null, duplicated: null, skipped: null },
  });
});

test("a leave is put down to the poll timer if it says so, and else leaves that count unknown", () => {
  const stall = [{ at: "30s", do: "stall", target: "worker-0", for: "30s" }];
  const maxPoll = (reason?: string) =>
    both({ "max.poll.interval.ms": 10_000 }, stall, (event) =>
      event.api === "LeaveGroup" ? { ...event, reason } : event,
    )[1].metrics.evictions.maxPoll;
  expect(maxPoll("consumer poll timeout has expired.")).toBe(1);
  expect(maxPoll("the consumer is being closed")).toBe(0);
  expect(maxPoll()).toBe(null);
});

test.each([
  [{}, "fail"],
  [{ "records.skipped": { atMost: 50 } }, "pass"],
])("a program that loses records, expecting %j, gets a %s", (expected, verdict) => {
  const topics = { orders: { partitions: 1, backlog: 100 } };
  const { observed } = play(JSON.stringify({ duration: "20s", topics, members: { worker: {} }, expect: expected }));
  const ack = { type: "processed", member: "worker-0", group: "lab", topic: "orders", partition: 0 } as const;
  const acks = { ...ack, atMs: 5_000, startMs: 4_000, endMs: 5_000, from: 0, to: 90 };
  const summary = summarize(readLog([...fromOutside(observed), acks]), null);
  expect([summary.metrics.records.skipped, summary.verdict]).toEqual([10, verdict]);
  expect(summary.reasons.join().includes("your program lost 10 records")).toBe(verdict === "fail");
});

test("what the lab's own librdkafka member loses in hand is not put down to the program beside it", () => {
  const config = { "partition.assignment.strategy": "range", "auto.commit.interval.ms": 100 };
  const { observed } = play(
    JSON.stringify({
      duration: "2m",
      topics: { orders: { partitions: 2, backlog: 100 } },
      members: { ours: { client: "librdkafka", config, app: { record: "2s" } }, mine: { config } },
      timeline: [{ at: "15500ms", do: "kill", target: "ours-0" }],
    }),
  );
  const asProgram = (event) =>
    event.type === "process-started" && event.member === "mine-0" ? { ...event, client: "app" } : event;
  const summary = summarize(readLog(observed.events.map(asProgram)), null);
  expect([summary.metrics.records.skipped, summary.reasons]).toEqual([1, []]);
  expect(JSON.stringify(summary.findings)).toContain("librdkafka stores a record's offset");
});

test.each([
  ["the lab's own member", "pass", false],
  ["the program", "fail", true],
])("in a mixed group, records that the auto.offset.reset of %s skips give a %s", (_, verdict, byProgram) => {
  const members = { a: {}, b: {} };
  const topics = { orders: { partitions: 1, backlog: 100, rate: 10 } };
  const { observed } = play(JSON.stringify({ duration: "20s", freshGroup: true, topics, members }));
  const owner = observed.events.find(({ type, reset }) => type === "positioned" && reset.length > 0).member;
  const program = ["a-0", "b-0"].find((member) => (member === owner) === byProgram);
  const events = observed.events.map((event) => {
    if (event.member !== program) return event;
    if (event.type === "process-started") return { ...event, client: "app" };
    if (event.type !== "positioned") return event;
    const positions = event.reset.map(({ offset, ...rest }) => ({ ...rest, from: offset, committed: -1 }));
    return { ...event, type: "fetch-started", positions };
  });
  // Without any ack from the program, the lab would not count losses at all.
  const ack = { type: "processed", member: program, group: "lab", topic: "orders", partition: 0, from: 200, to: 201 };
  const summary = summarize(readLog([...events, { ...ack, atMs: 15_000, startMs: 15_000, endMs: 15_000 }]), null);
  expect(summary.metrics.records.skipped).toBeGreaterThanOrEqual(100);
  expect(summary.reasons.join().includes("your program")).toBe(byProgram);
  expect(summary.verdict).toBe(verdict);
});

test("nothing is known of the losses of a program that finishes records and never joins its group", () => {
  const topics = { orders: { partitions: 1, backlog: 100 } };
  const { observed } = play(JSON.stringify({ duration: "20s", topics, members: { worker: {} } }));
  const kept = ["run-started", "process-started", "offsets-final", "run-ended"];
  const events = fromOutside(observed)
    .filter(({ type }) => kept.includes(type))
    .map((event) => (event.type === "offsets-final" ? { ...event, committed: [0] } : event));
  const ack = { type: "processed", member: "worker-0", group: "lab", topic: "orders", partition: 0 } as const;
  const acks = { ...ack, atMs: 5_000, startMs: 4_000, endMs: 5_000, from: 10, to: 100 };
  expect(summarize(readLog([...events, acks]), null).metrics.records.skipped).toBeNull();
});

test("a leader that assigns partitions twice, or ones that do not exist, leaves the others unowned", () => {
  const partitions = [{ topic: "orders", partitions: [-1, 0, 1, 6] }];
  const [, { metrics }] = both({}, [], (event) =>
    event.type === "granted" ? { ...event, grants: event.grants.map((grant) => ({ ...grant, partitions })) } : event,
  );
  expect(metrics.unownedPartitions).toBe(4);
});

test("a static member that missed the barrier has its partitions back once it has synced", () => {
  const config = { "group.instance.id": "$member", "session.timeout.ms": 60_000, "max.poll.interval.ms": 10_000 };
  const [inside, outside] = both(config, [
    { at: "30s", do: "isolate", target: "worker-1", link: "coordinator", for: "20s" },
    { at: "31s", do: "scale", target: "worker", to: 4 },
  ]);
  expect(inside.metrics).toMatchObject({ rebalances: 1, unrecovered: 0 });
  expect(outside.metrics).toMatchObject({ unrecovered: 0, unownedPartitions: 0 });
});
