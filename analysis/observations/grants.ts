import type { Grant, LabEvent } from "../../model/events.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";

export interface PartitionGrant {
  topic: string;
  partition: number;
  /** The member id that it is granted to now, if any. */
  memberId: string | null;
  /** The name of the member that it was last granted to. It stays after the grant has ended. */
  lastMember: string | null;
}

/** The coordinator's view of one group: which member ids are in it, and which partitions each may hold. */
export class Grants {
  readonly memberIds = new Set<string>();
  readonly byMemberId = new Map<string, Grant>();
  readonly byPartition = new PartitionTable<PartitionGrant>();
  grantedCount = 0;

  /** `beforeGrant` is called for each partition of a grant, before the partition's entry changes. */
  apply(event: LabEvent, beforeGrant?: (entry: PartitionGrant, to: Grant, atMs: number) => void): void {
    if (event.type === "member-added") {
      this.memberIds.add(event.memberId);
    } else if (event.type === "member-removed") {
      this.memberIds.delete(event.memberId);
      this.#release(event.memberId);
    } else if (event.type === "group-loaded") {
      for (const memberId of this.memberIds) this.#release(memberId);
      this.memberIds.clear();
      for (const { memberId } of event.members) this.memberIds.add(memberId);
    } else if (event.type === "granted") {
      for (const { memberId } of event.grants) this.#release(memberId);
      for (const grant of event.grants) {
        this.byMemberId.set(grant.memberId, grant);
        for (const entry of this.#entriesOf(grant)) {
          beforeGrant?.(entry, grant, event.atMs);
          if (entry.memberId === null) this.grantedCount++;
          entry.memberId = grant.memberId;
          entry.lastMember = grant.member;
        }
      }
    }
  }

  #entriesOf({ partitions, revoking = [] }: Grant): PartitionGrant[] {
    return this.byPartition.select([...partitions, ...revoking], (topic, partition) => ({
      topic,
      partition,
      memberId: null,
      lastMember: null,
    }));
  }

  #release(memberId: string): void {
    const grant = this.byMemberId.get(memberId);
    this.byMemberId.delete(memberId);
    for (const entry of grant ? this.#entriesOf(grant) : []) {
      if (entry.memberId !== memberId) continue;
      entry.memberId = null;
      this.grantedCount--;
    }
  }
}
