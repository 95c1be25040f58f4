// Lists, creates and removes topics and groups on a real cluster. The callers decide which names are the lab's own.
import { type ClusterMetadata, type KafkaClient, retryOn, TryAgain } from "../../gateway/client/kafka-client.ts";
import { RETIRED_TRANSACTION_TIMEOUT_MS } from "../../model/control.ts";
import { Code, type ErrorCode, errorName } from "../../protocol/errors.ts";
import type { WireReplyBody } from "../../protocol/wire/apis.ts";
import { BadInput, LabFailure } from "../../util/failures.ts";

export const ADMIN_TIMEOUT_MS = 10_000;
/** The member epoch with which a member leaves a Streams group for good. */
const LEAVE_EPOCH = -1;
/** With this many replicas, a topic stays available while one broker restarts. */
const MAX_REPLICATION_FACTOR = 3;
/** Under a cluster's own defaults, compaction or retention could remove records, which would then count as lost. */
const TOPIC_CONFIGS = { "cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1" };

/** Each topic's id, by its name. */
export async function listTopics(kafka: KafkaClient): Promise<Map<string, string>> {
  const { topics } = await kafka.retrying(() => kafka.metadata(null));
  return new Map(topics.map(({ name, topicId }) => [name ?? "", topicId]));
}

/** A broker before Kafka 3.8 gives no type. */
export type ListedGroup = WireReplyBody<"ListGroups">["groups"][number];

/** By group id. */
export function listGroups(kafka: KafkaClient): Promise<Map<string, ListedGroup>> {
  return kafka.retrying(async () => {
    await kafka.metadata([]);
    const replies = await Promise.all(
      Array.from(kafka.brokers.values(), (broker) => kafka.sendTo(broker, "ListGroups", {})),
    );
    for (const { errorCode } of replies) expectDone("list its groups", errorCode);
    return new Map(replies.flatMap(({ groups }) => groups.map((group) => [group.groupId, group])));
  });
}

/** Throws `TryAgain` for a retriable error, and a `LabFailure` for any other. */
export function expectDone(action: string, errorCode: ErrorCode): void {
  retryOn(errorCode);
  if (errorCode !== Code.NONE) throw new LabFailure(`Kafka refused to ${action}: ${errorName(errorCode)}.`);
}

interface NewTopic {
  name: string;
  partitions: number;
}

/** Calls `created` for each topic that this call has created, also if it rejects because of another. */
export async function createTopics(
  kafka: KafkaClient,
  topics: NewTopic[],
  created: (name: string) => void = () => {},
): Promise<void> {
  const missing = new Map(topics.map((topic) => [topic.name, topic]));
  let attempts = 0;
  await kafka.retrying(async () => {
    await kafka.metadata([]);
    const wanted = Array.from(missing.values(), ({ name, partitions }) => ({
      name,
      numPartitions: partitions,
      replicationFactor: Math.min(MAX_REPLICATION_FACTOR, kafka.brokers.size),
      configs: Object.entries(TOPIC_CONFIGS).map(([name, value]) => ({ name, value })),
    }));
    if (wanted.length === 0) return;
    const { address } = await kafka.anyConnection();
    attempts++;
    const reply = await kafka.sendTo(address, "CreateTopics", { topics: wanted, timeoutMs: ADMIN_TIMEOUT_MS });
    for (const { name } of reply.topics.filter(({ errorCode }) => errorCode === Code.NONE)) {
      missing.delete(name);
      created(name);
    }
    const refused = reply.topics.find(({ errorCode }) => errorCode !== Code.NONE);
    if (!refused) return;
    retryOn(refused.errorCode);
    if (refused.errorCode === Code.TOPIC_ALREADY_EXISTS && attempts > 1)
      throw new LabFailure(
        `Kafka did not confirm the creation of ${[...missing.keys()].join(", ")}, and now has ${refused.name}. The lab cannot tell who created it, so it may stay there.`,
      );
    const reason = refused.errorMessage || errorName(refused.errorCode);
    throw new BadInput(`Kafka refused to create the topic ${refused.name}: ${reason}`);
  });
  const names = topics.map(({ name }) => name);
  await untilAllBrokers(kafka, names, ({ errorCode }) => errorCode === Code.NONE);
}

