import { expect, test } from "vitest";
import { encodeSubscription } from "../../protocol/consumer-protocol.ts";
import { Code } from "../../protocol/errors.ts";
import { Store } from "../store.ts";
import { batchOf, WireTestBroker } from "./testing.ts";

const SEEDED = { freshGroup: false, groups: [{ groupId: "g", topics: ["a"] }] };

function restart(broker, spec = {}) {
  const before = broker.coordinator.topics.store;
  const store = new Store(before.files);
  for (const record of before.snapshot()) store.write(record);
  return new WireTestBroker(store, 1, spec);
}

const create = (broker, topic) =>
  broker.call("CreateTopics", 7, { topics: [{ numPartitions: 1, replicationFactor: 1, ...topic }] }).reply.topics[0];
const sizes = (broker) =>
  Object.fromEntries(
    broker.call("Metadata", 12, { topics: null }).reply.topics.map((t) => [t.name, t.partitions.length]),
  );
const commit = (broker, name: string, committedOffset: number) =>
  broker.call("OffsetCommit", 8, { groupId: "g", topics: [{ name, partitions: [{ committedOffset }] }] });
const committed = (broker) =>
  broker
    .call("OffsetFetch", 7, { groupId: "g", topics: null })
    .reply.topics.flatMap(({ name, partitions }) =>
      partitions.map((p) => `${name}-${p.partitionIndex}@${p.committedOffset}`),
    );
const deleteGroup = (broker) => broker.call("DeleteGroups", 2, { groupsNames: ["g"] }).reply.results[0].errorCode;

function joinClassic(broker, topics: string[], protocolType = "consumer") {
  const protocols = [
    { name: "range", metadata: encodeSubscription({ topics, userData: null, owned: [], generation: -1 }) },
  ];
  const timeouts = { sessionTimeoutMs: 10_000, rebalanceTimeoutMs: 20_000 };
  return broker.call("JoinGroup", 3, { groupId: "g", protocolType, protocols, ...timeouts }).reply;
}

function heartbeat(broker, memberEpoch: number, fields = {}) {
  return broker.call("ConsumerGroupHeartbeat", 1, { groupId: "g", memberId: "id", memberEpoch, ...fields }).reply;
}
const joinConsumer = (broker, subscribedTopicNames: string[]) =>
  heartbeat(broker, 0, { subscribedTopicNames, rebalanceTimeoutMs: 20_000, topicPartitions: [] });

test("a topic takes any replication factor, and keeps its configs", () => {
  const broker = new WireTestBroker();
  const configs = [
    { name: "cleanup.policy", value: "compact" },
    { name: "max.message.bytes", value: "3000000" },
  ];
  const errors = [0, -2, 3].map(
    (replicationFactor) => create(broker, { name: "t", replicationFactor, configs }).errorCode,
  );
  expect(errors).toEqual([Code.INVALID_REPLICATION_FACTOR, Code.INVALID_REPLICATION_FACTOR, Code.NONE]);

  const restarted = restart(broker);
  const resources = [
    { resourceType: 2, resourceName: "t", configurationKeys: ["cleanup.policy", "retention.bytes"] },
    { resourceType: 2, resourceName: "missing", configurationKeys: null },
    { resourceType: 4, resourceName: "1", configurationKeys: ["group.min.session.timeout.ms"] },
  ];
  expect(restarted.call("DescribeConfigs", 4, { resources }).reply.results).toMatchObject([
    {
      configs: [
        { value: "compact", configSource: 1 },
        { value: "-1", configSource: 5 },
      ],
    },
    { errorCode: Code.UNKNOWN_TOPIC_OR_PARTITION },
    { configs: [{ value: "6000" }] },
  ]);
  expect(restarted.produce("t", batchOf([{ value: "v".repeat(2e6) }])).errorCode).toBe(Code.NONE);
});

test("Metadata creates a missing topic if the client allows it, and shows it from the next request on", () => {
  const broker = new WireTestBroker();
  const ask = (name: string, allowAutoTopicCreation: boolean) =>
    broker.call("Metadata", 12, { topics: [{ name }], allowAutoTopicCreation }).reply.topics[0].errorCode;
  const unknown = Code.UNKNOWN_TOPIC_OR_PARTITION;
  expect([ask("t", false), ask("t", true), ask("t", true), ask("no good", true)]).toEqual([
    ...[unknown, unknown, Code.NONE, Code.INVALID_TOPIC_EXCEPTION],
  ]);
  expect(sizes(broker)).toEqual({ a: 4, p: 2, t: 1 });
  expect(broker.eventsOf("topic-created").at(-1)).toMatchObject({ topic: "t", automatic: true });
});

test("partitions can only be added, and a later step neither removes them nor changes the topic's rate", () => {
  const broker = new WireTestBroker();
  const grow = (name: string, count: number, more = {}) =>
    broker.call("CreatePartitions", 3, { topics: [{ name, count, assignments: null }], ...more }).reply.results[0]
      .errorCode;
  expect([grow("a", 4), grow("x", 9), grow("a", 1e6), grow("a", 9, { validateOnly: true }), grow("a", 8)]).toEqual([
    ...[Code.INVALID_PARTITIONS, Code.UNKNOWN_TOPIC_OR_PARTITION, Code.POLICY_VIOLATION, Code.NONE, Code.NONE],
  ]);
  expect(broker.eventsOf("topic-changed")).toMatchObject([{ topic: "a", partitions: 8, rate: 0 }]);

  const restarted = restart(broker, { topicChanges: [{ topic: "a", atMs: 0, partitions: 4, rate: 80 }] });
  restarted.clock.advance(10_000);
  expect(sizes(restarted).a).toBe(8);
  expect(restarted.fetch("a", 7, 0).highWatermark).toBeGreaterThanOrEqual(95);
  expect(restarted.fetch("a", 7, 0).highWatermark).toBeLessThanOrEqual(100);
});

