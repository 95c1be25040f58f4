// The gateway's inference watches the lab's own coordinator in virtual time, where the true events are known too.
import { expect, test } from "vitest";
import { ofType } from "../../analysis/observations/processes.ts";
import { readLog } from "../../analysis/observations/run.ts";
import { summarize } from "../../analysis/summary.ts";
import { Coordinator } from "../../coordinator/coordinator.ts";
import { consumerGroupDescribe, describeGroups } from "../../coordinator/wire/describe.ts";
import { openScenario, parseScenario } from "../../input/scenario/load.ts";
import { seededRandom } from "../../ports/random.ts";
import { decodeReply, encodeReply, SIZE_BYTES } from "../../protocol/wire/frames.ts";
import { summaryLines } from "../../report/summary-table.ts";
import { Simulation } from "../../runner/sim/simulate.ts";
import { RunNames } from "../client/run-names.ts";
import { translations } from "../members/group-requests.ts";
import { classicDescription, consumerDescription } from "./description.ts";
import { ExchangeLog } from "./exchange-log.ts";
import { GroupHistory } from "./group-history.ts";
import { DESCRIBE_EVERY_MS, GroupWatch } from "./group-watch.ts";

/** The types of event that the gateway infers. */
const INFERRED = [
  "group-state",
  "rebalance-triggered",
  "generation-reached",
  "member-added",
  "member-removed",
  "granted",
  "exchange",
  "commit-accepted",
];

const names = new RunNames("");

function overTheWire(api, apiVersion, body) {
  const header = { api, apiVersion, correlationId: 0, clientId: "" };
  return decodeReply(header, encodeReply(header, body).subarray(SIZE_BYTES));
}

function describe({ groups }, groupId) {
  const classic = describeGroups(groups, { apiVersion: 6, body: { groups: [groupId] } });
  return (
    classicDescription(overTheWire("DescribeGroups", 6, classic)) ??
    consumerDescription(overTheWire("ConsumerGroupDescribe", 1, consumerGroupDescribe(groups, { groupIds: [groupId] })))
  );
}

function watchOf(coordinator, groupId, log, random, alter) {
  const { clock } = coordinator.ports;
  const history = new GroupHistory(groupId, {
    consumerSessionTimeoutMs: coordinator.spec.settings["group.consumer.session.timeout.ms"],
    scenarioName: (topic) => topic,
    partitionCount: (topic) => coordinator.topics.named(topic)?.partitionCount,
    emit: (event, atMs) => log.emit(event, atMs),
    log: (exchange, atMs) => log.log(exchange, atMs),
  });
  // A question and its answer each take up to 2 ms, so that they cross other requests.
  const soon = (then) => clock.at(clock.nowMs() + 2 * random(), then);
  return new GroupWatch(history, clock, (_, done) =>
    soon(() => {
      const description = describe(coordinator, groupId);
      soon(() => done(alter({ coordinator: "lab", description }, clock.nowMs())));
    }),
  );
}

function analyse(events) {
  const observed = readLog(events);
  return { summary: summarize(observed, null), of: (type) => ofType(observed.events, type) };
}

