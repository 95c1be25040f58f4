import type { LabEvent } from "../../model/events.ts";
import type { Scenario } from "../../model/scenario.ts";
import { CurrentGroup } from "./current-group.ts";
import { Grants } from "./grants.ts";

/** A standing lab runs for as long as its user likes, and its clients may use a new group id for every test. */
export const MAX_EMPTY_GROUPS = 1_000;

/** The present state of every group of a run in progress. */
export class CurrentRun {
  scenario: Scenario | null = null;
  readonly groups = new Map<string, CurrentGroup>();
  /** The one that has been empty for longest comes first. */
  readonly #emptyGroupIds = new Set<string>();

  apply(event: LabEvent): void {
    if (event.type === "run-started") {
      this.scenario = event.scenario;
    } else if (event.type === "process-signalled" || event.type === "process-exited") {
      for (const group of this.groups.values()) group.apply(event);
    } else if ("group" in event) {
      const group = this.groups.get(event.group) ?? new CurrentGroup();
      this.groups.set(event.group, group);
      group.apply(event);
      if (this.scenario?.standing) this.#forgetDeparted(event.group, group, event);
    }
  }

  #forgetDeparted(groupId: string, group: CurrentGroup, { type }: LabEvent): void {
    if (type === "member-removed" || type === "group-loaded" || type === "group-state") {
      for (const { name, running } of group.members.values()) if (!running) group.members.delete(name);
    }
    if (group.state !== "Empty" || group.grants.memberIds.size > 0) {
      this.#emptyGroupIds.delete(groupId);
      return;
    }
    if (type === "group-state") group.grants = new Grants();
    this.#emptyGroupIds.add(groupId);
    for (const oldest of this.#emptyGroupIds) {
      if (this.#emptyGroupIds.size <= MAX_EMPTY_GROUPS) break;
      this.#emptyGroupIds.delete(oldest);
      this.groups.delete(oldest);
    }
  }
}
