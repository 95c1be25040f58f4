import type { TopicOffsets } from "../protocol/messages.ts";

/** One atomic write. A null value deletes its key. */
export type StoreRecord =
  { groupId: string; offsets: TopicOffsets[] } | { groupId: string; entries: [key: string, value: unknown][] };

export type CommittedOffset = TopicOffsets["partitions"][number];

export interface StoredGroup {
  /** By topic, then by partition number. */
  offsets: Map<string, (CommittedOffset | undefined)[]>;
  /** The group's own records, which each kind of group lays out for itself. Values are never changed once written. */
  entries: Map<string, unknown>;
}

/** What Kafka keeps in `__consumer_offsets`: all that outlives the coordinator's process. */
export class Store {
  readonly groups = new Map<string, StoredGroup>();

  /** Called with each write before it returns, and so before any answer that depends on it. */
  persist: (record: StoreRecord) => void = () => {};

  write(record: StoreRecord): void {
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
      for (const [key, value] of record.entries) {
        if (value === null) group.entries.delete(key);
        else group.entries.set(key, value);
      }
    }
    this.persist(record);
  }

  /** The fewest records that rebuild this state. */
  snapshot(): StoreRecord[] {
    return [...this.groups].flatMap(([groupId, { offsets, entries }]) => [
      { groupId, entries: [...entries] },
      {
        groupId,
        offsets: Array.from(offsets, ([name, list]) => ({
          name,
          partitions: list.filter((each) => each !== undefined),
        })),
      },
    ]);
  }
}
