import { expect, test } from "vitest";
import { RequestFaults } from "../../coordinator/request-faults.ts";
import { testSpec } from "../../coordinator/testing.ts";
import { Deliveries } from "../../coordinator/wire/deliveries.ts";
import { RefusalLog } from "../../coordinator/wire/refusal-log.ts";
import { batchOf, randomValue } from "../../coordinator/wire/testing.ts";
import { emptyTopic } from "../../model/scenario.ts";
import { VirtualClock } from "../../netsim/virtual-clock.ts";
import { seededRandom } from "../../ports/random.ts";
import { encodeAssignment } from "../../protocol/consumer-protocol.ts";
import { Code } from "../../protocol/errors.ts";
import { KAFKA_APIS } from "../../protocol/wire/apis.ts";
import { Writer } from "../../protocol/wire/bytes.ts";
import { compile, TAGGED_FIELDS } from "../../protocol/wire/codec.ts";
import { struct } from "../../protocol/wire/fields.ts";
import {
  decodeKnownRequest,
  decodeReply,
  encodeReply,
  encodeRequest,
  highestKnownVersion,
  SIZE_BYTES,
} from "../../protocol/wire/frames.ts";
import { nodeEndpoints } from "../../protocol/wire/guarded-apis.ts";
import { BadFrame } from "../../protocol/wire/limits.ts";
import { withBaseOffset } from "../../protocol/wire/record-batch.ts";
import { UNUSED } from "../../protocol/wire/refused-apis.ts";
import { LabFailure } from "../../util/failures.ts";
import { KafkaGroups } from "../groups/group-observer.ts";
import { Guard } from "../guard/guard.ts";
import { Ownership } from "../guard/ownership.ts";
import { RULES } from "../guard/rules.ts";
import { readCall } from "./call.ts";
import { ClientEvents } from "./client-events.ts";
import { KnownTopics } from "./known-topics.ts";
import { Relay } from "./relay.ts";
import { UNREAD_APIS } from "./versions.ts";

const THEIR_ID = "00112233-4455-6677-8899-aabbccddeeff";
const OUR_ID = "00000000-0000-0000-0000-000000000001";
const BROKER = { nodeId: 2, host: "broker.example", port: 9092 };
const endpointsCodec = compile(nodeEndpoints, 0, true);

/** A relay in front of a scripted broker. The cluster has a topic, a group and a transactional id for each name in `taken`. */
function relayFor({ taken = ["theirs"], createsTopics = true, observesGroups = false } = {}) {
  const reports = [];
  const report = (each) => reports.push(each);
  const fed = { ...emptyTopic("fed", 1), rate: 5 };
  const spec = { ...testSpec({}), topics: [emptyTopic("ours", 1), fed], doneTopics: ["ours"], kafka: { prefix: "" } };
  const context = { spec, clock: new VirtualClock(), report };
  const ownership = new Ownership({ topics: ["ours", "fed"], groups: ["ours"] }, report);
  const topics = new KnownTopics(spec.topics);
  const has = async (name) => taken.includes(name);
  const cluster = {
    hasTopic: has,
    hasGroup: has,
    hasTransactionalId: has,
    createsTopics: async () => createsTopics,
    topics: async () => [
      { name: taken[0], topicId: THEIR_ID },
      { name: "ours", topicId: OUR_ID },
    ],
  };
  const deliveries = new Deliveries(context);
  const observer = observesGroups ? new KafkaGroups(context) : { sent: () => () => {}, offsetsDeleted() {} };
  const parts = {
    topics,
    deliveries,
    faults: new RequestFaults(report),
    guard: new Guard({ ownership, cluster, topics }),
    groups: { sent: (request) => observer.sent(request), committed: () => 7 },
    events: new ClientEvents(context, topics, ownership, deliveries, observer),
    refusals: new RefusalLog(report),
  };
  const forwarded = [];
  let answer = null;
  const upstream = {
    send: async (frame) => void forwarded.push(frame),
    exchange: async (frame) => forwarded.push(frame) && answer,
  };
  const router = { hasTwoLinks: true, addressOf: async ({ nodeId }, link) => ({ host: link, port: nodeId & 0xffff }) };
  let fail = null;
  const relay = new Relay(parts, { upstream, router, link: "data", failed: (error) => fail(error) });
  const pass = (frame, replyFrame) =>
    new Promise((resolve, reject) => {
      [answer, fail, forwarded.length] = [replyFrame, reject, 0];
      relay.handle(readCall(frame, "m"), resolve);
    });
  async function call(api, apiVersion, body, brokerReply = {}) {
    const header = { api, apiVersion, correlationId: 3, clientId: "c" };
    const [request, replyFrame] = [encodeRequest(header, body), encodeReply(header, brokerReply)].map(withoutSize);
    const outcome = await pass(request, replyFrame);
    const sent = forwarded[0] && decodeKnownRequest(forwarded[0]).body;
    const isUnchanged = forwarded[0] === request && outcome.frame === replyFrame;
    return { outcome, sent, isUnchanged, reply: outcome.frame && decodeReply(header, outcome.frame, true) };
  }
  const reportsOf = (...types) => reports.filter(({ type }) => types.includes(type));
  return { call, pass, forwarded, reportsOf, cluster };
}

