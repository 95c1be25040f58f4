import type { CoordinatorSpec } from "../model/control.ts";
import { Code, type ErrorCode } from "../protocol/errors.ts";
import type { ReplyBody, RequestBody, TopicOffsets } from "../protocol/messages.ts";
import type { CommittedOffset, Store } from "./store.ts";
import type { TopicLog } from "./topic-log.ts";
import type { Topics } from "./topics.ts";

/** Kafka's `offset.metadata.max.bytes`. */
const MAX_METADATA_LENGTH = 4096;

type AskedOffsets = NonNullable<RequestBody<"OffsetFetch">["topics"]>;

/** Committed offsets. The group, not this class, decides whether a sender may commit. */
export class Offsets {
  readonly #firstTopics: Map<string, string[]>;

  constructor(
    private readonly spec: Pick<CoordinatorSpec, "groups" | "freshGroup">,
    private readonly store: Store,
    private readonly topics: Topics,
  ) {
    this.#firstTopics = new Map(spec.groups.map(({ groupId, topics }) => [groupId, topics]));
  }

  groupIds(): string[] {
    return [...new Set([...this.#firstTopics.keys(), ...this.store.groups.keys()])];
  }

  /** The topics that a group was set up to read, and any other in which it has offsets. */
  topicsOf(groupId: string): TopicLog[] {
    const committedTo = [...(this.store.groups.get(groupId)?.offsets ?? [])]
      .filter(([, partitions]) => partitions.some((each) => each && each.committedOffset >= 0))
      .map(([name]) => name);
    const names = new Set([...(this.#firstTopics.get(groupId) ?? []), ...committedTo]);
    return [...names].flatMap((name) => this.topics.named(name) ?? []);
  }

  /** Looks up a topic's committed offsets by partition; -1 stands for none. */
  committed(groupId: string, topic: string): (partition: number) => CommittedOffset {
    const stored = this.store.groups.get(groupId)?.offsets.get(topic);
    const seeded = this.#firstTopics.has(groupId) && !this.spec.freshGroup && !this.store.deletedGroups.has(groupId);
    const seededPartitions = (seeded && this.topics.named(topic)?.spec.partitions) || 0;
    return (partitionIndex) =>
      stored?.[partitionIndex] ?? { partitionIndex, committedOffset: partitionIndex < seededPartitions ? 0 : -1 };
  }

  /** Stores -1, which stands for no offset. That also hides the offset 0 with which a scenario's group starts. */
  delete(groupId: string, topic: string, indexes: number[]): void {
    const offsets = [
      { name: topic, partitions: indexes.map((partitionIndex) => ({ partitionIndex, committedOffset: -1 })) },
    ];
    this.store.write({ groupId, offsets });
  }

  namesKnownPartition({ topics }: RequestBody<"OffsetCommit">): boolean {
    return topics.some(({ name, partitions }) => {
      const log = this.topics.named(name);
      return partitions.some(({ partitionIndex }) => log?.has(partitionIndex));
    });
  }

  commit({ groupId, topics }: RequestBody<"OffsetCommit">, groupError: ErrorCode): ReplyBody<"OffsetCommit"> {
    const offsets: TopicOffsets[] = [];
    const reply = topics.map(({ name, partitions }) => {
      const log = this.topics.named(name);
      const accepted: CommittedOffset[] = [];
      const results = partitions.map((partition) => {
        const errorCode = partitionError(log, partition, groupError);
        if (errorCode === Code.NONE) accepted.push(partition);
        return { partitionIndex: partition.partitionIndex, errorCode };
      });
      if (accepted.length > 0) offsets.push({ name, partitions: accepted });
      return { name, partitions: results };
    });
    if (offsets.length > 0) this.store.write({ groupId, offsets });
    return { topics: reply };
  }

  fetch({ groupId, topics }: RequestBody<"OffsetFetch">): ReplyBody<"OffsetFetch"> {
    const asked =
      (topics && distinct(topics)) ??
      this.topicsOf(groupId).map(({ spec, partitionCount }) => ({
        name: spec.name,
        partitionIndexes: [...Array(partitionCount).keys()],
      }));
    return {
      errorCode: Code.NONE,
      topics: asked.map(({ name, partitionIndexes }) => {
        const partitions = partitionIndexes.map(this.committed(groupId, name));
        return { name, partitions: topics ? partitions : partitions.filter((each) => each.committedOffset >= 0) };
      }),
    };
  }
}

/** Answers a repeated partition only once, so that a small request cannot cause a huge reply. */
function distinct(topics: AskedOffsets): AskedOffsets {
  const byName = new Map<string, Set<number>>();
  for (const { name, partitionIndexes } of topics) {
    const asked = byName.get(name) ?? new Set();
    for (const index of partitionIndexes) asked.add(index);
    byName.set(name, asked);
  }
  return Array.from(byName, ([name, asked]) => ({ name, partitionIndexes: [...asked] }));
}

function partitionError(log: TopicLog | undefined, partition: CommittedOffset, groupError: ErrorCode): ErrorCode {
  if (!log?.has(partition.partitionIndex)) return Code.UNKNOWN_TOPIC_OR_PARTITION;
  if (groupError !== Code.NONE) return groupError;
  return (partition.committedMetadata?.length ?? 0) > MAX_METADATA_LENGTH ? Code.OFFSET_METADATA_TOO_LARGE : Code.NONE;
}