/** Analyses one run twice: with the true events, and with the gateway's. `alter` may change each description. */
function playWatched(source, { variant = null, alter = (answer) => answer } = {}) {
  const events = [];
  const log = new ExchangeLog(names, (event, atMs) => events.push({ ...event, atMs: Math.round(atMs * 1000) / 1000 }));
  const random = seededRandom(1, "descriptions");
  const toWire = translations(names);
  const watches = new Map();
  const { handle } = Coordinator.prototype;
  Coordinator.prototype.handle = function (request, respond, connection) {
    const { api, body } = request;
    if (!(api in toWire)) return handle.call(this, request, respond, connection);
    if (!watches.has(body.groupId)) watches.set(body.groupId, watchOf(this, body.groupId, log, random, alter));
    const watch = watches.get(body.groupId);
    const exchange = { ...request, body: toWire[api].toKafka(body), sentMs: this.ports.clock.nowMs() };
    watch.add("sent", exchange);
    const answered = (reply) => {
      exchange.reply = { groups: [], ...reply };
      watch.add("answered", exchange);
      respond(reply);
    };
    return handle.call(this, request, answered, connection);
  };
  try {
    // Without deferral every commit passes `handle`.
    const simulation = new Simulation(source.resolve({ variant }).scenario, 1, { defers: false });
    while (simulation.advance());
    const [start, ...others] = simulation.events
      .filter(({ type }) => !INFERRED.includes(type))
      .map((event) =>
        event.type === "coordinator-started" ? { ...event, describeEveryMs: DESCRIBE_EVERY_MS } : event,
      );
    return { truth: analyse(simulation.events), seen: analyse([start, ...events, ...others]) };
  } finally {
    Coordinator.prototype.handle = handle;
  }
}

test.for([
  ["tour", null],
  ["gc-pause", "kip848"],
  ["illegal-generation", "dynamic"],
  ["max-poll", "static"],
  ["scale-out", "cooperative"],
  ["add-partitions", "quick-refresh"],
  ["add-partitions", "kip848"],
  ["kip848-migration", "static"],
  ["leader-dies", null],
])("%s, variant %s: the rebalances, removals and findings are the true ones", ([name, variant]) => {
  const { truth, seen } = playWatched(openScenario(name), { variant });
  const outline = ({ summary: { verdict, history, assignment, findings, metrics }, of }) => ({
    verdict,
    history: history.map(({ cause, member, generation, absent }) => ({ cause, member, generation, absent })),
    removals: of("member-removed").map(({ memberId, reason }) => ({ memberId, reason })),
    findings: findings.map(({ kind }) => kind),
    assignment,
    errors: metrics.errors,
    paused: metrics.pausedPartitionSeconds,
  });
  expect(outline(seen)).toEqual(outline(truth));
  for (const [index, { atMs }] of seen.of("member-removed").entries()) {
    const lateMs = atMs - truth.of("member-removed")[index].atMs;
    expect(lateMs).toBeGreaterThan(-5);
    expect(lateMs).toBeLessThanOrEqual(seen.summary.resolutionMs);
  }
  expect(seen.summary).toMatchObject({ broker: "kafka", unchecked: expect.arrayContaining(["no-early-eviction"]) });
  expect(truth.summary).toMatchObject({ broker: "lab", resolutionMs: 0, unchecked: [] });
});

const CRASH = parseScenario(
  `
duration: 20s
topics: { orders: { partitions: 4, rate: 4 } }
members: { worker: { count: 2, config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1000 } } }
timeline: [{ at: 8s, do: kill, target: worker-1 }]
expect: { evictions.sessionTimeout: 1 }`,
  "crash.yaml",
);

test("a member that goes before any of its timers is due gets no reason, and the evictions are unknown", () => {
  const without = ({ description }, nowMs) => {
    for (const memberId of description?.members.keys() ?? [])
      if (nowMs > 9_000 && memberId === victim) description.members.delete(memberId);
    return { coordinator: "lab", description };
  };
  const victim = playWatched(CRASH).truth.of("member-removed")[0].memberId;
  const { seen } = playWatched(CRASH, { alter: without });
  expect(seen.of("member-removed")).toMatchObject([{ member: "worker-1", reason: "unknown" }]);
  expect(seen.summary.reasons).toEqual(["evictions.sessionTimeout is unknown, expected 1"]);
  expect(seen.summary.history[0]).toMatchObject({ cause: "unknown", heldUpBy: null });
  expect(seen.summary.history[0].explanation).toContain("Kafka removed worker-1, and does not show why");
});

