// Sets to null the metrics that the gateway's view of a real broker does not give.
import type { Metrics } from "../../model/metrics.ts";
import { ofType } from "../observations/processes.ts";
import type { ObservedRun } from "../observations/run.ts";
import { seesMembership } from "../observations/sources.ts";

function allNull<Key extends string>(counts: Record<Key, unknown>): Record<Key, null> {
  return Object.fromEntries(Object.keys(counts).map((key) => [key, null])) as Record<Key, null>;
}

export function withinGatewayLimits(metrics: Metrics, { groups, window }: ObservedRun): Metrics {
  if (!groups.every(({ events }) => seesMembership(events))) {
    const { rebalances, unrecovered, pausedPartitionSeconds, partitionsMoved, idleMembers, unownedPartitions } =
      metrics;
    return {
      ...metrics,
      ...allNull({ rebalances, unrecovered, pausedPartitionSeconds, partitionsMoved, idleMembers, unownedPartitions }),
      causes: allNull(metrics.causes),
      evictions: allNull(metrics.evictions),
      errors: allNull(metrics.errors),
    };
  }
  // A removal without a known reason may have been any kind of eviction.
  const hasUnknownRemoval = groups.some(({ events, evictions }) =>
    ofType(events, "member-removed").some(
      (removal) =>
        removal.reason === "unknown" &&
        removal.atMs >= window.fromMs &&
        !evictions.some((each) => each.removal === removal),
    ),
  );
  return hasUnknownRemoval ? { ...metrics, evictions: allNull(metrics.evictions) } : metrics;
}
