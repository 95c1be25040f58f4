// The two ends of a commit session keep the same list of a member's positions, so that a commit need not repeat it.
import type { Move, TopicOffsets } from "./messages.ts";

/** What one partition weighs in Kafka's OffsetCommit, version 9. */
const PARTITION_BYTES = { request: 18, reply: 7 };

/** One that `applyMove` may change. */
export function copyOffsets(topics: TopicOffsets[]): TopicOffsets[] {
  return topics.map(({ name, partitions }) => ({ name, partitions: [...partitions] }));
}

/** Returns the offset that now stands in the list, or null if the move names no place in it. */
export function applyMove(
  topics: TopicOffsets[],
  { topicAt, partitionAt, committedOffset }: Move,
): TopicOffsets | null {
  const topic = topics[topicAt];
  const before = topic?.partitions[partitionAt];
  if (!topic || !before) return null;
  const after = { partitionIndex: before.partitionIndex, committedOffset };
  topic.partitions[partitionAt] = after;
  return { name: topic.name, partitions: [after] };
}

/** As many bytes as Kafka would spend on naming these partitions, so that a thin link is as slow as it would be. */
export function payloadFor(topics: TopicOffsets[], message: "request" | "reply"): Uint8Array {
  return new Uint8Array(topics.reduce((sum, { partitions }) => sum + partitions.length, 0) * PARTITION_BYTES[message]);
}
