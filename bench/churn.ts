// Members with ever new client ids join a `serve`, read, commit and go, under both protocols.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Workbench } from "../cli/testing.ts";
import { BrokerConnection } from "../gateway/client/broker-connection.ts";
import type { Address } from "../ipc/child.ts";
import { encodeAssignment, encodeSubscription } from "../protocol/consumer-protocol.ts";
import { sum } from "../util/collections.ts";

/** Each has a group of its own, and sends one member after another through it. */
const LANES = 8;
const MEMBER_EVERY_MS = 400;
const SESSION_MS = 500;
/** Every so many a member vanishes, and is evicted. */
const VANISH_EVERY = 10;

const SETTINGS = [
  "group.initial.rebalance.delay.ms=0",
  `group.min.session.timeout.ms=${SESSION_MS}`,
  `group.consumer.min.session.timeout.ms=${SESSION_MS}`,
  `group.consumer.session.timeout.ms=${SESSION_MS}`,
  "group.consumer.min.heartbeat.interval.ms=100",
  "group.consumer.heartbeat.interval.ms=100",
  "group.consumer.assignment.interval.ms=0",
];

const SUBSCRIPTION = encodeSubscription({ topics: ["orders"], userData: null, owned: [], generation: -1 });
const ASSIGNMENT = encodeAssignment([{ topic: "orders", partitions: [0, 1, 2, 3] }]);

interface JoinedMember {
  memberId: string;
  generation: number;
  leave(): Promise<unknown>;
}

async function joinClassic(client: BrokerConnection, groupId: string): Promise<JoinedMember> {
  const protocols = [{ name: "range", metadata: SUBSCRIPTION }];
  const timeouts = { sessionTimeoutMs: SESSION_MS, rebalanceTimeoutMs: SESSION_MS };
  const request = { groupId, protocolType: "consumer", protocols, ...timeouts };
  const { memberId } = await client.sendVersion("JoinGroup", 5, { ...request, memberId: "" });
  const { generationId } = await client.sendVersion("JoinGroup", 5, { ...request, memberId });
  const assignments = [{ memberId, assignment: ASSIGNMENT }];
  await client.sendVersion("SyncGroup", 3, { groupId, memberId, generationId, assignments });
  return {
    memberId,
    generation: generationId,
    leave: () => client.sendVersion("LeaveGroup", 1, { groupId, memberId }),
  };
}

async function joinConsumer(client: BrokerConnection, groupId: string): Promise<JoinedMember> {
  const who = { groupId, memberId: randomUUID() };
  const joining = {
    memberEpoch: 0,
    rebalanceTimeoutMs: SESSION_MS,
    subscribedTopicNames: ["orders"],
    topicPartitions: [],
  };
  const { memberEpoch } = await client.sendVersion("ConsumerGroupHeartbeat", 1, { ...who, ...joining });
  const leave = (): Promise<unknown> => client.sendVersion("ConsumerGroupHeartbeat", 1, { ...who, memberEpoch: -1 });
  return { memberId: who.memberId, generation: memberEpoch, leave };
}

/** Resolves to how many members had a commit accepted. */
async function churnLane(address: Address, lane: number, untilMs: number): Promise<number> {
  const groupId = `group-${lane}`;
  let committed = 0;
  for (let count = 1; performance.now() < untilMs; count++) {
    const next = sleep(MEMBER_EVERY_MS);
    const client = await BrokerConnection.connect(address, randomUUID());
    const { memberId, generation, leave } = await (lane % 2 === 0 ? joinClassic : joinConsumer)(client, groupId);
    const wanted = [{ partition: 0, fetchOffset: count, partitionMaxBytes: 10_000 }];
    await client.sendVersion("Fetch", 11, { maxWaitMs: 0, topics: [{ topic: "orders", partitions: wanted }] });
    const { topics } = await client.sendVersion("OffsetCommit", 9, {
      groupId,
      memberId,
      generationIdOrMemberEpoch: generation,
      topics: [{ name: "orders", partitions: [{ partitionIndex: 0, committedOffset: count }] }],
    });
    if (topics[0]?.partitions[0]?.errorCode === 0) committed++;
    if (count % VANISH_EVERY !== 0) await leave();
    client.close();
    await next;
  }
  return committed;
}

/** Starts `serve`, which records to the folder `out`. */
export async function startServe(bench: Workbench) {
  const settings = SETTINGS.flatMap((each) => ["--set", each]);
  const serve = bench.start("serve", "--port", "0", "--topic", "orders:4:400", "--out", "out", ...settings);
  const port = Number(/127.0.0.1:(\d+)/.exec(await serve.printed("Ctrl-C"))?.[1]);
  return { ...serve, address: { host: "127.0.0.1", port } };
}

/** Resolves to how many members had a commit accepted, once every group is empty again. */
export async function churn(address: Address, durationMs: number): Promise<number> {
  const untilMs = performance.now() + durationMs;
  const counts = await Promise.all(Array.from({ length: LANES }, (_, lane) => churnLane(address, lane, untilMs)));
  await sleep(2 * SESSION_MS);
  return sum(counts);
}