function withoutSize(frame) {
  return frame.subarray(SIZE_BYTES);
}

/** Tagged fields: the endpoints, and after them a field that the lab does not know. */
function taggedEndpoints(endpoints) {
  const field = new Writer();
  endpointsCodec.write(field, endpoints);
  return Buffer.concat([Buffer.of(2, 0, field.length), field.finish(), Buffer.of(9, 1, 42)]);
}

function produceTo(...names) {
  return {
    acks: -1,
    topicData: names.map((name) => ({ name, partitionData: [{ index: 0, records: batchOf([{}]) }] })),
  };
}

test("each broker is listed once for each link, and only a group's coordinator is on the coordinator link", async () => {
  const { call } = relayFor();
  const data = { nodeId: 2, host: "data", port: 2 };
  const coordinator = { nodeId: 1_000_002, host: "coordinator", port: 2 };
  const metadata = await call("Metadata", 13, {}, { brokers: [BROKER], controllerId: 2 });
  expect(metadata.reply).toMatchObject({ brokers: [data, coordinator], controllerId: 2 });
  expect((await call("FindCoordinator", 2, { key: "g" }, BROKER)).reply).toMatchObject(coordinator);
  expect((await call("FindCoordinator", 2, { key: "t", keyType: 1 }, BROKER)).reply).toMatchObject(data);
  const none = { nodeId: -1, host: "", port: -1, errorCode: Code.COORDINATOR_NOT_AVAILABLE };
  const found = await call("FindCoordinator", 6, {}, { coordinators: [BROKER, none] });
  expect(found.reply.coordinators).toMatchObject([coordinator, none]);
  const cluster = await call("DescribeCluster", 2, {}, { brokers: [{ ...BROKER, brokerId: 2 }] });
  expect(cluster.reply.brokers).toMatchObject([{ brokerId: 2, host: "data", port: 2 }]);
  for (const api of ["ShareFetch", "ShareAcknowledge"])
    expect((await call(api, 2, {}, { nodeEndpoints: [BROKER] })).reply.nodeEndpoints).toMatchObject([data]);
});

test.for([
  ["Produce", 10],
  ["Produce", 13],
  ["Fetch", 16],
  ["Fetch", 18],
])("%s v%i names a new leader by its proxy, and keeps other tagged fields", async ([api, version]) => {
  const { call } = relayFor();
  const { reply } = await call(api, version, { acks: 1 }, { [TAGGED_FIELDS]: taggedEndpoints([BROKER]) });
  expect(reply[TAGGED_FIELDS]).toEqual(taggedEndpoints([{ nodeId: 2, host: "data", port: 2 }]));
  expect((await call(api, version, { acks: 1 })).isUnchanged).toBe(true);
});

