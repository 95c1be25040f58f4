import type { Scenario } from "../../model/scenario.ts";

/** The group ids that rollouts give to one application. An id in which some pool stays belongs to another. */
export function sharedIdsOf({ pools, timeline }: Scenario): string[][] {
  const idsByPool = pools.map((pool) => {
    const rollouts = timeline.flatMap((step) => (step.do === "rollout" && step.pool === pool.name ? [step] : []));
    return [...new Set([pool, ...rollouts].map(({ config }) => config["group.id"]))];
  });
  const occupied = new Set(idsByPool.filter((ids) => ids.length === 1).flat());
  let shared: string[][] = [];
  for (const all of idsByPool) {
    const ids = all.filter((id) => !occupied.has(id) && !id.includes("$member"));
    if (ids.length < 2) continue;
    const related = shared.filter((others) => others.some((id) => ids.includes(id)));
    shared = [...shared.filter((others) => !related.includes(others)), [...new Set([...related.flat(), ...ids])]];
  }
  return shared;
}

/** The first group id of the application that uses this one. */
export function applicationOf(sharedIds: string[][], group: string): string {
  return sharedIds.find((ids) => ids.includes(group))?.[0] ?? group;
}