/** Resolves once no broker lists the topics any more, so that the next run can create them again. */
export async function deleteTopics(kafka: KafkaClient, names: string[]): Promise<void> {
  if (names.length === 0) return;
  await kafka.retrying(async () => {
    const request = { topicNames: names, timeoutMs: ADMIN_TIMEOUT_MS };
    const { address } = await kafka.anyConnection();
    const { responses } = await kafka.sendTo(address, "DeleteTopics", request, { maxVersion: 5 });
    for (const { name, errorCode } of responses)
      if (errorCode !== Code.UNKNOWN_TOPIC_OR_PARTITION) expectDone(`delete the topic ${name}`, errorCode);
  });
  await untilAllBrokers(kafka, names, ({ errorCode }) => errorCode === Code.UNKNOWN_TOPIC_OR_PARTITION);
}

/** A change to a topic reaches each broker a little after the controller has made it. */
function untilAllBrokers(
  kafka: KafkaClient,
  names: string[],
  holds: (topic: ClusterMetadata["topics"][number]) => boolean,
): Promise<void> {
  const request = { topics: names.map((name) => ({ name })), allowAutoTopicCreation: false };
  return kafka.retrying(async () => {
    await kafka.metadata([]);
    for (const broker of kafka.brokers.values()) {
      const behind = (await kafka.sendTo(broker, "Metadata", request)).topics.find((topic) => !holds(topic));
      if (behind) throw new TryAgain(`a broker has not taken up the change to ${behind.name}`);
    }
  });
}

/** A killed member stays in its group until its session ends, and Kafka deletes no group that has members. */
async function removeMembers(kafka: KafkaClient, groupId: string, type: string): Promise<void> {
  const coordinator = await kafka.coordinatorOf(groupId);
  if (/^consumer$/i.test(type)) {
    const { groups } = await kafka.sendTo(coordinator, "ConsumerGroupDescribe", { groupIds: [groupId] });
    const members = groups.flatMap((group) => group.members).map(({ memberId }) => ({ memberId }));
    // LeaveGroup removes the members of both protocols, static ones too.
    if (members.length > 0) await kafka.sendTo(coordinator, "LeaveGroup", { groupId, members });
  } else if (/^streams$/i.test(type)) {
    const { groups } = await kafka.sendTo(coordinator, "StreamsGroupDescribe", { groupIds: [groupId] });
    for (const { memberId } of groups.flatMap((group) => group.members))
      await kafka.sendTo(coordinator, "StreamsGroupHeartbeat", { groupId, memberId, memberEpoch: LEAVE_EPOCH });
  } else {
    const { groups } = await kafka.sendTo(coordinator, "DescribeGroups", { groups: [groupId] });
    const members = groups.flatMap((group) => group.members).map(({ memberId }) => ({ memberId }));
    if (members.length > 0) await kafka.sendTo(coordinator, "LeaveGroup", { groupId, members });
  }
}

/** Deletes the group and its offsets, whether or not it has members. */
export function deleteGroup(kafka: KafkaClient, groupId: string): Promise<void> {
  return kafka.retrying(async () => {
    const coordinator = await kafka.coordinatorOf(groupId);
    const { results } = await kafka.sendTo(coordinator, "DeleteGroups", { groupsNames: [groupId] });
    const errorCode = results[0]?.errorCode ?? Code.UNKNOWN_SERVER_ERROR;
    if (errorCode === Code.GROUP_ID_NOT_FOUND) return;
    if (errorCode !== Code.NON_EMPTY_GROUP) return expectDone(`delete the group ${groupId}`, errorCode);
    await removeMembers(kafka, groupId, (await listGroups(kafka)).get(groupId)?.groupType ?? "");
    throw new TryAgain(`the group ${groupId} still has members`);
  });
}

/** Kafka cannot delete a transactional id. This aborts its open transaction, and marks it as free for a later run. */
export function retireTransactionalId(kafka: KafkaClient, transactionalId: string): Promise<void> {
  const request = { transactionalId, transactionTimeoutMs: RETIRED_TRANSACTION_TIMEOUT_MS };
  return kafka.retrying(async () => {
    const coordinator = await kafka.coordinatorOf(transactionalId, "transaction");
    const { errorCode } = await kafka.sendTo(coordinator, "InitProducerId", request);
    expectDone(`end the transactions of ${transactionalId}`, errorCode);
  });
}