test("versions are capped only where the gateway reads, and the cluster's features are kept", async () => {
  const { call } = relayFor();
  const range = (apiKey, maxVersion) => ({ apiKey, minVersion: 0, maxVersion });
  const features = Buffer.of(1, 2, 2, 7, 7);
  const apiKeys = [range(0, 99), range(2, 99), range(55, 2), range(80, 1), range(500, 0)];
  const { reply } = await call("ApiVersions", 4, {}, { apiKeys, [TAGGED_FIELDS]: features });
  expect(reply.apiKeys).toEqual([range(0, 13), range(2, 99), range(55, 1)]);
  expect(reply[TAGGED_FIELDS]).toEqual(features);
  const newer = await call("ApiVersions", 5, {});
  expect(newer).toMatchObject({ sent: undefined, reply: { errorCode: 35, apiKeys: [range(18, 4)] } });
});

test("an API or a version that the gateway does not know never passes", () => {
  for (const [key, version] of [
    [80, 0],
    [500, 0],
    [0, 14],
    [55, 2],
  ]) {
    const frame = Buffer.alloc(32);
    frame.writeInt16BE(key);
    frame.writeInt16BE(version, 2);
    expect(() => readCall(frame, "m")).toThrow(BadFrame);
  }
});

test("every API that passes has a rule or is known to change nothing", () => {
  const others = Object.keys(KAFKA_APIS).filter((api) => !(api in RULES || api in UNREAD_APIS));
  expect(others.sort().join(" ")).toBe(
    "ApiVersions DescribeCluster Fetch FindCoordinator ListGroups ListTransactions OffsetFetch SaslHandshake",
  );
});

test("the table of every reply that can come from the broker is whole", () => {
  const hasGap = ({ type }) =>
    type.kind === "array"
      ? hasGap(type.element)
      : type.shape === UNUSED || Object.values(type.shape ?? {}).some(hasGap);
  const withGaps = Object.keys(KAFKA_APIS).filter((api) => hasGap(struct(KAFKA_APIS[api].reply)));
  // The first passes unread, and the guard always refuses the others.
  expect(withGaps).toEqual(["DescribeAcls", "DeleteAcls", "UpdateFeatures"]);
});

test("only the part of a Produce that is for the run's own topics reaches the broker", async () => {
  const { call, reportsOf } = relayFor();
  const stored = { responses: [{ name: "ours", partitionResponses: [{ index: 0, baseOffset: 40 }] }] };
  const { sent, reply } = await call("Produce", 12, produceTo("theirs", "ours", "fed"), stored);
  expect(sent.topicData).toMatchObject(produceTo("ours").topicData);
  expect(reply.responses.map(({ name, partitionResponses }) => [name, partitionResponses[0].errorCode])).toEqual([
    ["ours", Code.NONE],
    ["theirs", Code.TOPIC_AUTHORIZATION_FAILED],
    ["fed", Code.INVALID_TOPIC_EXCEPTION],
  ]);
  expect(reportsOf("request-refused", "produce-started", "batch-appended")).toMatchObject([
    { subject: "theirs", byLab: true, message: expect.stringContaining("was not created by this run") },
    { subject: "fed", byLab: true },
    { type: "produce-started", topic: "ours" },
    { type: "batch-appended", topic: "ours", partition: 0, baseOffset: 40 },
  ]);
});

test("a Produce by topic id is judged by the topic's name, and an unknown id is not passed on", async () => {
  const { call } = relayFor();
  const byId = (topicId) => call("Produce", 13, { acks: 1, topicData: [{ topicId, partitionData: [{}] }] });
  expect((await byId(OUR_ID)).isUnchanged).toBe(true);
  for (const [topicId, errorCode] of [
    [THEIR_ID, Code.TOPIC_AUTHORIZATION_FAILED],
    [OUR_ID.replace("1", "2"), Code.UNKNOWN_TOPIC_ID],
  ]) {
    const responses = [{ topicId, partitionResponses: [{ errorCode }] }];
    expect(await byId(topicId)).toMatchObject({ sent: undefined, reply: { responses } });
  }
});

