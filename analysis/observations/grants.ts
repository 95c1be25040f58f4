import type { Grant, LabEvent } from "../../model/events.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";

export interface PartitionGrant {
  topic: string;
  partition: number;
  /** Whose it is in the coordinator's view. */
  memberId: string | null;
  /** The name that held it last. */
  holder: string | null;
}

/** The coordinator's view of one group as its events go by: who is in it, and what each may hold. */
export class Grants {
  readonly members = new Set<string>();
  readonly byMemberId = new Map<string, Grant>();
  readonly byPartition = new PartitionTable<PartitionGrant>();
  grantedCount = 0;

  /** `granted` hears of each partition before it changes hands. A tenure that is still taken is a double grant. */
  see(event: LabEvent, granted: (partitionGrant: PartitionGrant, to: Grant) => void = () => {}): void {
    if (event.type === "member-added") {
      this.members.add(event.memberId);
    } else if (event.type === "member-removed") {
      this.members.delete(event.memberId);
      this.#release(event.memberId);
    } else if (event.type === "group-loaded") {
      for (const memberId of this.members) this.#release(memberId);
      this.members.clear();
      for (const { memberId } of event.members) this.members.add(memberId);
    } else if (event.type === "granted") {
      for (const { memberId } of event.grants) this.#release(memberId);
      for (const grant of event.grants) {
        this.byMemberId.set(grant.memberId, grant);
        for (const partitionGrant of this.#partitionGrantsOf(grant)) {
          granted(partitionGrant, grant);
          if (partitionGrant.memberId === null) this.grantedCount++;
          partitionGrant.memberId = grant.memberId;
          partitionGrant.holder = grant.member;
        }
      }
    }
  }

  #partitionGrantsOf({ partitions, revoking = [] }: Grant): PartitionGrant[] {
    return this.byPartition.select([...partitions, ...revoking], (topic, partition) => ({
      topic,
      partition,
      memberId: null,
      holder: null,
    }));
  }

  #release(memberId: string): void {
    const grant = this.byMemberId.get(memberId);
    this.byMemberId.delete(memberId);
    for (const partitionGrant of grant ? this.#partitionGrantsOf(grant) : []) {
      if (partitionGrant.memberId !== memberId) continue;
      partitionGrant.memberId = null;
      this.grantedCount--;
    }
  }
}
