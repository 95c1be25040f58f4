import type { CurrentGroup } from "../analysis/observations/current-group.ts";
import { plural } from "../analysis/wording.ts";
import type { StableGroup } from "./types.ts";

/** Null unless the group is Stable with every partition granted, and has `memberCount` members if that is given. */
export function asStable(group: CurrentGroup | undefined, memberCount: number | undefined): StableGroup | null {
  if (group?.state !== "Stable") return null;
  const { size } = group.grants.memberIds;
  const grants = [...group.grants.byMemberId.values()];
  if (size === 0 || grants.length !== size || size !== (memberCount ?? size)) return null;
  // Between the two rounds of a cooperative rebalance the group is Stable, and the partitions that move have no owner.
  const topics = new Set(grants.flatMap(({ partitions }) => partitions.map(({ topic }) => topic)));
  if (group.grants.byPartition.values().some(({ topic, memberId }) => memberId === null && topics.has(topic)))
    return null;

  const held = new Map<string, Map<string, number[]>>();
  for (const grant of grants) {
    const byTopic = held.get(grant.member) ?? new Map<string, number[]>();
    held.set(grant.member, byTopic);
    for (const { topic, partitions } of grant.partitions) {
      const all = [...(byTopic.get(topic) ?? []), ...partitions].sort((a, b) => a - b);
      byTopic.set(topic, all);
    }
  }
  const assignment = Object.fromEntries(Array.from(held, ([member, byTopic]) => [member, Object.fromEntries(byTopic)]));
  return { generation: group.generation, assignment };
}

/** Completes a sentence that begins with the group's name. */
export function describeState(group: CurrentGroup | undefined): string {
  const memberCount = group?.grants.memberIds.size ?? 0;
  if (!group || (group.state === "Empty" && memberCount === 0)) return "has no members";
  return `is ${group.state} with ${plural(memberCount, "member")}`;
}
