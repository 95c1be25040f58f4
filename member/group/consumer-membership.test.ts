import { describe, expect, test } from "vitest";
import { play } from "../../runner/testing.ts";

const run = ({ timeline, count = 2, config = "", app = "", topic = "rate: 40", client = "java" }) =>
  play(`
duration: 150s
topics: { a: { partitions: 4, ${topic} } }
members:
  p: { client: ${client}, count: ${count}, config: { group.protocol: consumer, ${config} }, app: { ${app} } }
timeline: [${timeline}]`);
const own = ({ events }, member, types) =>
  events.filter((event) => event.member === member && event.atMs >= 20_000 && types.includes(event.type));

test.each(["sync", "auto"])("with %s commits, a busy member takes three polls to give a partition up", (commit) => {
  const played = run({
    count: 1,
    topic: "rate: 0, backlog: 100000",
    config: "max.poll.records: 100",
    app: `record: 20ms, commit: ${commit}`,
    timeline: "{ at: 20s, do: scale, target: p, to: 2 }",
  });
  const steps = own(played, "p-0", ["fetching-stopped", "revoked", "assigned"]);
  expect(steps.map(({ type, atMs }) => [type, Math.round((atMs - steps[0].atMs) / 1000)])).toEqual([
    ["fetching-stopped", 0],
    ["revoked", 2],
    ["assigned", 4],
  ]);
  expect(played.summary.metrics.records.duplicated).toBe(0);
});

test.each([
  { client: "java", config: "max.poll.records: 100", app: "record: 20ms, rebalanceListener: false", seconds: 2 },
  { client: "librdkafka", config: "", app: "record: 2s", seconds: 0 },
])("$client with $app acknowledges $seconds s after it stops fetching", ({ seconds, ...setup }) => {
  const timeline = "{ at: 20s, do: scale, target: p, to: 2 }";
  const played = run({ ...setup, count: 1, topic: "rate: 0, backlog: 100000", timeline });
  const steps = own(played, "p-0", ["fetching-stopped", "revoked", "assigned"]);
  expect(steps.map(({ atMs }) => Math.round((atMs - steps[0].atMs) / 1000))).toEqual([0, seconds, seconds]);
});

test("an idle member hands a partition over in time, even if its fetches wait longer than its poll timer", () => {
  const played = run({
    count: 1,
    topic: "rate: 0",
    config: "fetch.max.wait.ms: 20000, max.poll.interval.ms: 4000",
    timeline: "{ at: 20s, do: scale, target: p, to: 2 }",
  });
  expect(played.of("member-removed")).toEqual([]);
  expect(own(played, "p-1", ["assigned"]).at(-1).partitions[0].partitions).toHaveLength(2);
});

describe("with a limit of 20 s and a backlog", () => {
  const evictions = ({ config = "", app, timeline = "" }) =>
    run({
      count: 1,
      topic: "rate: 0, backlog: 100000",
      config: `max.poll.interval.ms: 20000, ${config}`,
      app,
      timeline,
    }).summary.metrics.evictions;
  const timeline = "{ at: 12s, do: scale, target: p, to: 2 }";

  test("batches of 10 s miss the deadline for revoking, unless there is no listener", () => {
    expect(evictions({ app: "record: 19.8ms", timeline }).rebalanceTimeout).toBeGreaterThan(1);
    expect(evictions({ app: "record: 19.8ms, rebalanceListener: false", timeline }).rebalanceTimeout).toBe(0);
    expect(evictions({ app: "record: 19.8ms", config: "max.poll.records: 100", timeline }).rebalanceTimeout).toBe(0);
  });

  test("two batches must fit the poll timer, because only every second poll restarts it", () => {
    expect(evictions({ app: "record: 22ms, commit: sync" }).maxPoll).toBeGreaterThan(0);
    expect(evictions({ app: "record: 19ms, commit: sync" }).maxPoll).toBe(0);
  });
});

describe("the poll timer is looked at when the background thread wakes", () => {
  const stall = (duration, config = "") =>
    run({
      config: `max.poll.interval.ms: 7000, ${config}`,
      timeline: `{ at: 21s, do: stall, target: p-0, for: ${duration} }`,
    });

  test("so a stall that ends before the next heartbeat costs nothing", () => {
    expect(stall("8s").of("poll-expired")).toEqual([]);
  });

  test("and a longer one loses the partitions at the next poll, to join again under the same id", () => {
    const played = stall("20s");
    const steps = own(played, "p-0", ["poll-expired", "lost", "joining"]);
    expect(steps.map(({ type, atMs }) => `${type} ${Math.round(atMs / 1000)}`)).toEqual([
      "poll-expired 30",
      "lost 41",
      "joining 41",
    ]);
    const ids = played.of("member-added").flatMap(({ member, memberId }) => (member === "p-0" ? memberId : []));
    expect(ids).toEqual([ids[0], ids[0]]);
    expect(played.summary.history.map(({ cause }) => cause)).toEqual(["max-poll", "member-rejoined"]);
  });

  test("a static member keeps its place meanwhile", () => {
    const { summary, of } = stall("20s", "group.instance.id: $member");
    expect([of("lost").length, summary.metrics.rebalances, summary.metrics.unrecovered]).toEqual([1, 0, 0]);
  });
});

test("a lost reply is made up for by a full heartbeat, and fences nobody", () => {
  const { summary } = run({
    timeline: "{ at: 21s, do: drop, target: p-0, reply: ConsumerGroupHeartbeat }, { at: 21s, do: stop, target: p-1 }",
  });
  expect(summary.metrics).toMatchObject({ disconnects: 1, errors: { FENCED_MEMBER_EPOCH: 0 }, unrecovered: 0 });
});

test("an assignor that the broker does not have is fatal", () => {
  const { of } = run({ count: 1, config: "group.remote.assignor: mine", timeline: "" });
  expect(of("fatal")).toMatchObject([{ error: "UNSUPPORTED_ASSIGNOR" }]);
});

test("members that a failed upgrade sent away from the first barrier are not evicted early", () => {
  const { summary, of } = play(`
duration: 20s
topics: { a: { partitions: 2 } }
members:
  old: { count: 2 }
  new: { count: 0, config: { group.protocol: consumer } }
timeline: [{ at: 500ms, do: kill, target: old-0 }, { at: 1s, do: scale, target: new, to: 1 }]`);
  expect([of("fatal")[0].error, of("member-removed")[0].reason]).toEqual(["UNKNOWN_SERVER_ERROR", "rebalance-timeout"]);
  expect(summary.violations).toEqual([]);
});
