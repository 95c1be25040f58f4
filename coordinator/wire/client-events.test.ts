import { expect, test } from "vitest";
import { sum } from "../../util/collections.ts";
import { batchOf, WireTestBroker } from "./testing.ts";

test.for([
  ["FindCoordinator", 4, { keyType: 1, coordinatorKeys: ["tx-1"] }, "tx-1", /no transactions/],
  ["FindCoordinator", 2, { keyType: 1, key: "tx-1" }, "tx-1", /no transactions/],
  ["InitProducerId", 4, { transactionalId: "tx-1" }, "tx-1", /no transactions/],
  ["SaslHandshake", 1, {}, null, /PLAINTEXT/],
  ["ShareGroupHeartbeat", 1, {}, null, /no share groups/],
  ["StreamsGroupHeartbeat", 0, {}, null, /group.protocol=classic/],
  ["CreateAcls", 3, { creations: [{}, {}] }, null, /no ACLs/],
  ["IncrementalAlterConfigs", 1, { resources: [{ resourceName: "p" }] }, "p", /cannot change configs/],
  ["DeleteRecords", 2, { topics: [{ name: "p", partitions: [{}, {}] }] }, "p", /deletes no records/],
  [
    "Produce",
    9,
    { acks: 0, topicData: [{ name: "a", partitionData: [{ records: batchOf([{}]) }] }] },
    "a",
    /generates/,
  ],
])("the lab's refusal of %s v%i is one event that says what to do", ([api, apiVersion, body, subject, message]) => {
  const broker = new WireTestBroker();
  broker.call(api, apiVersion, body);
  expect(broker.eventsOf("request-refused")).toMatchObject([
    { member: "m", api, apiVersion, subject, byLab: true, message: expect.stringMatching(message), count: 1 },
  ]);
});

test("Kafka's own errors are not put down to the lab, and routine ones are no refusals", () => {
  const broker = new WireTestBroker();
  broker.call("ApiVersions", 99, {});
  broker.call("Heartbeat", 4, { groupId: "g", memberId: "evicted" });
  broker.call("CreateTopics", 7, { topics: [{ name: "p" }] });
  broker.call("JoinGroup", 9, { groupId: "g", sessionTimeoutMs: 1 });
  expect(broker.eventsOf("request-refused")).toMatchObject([
    { error: "TOPIC_ALREADY_EXISTS", subject: "p", byLab: false },
    { error: "INVALID_SESSION_TIMEOUT", subject: "g", byLab: false },
  ]);
});

test.for([
  ["the same", () => "tx", 14],
  ["ever new", (attempt) => `tx-${attempt}`, 1_013],
])("a retry loop with %s names adds few events, whose counts add up", ([, name, events]) => {
  const broker = new WireTestBroker();
  for (let attempt = 0; attempt < 5_000; attempt++)
    broker.call("InitProducerId", 4, { transactionalId: name(attempt) });
  broker.refusals.flush();
  const counts = broker.eventsOf("request-refused").map(({ count }) => count);
  expect([counts.length, sum(counts)]).toEqual([events, 5_000]);
});

test("a new member's settings are logged once, even if its join is refused", () => {
  const broker = new WireTestBroker();
  const protocols = ["cooperative-sticky", "range"].map((name) => ({ name }));
  const join = { groupId: "g", protocolType: "consumer", protocols, sessionTimeoutMs: 9_000, rebalanceTimeoutMs: 7 };
  const { memberId } = broker.call("JoinGroup", 9, join).reply;
  broker.call("JoinGroup", 9, { ...join, memberId });
  broker.call("JoinGroup", 0, { ...join, sessionTimeoutMs: 1 });
  const heartbeat = {
    groupId: "h",
    memberId: "id",
    instanceId: "pod-0",
    rebalanceTimeoutMs: 8,
    serverAssignor: "range",
  };
  for (const memberEpoch of [0, 2]) broker.call("ConsumerGroupHeartbeat", 1, { ...heartbeat, memberEpoch });
  expect(broker.eventsOf("client-settings")).toMatchObject([
    { protocol: "classic", assignors: ["cooperative-sticky", "range"], instanceId: null, sessionTimeoutMs: 9_000 },
    { sessionTimeoutMs: 1, rebalanceTimeoutMs: null },
    { protocol: "consumer", assignors: ["range"], instanceId: "pod-0", sessionTimeoutMs: null, rebalanceTimeoutMs: 8 },
  ]);
});