test("acks=0 gets no reply, and closes the connection if it is refused", async () => {
  const { call } = relayFor();
  const outcomeOf = async (name) => (await call("Produce", 9, { ...produceTo(name), acks: 0 })).outcome;
  expect([await outcomeOf("ours"), await outcomeOf("theirs")]).toEqual(["no-reply", "disconnect"]);
});

test("nothing passes while the cluster cannot say whose a name is", async () => {
  const { call, cluster, forwarded } = relayFor();
  cluster.hasGroup = () => Promise.reject(new LabFailure("away"));
  await expect(call("OffsetCommit", 9, { groupId: "new" })).rejects.toThrow("away");
  expect(forwarded).toEqual([]);
});

test("the run claims what a program creates, and nothing that it only names or fails to create", async () => {
  const { call, reportsOf } = relayFor();
  const create = (name, errorCode, validateOnly = false) =>
    call("CreateTopics", 7, { topics: [{ name }], validateOnly }, { topics: [{ name, errorCode, numPartitions: 3 }] });
  await create("made", Code.NONE);
  await create("made", Code.TOPIC_ALREADY_EXISTS);
  await create("theirs", Code.TOPIC_ALREADY_EXISTS);
  await create("checked", Code.NONE, true);
  await create("__consumer_offsets", Code.NONE);
  await create("bad", Code.INVALID_PARTITIONS);
  await call("Metadata", 12, { topics: [{ name: "auto" }, { name: "theirs" }, { name: "__transaction_state" }] });
  await call("Metadata", 12, { topics: [{ name: "looked-at" }], allowAutoTopicCreation: false });
  await call("JoinGroup", 9, { groupId: "joined" });
  await call("DeleteGroups", 2, { groupsNames: ["never-there"] });
  await call("InitProducerId", 4, { transactionalId: "tx" });
  const subtopologies = [{ stateChangelogTopics: [{ name: "changelog" }, { name: "theirs" }] }];
  await call("StreamsGroupHeartbeat", 1, { groupId: "ours", topology: { subtopologies } });
  expect(reportsOf("name-claimed", "name-released").map(({ type, kind, name }) => `${type} ${kind} ${name}`)).toEqual([
    "name-claimed topic made",
    "name-claimed topic bad",
    "name-released topic bad",
    "name-claimed topic auto",
    "name-claimed group joined",
    "name-claimed transactional-id tx",
    "name-claimed topic changelog",
  ]);
  expect(reportsOf("topic-created")).toEqual([{ type: "topic-created", topic: "made", partitions: 3 }]);

  const manual = relayFor({ createsTopics: false });
  await manual.call("Metadata", 12, { topics: [{ name: "auto" }] });
  expect(manual.reportsOf("name-claimed")).toEqual([]);
});

test("a fetch session's positions count, also when a request does not repeat them", async () => {
  const { call, reportsOf } = relayFor();
  await call("Metadata", 12, {}, { topics: [{ name: "ours", topicId: OUR_ID }] });
  await call("Fetch", 17, { sessionEpoch: 0, topics: [{ topicId: OUR_ID, partitions: [{ fetchOffset: 11 }] }] });
  const assignment = encodeAssignment([{ topic: "ours", partitions: [0] }]);
  await call("SyncGroup", 5, { groupId: "ours", memberId: "id" }, { assignment });
  const [first, cut] = [10, 13].map((offset) => withBaseOffset(batchOf([{}, {}, {}]), offset));
  const records = Buffer.concat([first, cut.subarray(0, -1)]);
  const { outcome } = await call(
    "Fetch",
    17,
    { sessionEpoch: 1 },
    { responses: [{ topicId: OUR_ID, partitions: [{ records }] }] },
  );
  expect(outcome.delivered).toEqual([{ topic: "ours", partition: 0, from: 11, to: 13 }]);
  expect(reportsOf("fetch-started")).toMatchObject([{ positions: [{ topic: "ours", from: 11, committed: 7 }] }]);
});

