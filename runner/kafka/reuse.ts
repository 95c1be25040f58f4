// Tells whether somebody has used a group or a transactional id of a killed run since. Neither has an id, as a topic does.
import { byTopic, type KafkaClient, retryOn } from "../../gateway/client/kafka-client.ts";
import { partitionsOf } from "../../gateway/client/offsets.ts";
import { Code } from "../../protocol/errors.ts";
import type { ListedGroup } from "./cluster-names.ts";

/** It has offsets in a topic that is not the run's, or it has members and no offsets that show whose they are. */
export async function isGroupReused(kafka: KafkaClient, group: ListedGroup, runTopics: string[]): Promise<boolean> {
  const { groupId, groupState } = group;
  const { errorCode, topics } = await kafka.sendToCoordinator(
    groupId,
    "OffsetFetch",
    { groupId, topics: null },
    (reply) => [reply.errorCode],
    { maxVersion: 7 },
  );
  if (errorCode !== Code.NONE) return true;
  return topics.length === 0 ? groupState !== "Empty" : topics.some(({ name }) => !runTopics.includes(name));
}

/**
 * Its producer has written to one of `otherTopics`, which the gateway would not have let the run's program do. Resolves
 * to null if the cluster no longer has the id.
 */
export async function isTransactionalIdReused(
  kafka: KafkaClient,
  id: string,
  otherTopics: string[],
): Promise<boolean | null> {
  const { transactionStates } = await kafka.retrying(async () => {
    const coordinator = await kafka.coordinatorOf(id, "transaction");
    const reply = await kafka.sendTo(coordinator, "DescribeTransactions", { transactionalIds: [id] });
    retryOn(...reply.transactionStates.map(({ errorCode }) => errorCode));
    return reply;
  });
  const [state] = transactionStates;
  if (state?.errorCode === Code.TRANSACTIONAL_ID_NOT_FOUND) return null;
  if (state?.errorCode !== Code.NONE || state.topics.some(({ topic }) => otherTopics.includes(topic))) return true;
  const results = await kafka.sendToLeaders(await partitionsOf(kafka, otherTopics), async (leader, share) => {
    const topics = byTopic(share, ({ partition }) => partition).map(({ name, partitions }) => ({
      name,
      partitionIndexes: partitions,
    }));
    const reply = await kafka.sendTo(leader, "DescribeProducers", { topics });
    return reply.topics.flatMap(({ name, partitions }) =>
      partitions.map((each) => ({ ...each, topic: name, partition: each.partitionIndex })),
    );
  });
  return results.some(
    ({ errorCode, activeProducers }) =>
      errorCode !== Code.NONE || activeProducers.some(({ producerId }) => producerId === state.producerId),
  );
}
