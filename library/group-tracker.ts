import { Grants } from "../analysis/observations/grants.ts";
import { plural } from "../analysis/wording.ts";
import type { GroupState, LabEvent } from "../model/events.ts";
import type { StableGroup } from "./types.ts";

/** How the groups that have members stand now. */
export class GroupTracker {
  readonly #groups = new Map<string, { state: GroupState; generation: number; grants: Grants }>();

  see(event: LabEvent): void {
    if (!("group" in event)) return;
    if ((event.type === "member-added" || event.type === "group-loaded") && !this.#groups.has(event.group))
      this.#groups.set(event.group, { state: "Empty", generation: 0, grants: new Grants() });
    const group = this.#groups.get(event.group);
    if (!group) return;
    group.grants.see(event);
    if (event.type === "generation-reached" || event.type === "group-loaded") group.generation = event.generation;
    if (event.type !== "group-state") return;
    group.state = event.state;
    if (event.state === "Empty" && group.grants.members.size === 0) this.#groups.delete(event.group);
  }

  /** Null unless it is stable, with that many members if a number is given. */
  stable(groupId: string, members: number | undefined): StableGroup | null {
    const group = this.#groups.get(groupId);
    if (group?.state !== "Stable") return null;
    const { size } = group.grants.members;
    const grants = [...group.grants.byMemberId.values()];
    if (size === 0 || grants.length !== size || size !== (members ?? size)) return null;
    // Between the two rounds of a cooperative rebalance the group is Stable, and the partitions that move have no owner.
    const topics = new Set(grants.flatMap(({ partitions }) => partitions.map(({ topic }) => topic)));
    if (group.grants.byPartition.values().some(({ topic, memberId }) => memberId === null && topics.has(topic)))
      return null;

    const held = new Map<string, Map<string, number[]>>();
    for (const { member, partitions: set } of grants) {
      const own = held.get(member) ?? new Map<string, number[]>();
      held.set(member, own);
      for (const { topic, partitions } of set)
        own.set(
          topic,
          [...(own.get(topic) ?? []), ...partitions].sort((a, b) => a - b),
        );
    }
    const assignment = Object.fromEntries(Array.from(held, ([member, own]) => [member, Object.fromEntries(own)]));
    return { generation: group.generation, assignment };
  }

  describe(groupId: string): string {
    const group = this.#groups.get(groupId);
    return group ? `is ${group.state} with ${plural(group.grants.members.size, "member")}` : "has no members";
  }
}