const HEADERS = Object.entries(KAFKA_APIS).flatMap(([api, { versions }]) =>
  Array.from({ length: highestKnownVersion(api) - versions[0] + 1 }, (_, index) => ({
    api,
    apiVersion: versions[0] + index,
    correlationId: 1,
    clientId: "c",
  })),
);

function damaged(frame, random) {
  const below = (limit) => Math.floor(random() * limit);
  const copy = Buffer.from(frame);
  if (random() < 0.6) return copy;
  for (let flips = below(4); flips > 0; flips--) copy[below(copy.length)] = below(256);
  return random() < 0.3 ? copy.subarray(0, below(copy.length)) : copy;
}

test("random and damaged requests and replies are relayed or refused, and never change a taken group or transactional id", async () => {
  const random = seededRandom("gateway");
  // `randomValue` often uses the name "a".
  const { pass, forwarded } = relayFor({ taken: ["a"] });
  const counts = { relayed: 0, closed: 0, withheld: 0 };
  for (let round = 0; round < 12 * HEADERS.length; round++) {
    const header = HEADERS[round % HEADERS.length];
    const table = KAFKA_APIS[header.api];
    const [body, reply] = [table.request, table.reply].map((shape) =>
      randomValue(struct(shape), header.apiVersion, random),
    );
    if (random() < 0.3) reply[TAGGED_FIELDS] = taggedEndpoints([BROKER]);
    const frames = [encodeRequest(header, body), encodeReply(header, reply)];
    forwarded.length = 0;
    try {
      await pass(...frames.map((frame) => damaged(withoutSize(frame), random)));
      counts[forwarded.length > 0 ? "relayed" : "withheld"]++;
    } catch (error) {
      if (!(error instanceof BadFrame)) throw error;
      counts.closed++;
    }
    const sent = forwarded[0] && readCall(forwarded[0], "m").request;
    if (sent && sent.api in RULES) expect([sent.body.groupId, sent.body.transactionalId]).not.toContain("a");
  }
  expect(counts.relayed).toBeGreaterThan(800);
  expect(counts.closed).toBeGreaterThan(300);
  expect(counts.withheld).toBeGreaterThan(100);
});

test("offsets that a program deletes are logged with their last values, so that its losses still show", async () => {
  const { call, reportsOf } = relayFor({ observesGroups: true });
  const partitions = [0, 1].map((partitionIndex) => ({ partitionIndex, committedOffset: 5 + partitionIndex }));
  await call("OffsetCommit", 8, { groupId: "ours", topics: ["ours", "fed"].map((name) => ({ name, partitions })) });
  const unstable = [{ partitionIndex: 0, committedOffset: -1, errorCode: Code.UNSTABLE_OFFSET_COMMIT }];
  await call("OffsetFetch", 7, { groupId: "ours" }, { topics: [{ name: "fed", partitions: unstable }] });
  const results = [{ partitionIndex: 0, errorCode: Code.GROUP_SUBSCRIBED_TO_TOPIC }, { partitionIndex: 1 }];
  await call("OffsetDelete", 0, { groupId: "ours" }, { topics: [{ name: "fed", partitions: results }] });
  await call("DeleteTopics", 5, { topicNames: ["ours"] }, { responses: [{ name: "ours" }] });
  await call("DeleteGroups", 2, { groupsNames: ["ours"] }, { results: [{ groupId: "ours" }] });
  const deleted = reportsOf("offsets-deleted").map(({ topic, offsets }) => [
    topic,
    offsets.map((each) => each.committed),
  ]);
  expect(deleted).toEqual([
    ["fed", [6]],
    ["ours", [5, 6]],
    ["fed", [5]],
  ]);
});
