import { Code, errorName } from "../../protocol/errors.ts";
import { LabFailure } from "../../util/failures.ts";
import { byTopic, type KafkaClient, type TopicPartition } from "./kafka-client.ts";

const LATEST_TIMESTAMP = -1;
const EARLIEST_TIMESTAMP = -2;
const CONSUMER_REPLICA_ID = -1;

type PartitionOffset = TopicPartition & { offset: number };

/** The high watermarks. */
export function endOffsets(kafka: KafkaClient, partitions: TopicPartition[]): Promise<PartitionOffset[]> {
  return listOffsets(kafka, partitions, LATEST_TIMESTAMP);
}

export function startOffsets(kafka: KafkaClient, partitions: TopicPartition[]): Promise<PartitionOffset[]> {
  return listOffsets(kafka, partitions, EARLIEST_TIMESTAMP);
}

async function listOffsets(
  kafka: KafkaClient,
  partitions: TopicPartition[],
  timestamp: number,
): Promise<PartitionOffset[]> {
  const results = await kafka.sendToLeaders(partitions, async (leader, share) => {
    const topics = byTopic(share, ({ partition }) => ({ partitionIndex: partition, timestamp }));
    const reply = await kafka.sendTo(leader, "ListOffsets", { replicaId: CONSUMER_REPLICA_ID, topics });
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
      throw new LabFailure(`Kafka gives no offset for ${topic}-${partition}: ${errorName(errorCode)}.`);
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