test("deleting a topic deletes its records and offsets for good, but a generated topic stays", () => {
  const broker = new WireTestBroker();
  const old = batchOf([{}, {}], { producerId: 1, producerEpoch: 0, baseSequence: 0 });
  broker.produce("p", old);
  commit(broker, "p", 2);
  const waiting = broker.call("Fetch", 12, {
    maxWaitMs: 500,
    topics: [{ topic: "p", partitions: [{ fetchOffset: 2 }] }],
  });
  const { responses } = broker.call("DeleteTopics", 6, { topics: ["p", "p", "a"].map((name) => ({ name })) }).reply;
  expect(responses.map(({ errorCode }) => errorCode)).toEqual([
    0,
    Code.UNKNOWN_TOPIC_OR_PARTITION,
    Code.POLICY_VIOLATION,
  ]);
  expect(waiting.reply.responses[0].partitions[0].errorCode).toBe(Code.UNKNOWN_TOPIC_OR_PARTITION);
  expect(broker.eventsOf("offsets-deleted")).toMatchObject([{ topic: "p", offsets: [{ partition: 0, committed: 2 }] }]);
  expect(sizes(restart(broker))).toEqual({ a: 4 });

  create(broker, { name: "p" });
  const restarted = restart(broker);
  expect([sizes(restarted), committed(restarted), restarted.fetch("p", 0, 0).highWatermark]).toEqual([
    { a: 4, p: 1 },
    [],
    0,
  ]);
  restarted.produce("p", old);
  expect(restarted.fetch("p", 0, 0).highWatermark).toBe(2);
});

test("a topic that the lab's own members read cannot be deleted", () => {
  const broker = new WireTestBroker();
  broker.send("Fetch", { maxWaitMs: 0, topics: [{ topic: "p", partitions: [{ partition: 0, fetchOffset: 0 }] }] });
  broker.call("DeleteTopics", 5, { topicNames: ["p"] });
  expect(sizes(broker).p).toBe(2);
  expect(broker.eventsOf("request-refused")).toMatchObject([{ error: "POLICY_VIOLATION", byLab: true }]);
});

test("a KIP-848 member loses the partitions of a deleted topic, and gets those of its successor", () => {
  const broker = new WireTestBroker();
  const joined = joinConsumer(broker, ["p"]);
  const { topicId } = joined.assignment.topicPartitions[0];
  broker.call("DeleteTopics", 6, { topics: [{ topicId }] });
  expect(broker.call("ConsumerGroupDescribe", 1, { groupIds: ["g"] }).reply.groups[0].members).toHaveLength(1);
  broker.clock.advance(2_000);
  expect(heartbeat(broker, joined.memberEpoch).assignment).toEqual({ topicPartitions: [] });
  const { memberEpoch } = heartbeat(broker, joined.memberEpoch, { topicPartitions: [] });

  create(broker, { name: "p" });
  broker.clock.advance(2_000);
  expect(heartbeat(broker, memberEpoch).assignment).toEqual({ topicPartitions: [{ topicId, partitions: [0] }] });
});

test.for([
  ["classic", joinClassic],
  ["consumer", joinConsumer],
])("only an empty %s group can be deleted, and it then stays deleted with its offsets", ([, join]) => {
  const broker = new WireTestBroker(undefined, 0, SEEDED);
  commit(broker, "p", 1);
  join(broker, ["a"]);
  expect(deleteGroup(broker)).toBe(Code.NON_EMPTY_GROUP);
  broker.clock.advance(60_000);
  expect([deleteGroup(broker), deleteGroup(broker)]).toEqual([Code.NONE, Code.GROUP_ID_NOT_FOUND]);
  for (const each of [broker, restart(broker, SEEDED)]) {
    expect([each.call("ListGroups", 5, {}).reply.groups, committed(each)]).toEqual([[], []]);
  }
  expect(joinClassic(broker, ["a"]).generationId).toBe(1);
});

test.for([
  ["classic", joinClassic],
  ["consumer", joinConsumer],
])("a %s group's offsets can be deleted in the topics that it does not subscribe to", ([, join]) => {
  const broker = new WireTestBroker(undefined, 0, SEEDED);
  join(broker, ["p"]);
  const topics = ["a", "p"].map((name) => ({ name, partitions: [0, 2].map((partitionIndex) => ({ partitionIndex })) }));
  const reply = broker.call("OffsetDelete", 0, { groupId: "g", topics }).reply;
  expect(reply.topics.flatMap(({ partitions }) => partitions.map(({ errorCode }) => errorCode))).toEqual([
    ...[Code.NONE, Code.NONE, Code.GROUP_SUBSCRIBED_TO_TOPIC, Code.UNKNOWN_TOPIC_OR_PARTITION],
  ]);
  expect(committed(restart(broker, SEEDED))).toEqual(["a-1@0", "a-3@0"]);
});

test("OffsetDelete needs a group of consumers, or an empty one", () => {
  const broker = new WireTestBroker();
  joinClassic(broker, [], "connect");
  const errors = ["", "missing", "g"].map((groupId) => broker.call("OffsetDelete", 0, { groupId }).reply.errorCode);
  expect(errors).toEqual([Code.INVALID_GROUP_ID, Code.GROUP_ID_NOT_FOUND, Code.NON_EMPTY_GROUP]);
});
