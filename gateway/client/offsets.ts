import { Code, errorName } from "../../protocol/errors.ts";
import { LabFailure } from "../../util/failures.ts";
import { byTopic, type KafkaClient, type TopicPartition } from "./kafka-client.ts";

export const READ_UNCOMMITTED = 0;
export const READ_COMMITTED = 1;
const LATEST_TIMESTAMP = -1;
const CONSUMER_REPLICA_ID = -1;

/** The high watermarks or, with `READ_COMMITTED`, the last stable offsets. */
export async function endOffsets(
  kafka: KafkaClient,
  partitions: TopicPartition[],
  isolationLevel = READ_UNCOMMITTED,
): Promise<(TopicPartition & { offset: number })[]> {
  const results = await kafka.sendToLeaders(partitions, async (leader, share) => {
    const topics = byTopic(share, ({ partition }) => ({ partitionIndex: partition, timestamp: LATEST_TIMESTAMP }));
    const reply = await kafka.sendTo(leader, "ListOffsets", { replicaId: CONSUMER_REPLICA_ID, isolationLevel, topics });
    return reply.topics.flatMap(({ name, partitions }) =>
      partitions.map(({ partitionIndex, errorCode, offset }) => ({
        topic: name,
        partition: partitionIndex,
        errorCode,
        offset,
      })),
    );
  });
  return results.map(({ topic, partition, errorCode, offset }) => {
    if (errorCode !== Code.NONE)
      throw new LabFailure(`Kafka gives no end offset for ${topic}-${partition}: ${errorName(errorCode)}.`);
    return { topic, partition, offset };
  });
}

/** The partitions that these topics have now. A topic that does not exist has none. */
export async function partitionsOf(kafka: KafkaClient, topics: string[]): Promise<TopicPartition[]> {
  const metadata = await kafka.retrying(() => kafka.metadata(topics));
  return metadata.topics.flatMap(({ name, partitions }) =>
    partitions.map(({ partitionIndex }) => ({ topic: name ?? "", partition: partitionIndex })),
  );
}
