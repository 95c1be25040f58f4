// The metrics of probes and autoscalers.
import type { Metrics } from "../../model/metrics.ts";
import { groupsOf } from "../../model/scenario.ts";
import { sum } from "../../util/collections.ts";
import { ofType } from "../observations/processes.ts";
import type { ObservedRun } from "../observations/run.ts";

export function livenessKillsOf({ start, groups, processes, window }: ObservedRun): number {
  return start.scenario.timeline.filter(({ by, atMs }) => {
    const proc = by?.controller === "liveness" && atMs >= window.fromMs && processes.at(by.member, atMs);
    return proc && groups.some(({ group }) => group === proc.group);
  }).length;
}

/** The sizes that the groups' pools were set to. A crash or a rollout's surge does not change them. */
export function replicasOf({ start: { scenario }, events, groups, window }: ObservedRun): Metrics["replicas"] {
  const started = new Set(groups.flatMap(({ processes }) => processes.map(({ pool }) => pool)));
  const groupIds = new Set(groups.map(({ group }) => group));
  const pools = scenario.pools.filter(
    (pool) =>
      started.has(pool.name) || groupsOf({ ...scenario, pools: [pool] }).some(({ groupId }) => groupIds.has(groupId)),
  );
  if (pools.length === 0) return { min: null, max: null, final: null };
  const sizes = new Map(pools.map(({ name, count }) => [name, count]));
  let final = sum([...sizes.values()]);
  let [min, max] = [final, final];
  for (const { step, atMs } of ofType(events, "step-fired")) {
    const action = scenario.timeline[step];
    if (action?.do !== "scale" || !sizes.has(action.pool)) continue;
    final += action.to - (sizes.get(action.pool) ?? 0);
    sizes.set(action.pool, action.to);
    [min, max] = atMs < window.fromMs ? [final, final] : [Math.min(min, final), Math.max(max, final)];
  }
  return { min, max, final };
}
