import type { BatchProduced, TopicChange } from "../model/control.ts";
import type { TopicSpec } from "../model/scenario.ts";
import type { TopicOffsets } from "../protocol/messages.ts";

/** One atomic write. A null value deletes its key. */
export type StoreRecord =
  | { groupId: string; offsets: TopicOffsets[] }
  | { groupId: string; entries: [key: string, value: unknown][] }
  | { deletedGroup: string }
  | { data: DataWrite[] };

export type DataWrite = [key: string, value: DataEntry | null];

/** The topics are rebuilt by applying these again, in order. A change holds the time at which it took effect. */
export type TopicOperation =
  | { kind: "topic-created"; spec: TopicSpec; configs: [name: string, value: string][] }
  | { kind: "topic-changed"; change: TopicChange; by: "step" | "client" }
  | { kind: "topic-deleted"; topic: string };

/** Generated records need no storing. An entry with a `topicId` is deleted along with that topic. */
export type DataEntry =
  | TopicOperation
  | { kind: "log-end"; topicId: string; partition: number; end: LogEnd }
  | { kind: "producer"; topicId: string; recent: RecentBatch[] }
  | { kind: "batch-report"; report: Omit<BatchProduced, "type" | "ids"> };

/** Where a partition's log ends after so many batches. */
export interface LogEnd {
  batches: number;
  offset: number;
  /** In bytes. */
  position: number;
  /** Over all these batches. */
  maxTimestamp: number;
}

/** One of an idempotent producer's latest batches in a partition. */
export interface RecentBatch {
  producerEpoch: number;
  baseSequence: number;
  count: number;
  baseOffset: number;
}

/** The files that hold produced batches. */
export interface LogFiles {
  /** Whatever the file held from `position` on is discarded. */
  write(name: string, position: number, bytes: Buffer): void;
  read(name: string, position: number, length: number): Buffer;
  remove(name: string): void;
}

export type CommittedOffset = TopicOffsets["partitions"][number];

interface StoredGroup {
  /** By topic, then by partition number. */
  offsets: Map<string, (CommittedOffset | undefined)[]>;
  /** The group's own records, which each kind of group lays out for itself. Values are never changed once written. */
  entries: Map<string, unknown>;
}

function apply<Value>(map: Map<string, Value>, entries: [string, Value | null][]): void {
  for (const [key, value] of entries) {
    if (value === null) map.delete(key);
    else map.set(key, value);
  }
}

/** The state that survives a restart: what Kafka keeps in `__consumer_offsets` and in its topics' logs. */
export class Store {
  readonly groups = new Map<string, StoredGroup>();
  /** The groups that were ever deleted, even if they exist again. */
  readonly deletedGroups = new Set<string>();
  /** In the order of writing. */
  readonly data = new Map<string, DataEntry>();

  /** Called with each write before it returns, and so before any answer that depends on it. */
  persist: (record: StoreRecord) => void = () => {};

  /** A virtual run has no `logFiles`, because only real clients produce. */
  constructor(private readonly logFiles?: LogFiles) {}

  get files(): LogFiles {
    if (!this.logFiles) throw new Error("This store has no place for produced batches.");
    return this.logFiles;
  }

  write(record: StoreRecord): void {
    if ("data" in record) {
      apply(this.data, record.data);
    } else if ("deletedGroup" in record) {
      this.groups.delete(record.deletedGroup);
      this.deletedGroups.add(record.deletedGroup);
    } else {
      this.#writeGroup(record);
    }
    this.persist(record);
  }

  #writeGroup(record: Extract<StoreRecord, { groupId: string }>): void {
    let group = this.groups.get(record.groupId);
    if (!group) {
      group = { offsets: new Map(), entries: new Map() };
      this.groups.set(record.groupId, group);
    }
    if ("offsets" in record) {
      for (const { name, partitions } of record.offsets) {
        let committed = group.offsets.get(name);
        if (!committed) {
          committed = [];
          group.offsets.set(name, committed);
        }
        for (const partition of partitions) committed[partition.partitionIndex] = partition;
      }
    } else {
      apply(group.entries, record.entries);
    }
  }

  /** The fewest records that rebuild this state. */
  snapshot(): StoreRecord[] {
    const groups = [...this.groups].flatMap(([groupId, { offsets, entries }]) => [
      { groupId, entries: [...entries] },
      {
        groupId,
        offsets: Array.from(offsets, ([name, list]) => ({
          name,
          partitions: list.filter((each) => each !== undefined),
        })),
      },
    ]);
    const deletions = Array.from(this.deletedGroups, (deletedGroup) => ({ deletedGroup }));
    return [...deletions, ...groups, ...Array.from(this.data, (entry) => ({ data: [entry] }))];
  }
}