test("a broker that is slow to describe the group widens the resolution", () => {
  const alter = (answer, nowMs) => (nowMs > 12_000 && nowMs < 14_000 ? { ...answer, description: null } : answer);
  const { truth, seen } = playWatched(CRASH, { alter });
  const lateMs = seen.of("member-removed")[0].atMs - truth.of("member-removed")[0].atMs;
  expect(lateMs).toBeGreaterThan(DESCRIBE_EVERY_MS);
  expect(seen.summary.resolutionMs).toBeGreaterThanOrEqual(lateMs);
  expect(seen.summary.metrics.evictions.sessionTimeout).toBe(1);
});

test("another coordinator loads the group, and the sessions count from then", () => {
  const alter = (answer, nowMs) => (nowMs < 6_000 ? answer : nowMs < 6_500 ? null : { ...answer, coordinator: "next" });
  const { truth, seen } = playWatched(CRASH, { alter });
  expect(seen.of("group-loaded")).toMatchObject([{ generation: 1, members: [{}, {}] }]);
  expect(seen.summary).toMatchObject({ verdict: "pass", assignment: truth.summary.assignment });
});

test("a group of the Streams protocol has null for its rebalances, and keeps its records' figures", () => {
  const simulation = new Simulation(CRASH.resolve({}).scenario, 1);
  while (simulation.advance());
  const hidden = [...INFERRED, "assigned", "revoked", "positioned"];
  const events = simulation.events
    .filter(({ type }) => !hidden.includes(type))
    .map((event) => (event.type === "coordinator-started" ? { ...event, describeEveryMs: DESCRIBE_EVERY_MS } : event));
  const { summary } = analyse([...events, { type: "group-unobserved", group: "lab", protocol: "streams", atMs: 1 }]);
  expect(summary).toMatchObject({
    metrics: { rebalances: null, pausedPartitionSeconds: null, unownedPartitions: null, records: { skipped: 0 } },
    findings: [],
    unchecked: ["generations-rise", "single-owner", "commits-fenced", "no-early-eviction"],
  });
  expect(summaryLines(summary, (_, text) => text).join("\n")).toMatch(/Rebalances +unknown/);
});

test("KIP-848 joins that a slow broker answers after a description, and out of order, are the rebalances' causes", () => {
  const events = [];
  const ports = { consumerSessionTimeoutMs: 6_000, scenarioName: (topic) => topic, partitionCount: () => 1 };
  const history = new GroupHistory("lab", { ...ports, emit: (event) => events.push(event), log() {} });
  const joins = ["a", "b", "c"].map((member, index) => {
    const fields = {
      instanceId: null,
      subscribedTopicNames: ["orders"],
      subscribedTopicRegex: null,
      topicPartitions: [],
    };
    const body = { ...fields, memberId: member, memberEpoch: 0, rebalanceTimeoutMs: 9_000 };
    const reply = { errorCode: 0, memberId: member, memberEpoch: index + 2, assignment: null };
    return { api: "ConsumerGroupHeartbeat", member, body, reply, sentMs: index };
  });
  const described = (askedMs, answeredMs, epoch, ids) => {
    const members = new Map(ids.map((memberId) => [memberId, { memberId, partitions: [] }]));
    const description = { protocol: "consumer", members, groupEpoch: epoch, assignmentEpoch: epoch, topicNames: [] };
    history.described({ askedMs, answeredMs, description, reloaded: false });
  };
  for (const join of joins) history.add("sent", join, join.sentMs);
  for (const index of [1, 0, 2]) history.add("answered", joins[index], 20);
  described(10, 21, 1, []);
  described(30, 31, 4, ["a", "b", "c"]);
  expect(ofType(events, "rebalance-triggered").map(({ cause }) => cause)).toEqual(["member-joined", "member-joined"]);
  expect(ofType(events, "generation-reached").map(({ generation }) => generation)).toEqual([3, 4]);
  expect(ofType(events, "member-removed")).toEqual([]);
});
