// The bounds of a rolling update, rounded as Kubernetes rounds them.
import type { Pool, ReplicaLimit, RollingBounds } from "./scenario.ts";

function replicasOf({ amount, isPercent }: ReplicaLimit, size: number, round: (value: number) => number): number {
  return isPercent ? round((amount * size) / 100) : amount;
}

/** The surge is rounded up and the unavailable replicas down. If that leaves no room, one may be unavailable. */
export function boundsFor({ maxSurge, maxUnavailable }: RollingBounds, size: number) {
  const surge = replicasOf(maxSurge, size, Math.ceil);
  const unavailable = Math.min(size, replicasOf(maxUnavailable, size, Math.floor));
  return { surge, unavailable: surge === 0 ? Math.max(1, unavailable) : unavailable };
}

/** A Deployment's defaults for fresh names, and a StatefulSet's for stable ones. */
export const DEFAULT_BOUNDS: Record<Pool["names"], RollingBounds> = {
  fresh: { maxSurge: { amount: 25, isPercent: true }, maxUnavailable: { amount: 25, isPercent: true } },
  stable: { maxSurge: { amount: 0, isPercent: false }, maxUnavailable: { amount: 1, isPercent: false } },
};

/** How many times the update has to wait for new replicas to start. */
export function wavesOf(bounds: RollingBounds, size: number): number {
  const { surge, unavailable } = boundsFor(bounds, size);
  return Math.ceil(size / Math.max(1, surge + unavailable));
}
