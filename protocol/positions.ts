// A commit session lets a commit of all of a member's positions send only the offsets that changed. The member and the
// coordinator each keep the whole list, and the coordinator treats every commit as if it named all of it. Kafka has no
// such optimisation. Without it, `run --sim` takes 70% more CPU time (2.6 s against 1.5 s) for five minutes of 3
// members that commit after each batch, on 360 partitions at 2,000 records/s.
import type { Move, TopicOffsets } from "./messages.ts";

/** The size of one partition's entry in Kafka's OffsetCommit, version 9. */
const PARTITION_BYTES = { request: 18, reply: 7 };

/** Returns a copy that `applyMove` may change. */
export function copyOffsets(topics: TopicOffsets[]): TopicOffsets[] {
  return topics.map(({ name, partitions }) => ({ name, partitions: [...partitions] }));
}

/** Changes one entry of the list and returns it, or returns null if the list has no such entry. */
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

/** Padding of the size that these partitions have in Kafka's message, so that a throttled link is as slow. */
export function payloadFor(topics: TopicOffsets[], message: "request" | "reply"): Uint8Array {
  return new Uint8Array(topics.reduce((sum, { partitions }) => sum + partitions.length, 0) * PARTITION_BYTES[message]);
}
