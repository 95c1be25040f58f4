// Decides which replicas a rolling update starts and stops next, as Kubernetes' controllers do.
import { boundsFor } from "../../model/rolling-update.ts";
import type { RollingBounds } from "../../model/scenario.ts";

export interface ReplicaStatus {
  index: number;
  /** Whether it runs the template that is being rolled out. */
  isNew: boolean;
  isReady: boolean;
}

function countWhere(replicas: ReplicaStatus[], test: (replica: ReplicaStatus) => boolean): number {
  return replicas.filter(test).length;
}

/** A Deployment does not count replicas that are shutting down, so a new one can start as soon as an old one is told to stop. */
export function nextDeploymentMove(
  replicas: ReplicaStatus[],
  size: number,
  bounds: RollingBounds,
): { add: number; stop: number[] } {
  const { surge, unavailable } = boundsFor(bounds, size);
  const add = Math.min(size - countWhere(replicas, ({ isNew }) => isNew), size + surge - replicas.length);
  const starting = countWhere(replicas, ({ isNew, isReady }) => isNew && !isReady);
  const stoppable = replicas.length - starting - (size - unavailable);
  // Stopping a replica that is not ready costs nothing, so those go first.
  const old = replicas.filter(({ isNew }) => !isNew).sort((a, b) => Number(a.isReady) - Number(b.isReady));
  return { add: Math.max(0, add), stop: old.slice(0, Math.max(0, stoppable)).map(({ index }) => index) };
}

/** The replicas to replace now. A StatefulSet goes from the highest number down. */
export function nextStatefulSetMove(replicas: ReplicaStatus[], bounds: RollingBounds): number[] {
  const room = boundsFor(bounds, replicas.length).unavailable - countWhere(replicas, ({ isReady }) => !isReady);
  const old = replicas.filter(({ isNew }) => !isNew).map(({ index }) => index);
  return old.sort((a, b) => b - a).slice(0, Math.max(0, room));
}
