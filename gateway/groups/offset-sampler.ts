// Reads the groups' committed offsets and their topics' end offsets from the cluster.
import { Code, errorName } from "../../protocol/errors.ts";
import { groupBy } from "../../util/collections.ts";
import { LabFailure } from "../../util/failures.ts";
import type { KafkaClient } from "../client/kafka-client.ts";
import { endOffsets, partitionsOf } from "../client/offsets.ts";

const LAST_OFFSET_FETCH_VERSION_FOR_ONE_GROUP = 7;

/** By partition number. A committed offset of -1 means none. */
interface TopicSample {
  topic: string;
  committed: number[];
  end: number[];
}

export interface OffsetSample {
  /** The committed offsets were read before this time, and the end offsets after it. */
  atMs: number;
  groups: { groupId: string; topics: TopicSample[] }[];
}

/** By topic and partition number. */
type CommittedOffsets = Map<string, number[]>;

async function committedOffsets(kafka: KafkaClient, groupId: string): Promise<CommittedOffsets> {
  const { errorCode, topics } = await kafka.sendToCoordinator(
    groupId,
    "OffsetFetch",
    { groupId, topics: null },
    (reply) => [reply.errorCode],
    { maxVersion: LAST_OFFSET_FETCH_VERSION_FOR_ONE_GROUP },
  );
  if (errorCode !== Code.NONE && errorCode !== Code.GROUP_ID_NOT_FOUND)
    throw new LabFailure(`Kafka gives no offsets for the group ${groupId}: ${errorName(errorCode)}.`);
  const byTopic: CommittedOffsets = new Map();
  for (const { name, partitions } of topics) {
    const offsets: number[] = [];
    for (const { partitionIndex, committedOffset } of partitions) offsets[partitionIndex] = committedOffset;
    byTopic.set(name, offsets);
  }
  return byTopic;
}

/**
 * Samples each group in the topics that it was set up to read, and in any other where it has offsets. All names are the
 * cluster's. Rejects with `ClusterUnavailable`.
 */
export async function sampleOffsets(
  kafka: KafkaClient,
  firstTopics: Map<string, string[]>,
  nowMs: () => number,
): Promise<OffsetSample> {
  const groups = await Promise.all(
    Array.from(firstTopics, async ([groupId, first]) => {
      const committed = await committedOffsets(kafka, groupId);
      return { groupId, committed, topics: [...new Set([...first, ...committed.keys()])] };
    }),
  );
  const partitions = await partitionsOf(kafka, [...new Set(groups.flatMap(({ topics }) => topics))]);
  const atMs = nowMs();
  const ends = groupBy(await endOffsets(kafka, partitions), ({ topic }) => topic);
  const sampleOf = (topic: string, committed: CommittedOffsets): TopicSample[] => {
    const end = ends
      .get(topic)
      ?.sort((a, b) => a.partition - b.partition)
      .map(({ offset }) => offset);
    return end ? [{ topic, end, committed: end.map((_, partition) => committed.get(topic)?.[partition] ?? -1) }] : [];
  };
  return {
    atMs,
    groups: groups.map(({ groupId, committed, topics }) => ({
      groupId,
      topics: topics.flatMap((topic) => sampleOf(topic, committed)),
    })),
  };
}
