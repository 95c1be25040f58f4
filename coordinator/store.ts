import type { TopicSpec } from "../model/scenario.ts";
import type { TopicOffsets } from "../protocol/messages.ts";
import type { StoredBatch } from "./produced-log.ts";

/** One atomic write. A null value deletes its key. */
export type StoreRecord =
  | { groupId: string; offsets: TopicOffsets[] }
  | { groupId: string; entries: [key: string, value: unknown][] }
  | { data: [key: string, value: DataEntry | null][] };

/** What the logs are rebuilt from. Generated records themselves need no storing. */
export type DataEntry =
  | { kind: "topic"; spec: TopicSpec }
  /** When one of the timeline's changes of a topic took effect. */
  | { kind: "change"; atMs: number }
  | { kind: "batch"; topic: string; partition: number; batch: StoredBatch }
  /** Retention has deleted the records before this offset. */
  | { kind: "start"; topic: string; partition: number; offset: number };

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
  /** In the order of writing. */
  readonly data = new Map<string, DataEntry>();

  /** Called with each write before it returns, and so before any answer that depends on it. */
  persist: (record: StoreRecord) => void = () => {};

  write(record: StoreRecord): void {
    if ("data" in record) apply(this.data, record.data);
    else this.#writeGroup(record);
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
    return [...groups, ...Array.from(this.data, (entry) => ({ data: [entry] }))];
  }
}
