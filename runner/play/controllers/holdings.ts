import type { LabEvent } from "../../../model/events.ts";
import { countPartitions } from "../../../protocol/partitions.ts";

/**
 * Whether one process has any partition, as its own `assignment()` would say. A lab member reports that. For a user's
 * program it comes from the coordinator's events about the member ids that this process has had.
 */
export class Holdings {
  #reportedCount = 0;
  readonly #holdsByMemberId = new Map<string, boolean>();

  constructor(private readonly isProgram: boolean) {}

  get hasAny(): boolean {
    return this.#reportedCount > 0 || [...this.#holdsByMemberId.values()].includes(true);
  }

  /** Takes the events that name this process. Returns whether the event was about partitions that it holds. */
  apply(event: LabEvent): boolean {
    if (!this.isProgram) {
      if (event.type !== "assigned" && event.type !== "revoked" && event.type !== "lost") return false;
      this.#reportedCount += (event.type === "assigned" ? 1 : -1) * countPartitions(event.partitions);
      return true;
    }
    const holds = this.#holdsByMemberId;
    if (event.type === "member-added") holds.set(event.memberId, holds.get(event.memberId) ?? false);
    else if (event.type === "member-removed") holds.delete(event.memberId);
    else if (event.type === "rejoined-empty") holds.set(event.memberId, false);
    else if (event.type === "granted") {
      for (const { memberId, partitions, revoking = [] } of event.grants)
        if (holds.has(memberId)) holds.set(memberId, countPartitions([...partitions, ...revoking]) > 0);
    } else return false;
    return true;
  }
}
