import { append } from "../util/collections.ts";

/** A set of partitions in Kafka's nested form. No topic appears twice or with an empty list. */
export type TopicPartitions = { topic: string; partitions: number[] }[];

export const MAX_NAME_CHARS = 249;

/** Kafka's rule for topic names and instance ids. */
export function isKafkaName(typed: string): boolean {
  return /^[\w.-]+$/.test(typed) && typed.length <= MAX_NAME_CHARS && typed !== "." && typed !== "..";
}

export function countPartitions(set: TopicPartitions): number {
  return set.reduce((sum, { partitions }) => sum + partitions.length, 0);
}

/** Kafka's own spelling of one partition. It is unambiguous, because the number comes last. */
export function partitionName(topic: string, partition: number): string {
  return `${topic}-${partition}`;
}

export function partitionNames(set: TopicPartitions): string[] {
  return set.flatMap(({ topic, partitions }) => partitions.map((partition) => partitionName(topic, partition)));
}

export function groupByTopic(list: Iterable<{ topic: string; partition: number }>): TopicPartitions {
  const byTopic = new Map<string, number[]>();
  for (const { topic, partition } of list) append(byTopic, topic, partition);
  return Array.from(byTopic, ([topic, partitions]) => ({ topic, partitions }));
}

export function subtract(set: TopicPartitions, removed: TopicPartitions): TopicPartitions {
  const gone = new Map(removed.map(({ topic, partitions }) => [topic, new Set(partitions)]));
  return set
    .map(({ topic, partitions }) => ({ topic, partitions: partitions.filter((p) => !gone.get(topic)?.has(p)) }))
    .filter(({ partitions }) => partitions.length > 0);
}

/** Java's string order, by UTF-16 code unit: `pod-10` comes before `pod-2`. */
export function compareStrings(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

export function sortPartitions(set: TopicPartitions): TopicPartitions {
  return set
    .map(({ topic, partitions }) => ({ topic, partitions: partitions.toSorted((a, b) => a - b) }))
    .sort((a, b) => compareStrings(a.topic, b.topic));
}
