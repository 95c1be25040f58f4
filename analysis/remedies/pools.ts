// Remedies that change a pool's liveness probe or autoscaler, and no setting of its consumer.
import type { Pool } from "../../model/scenario.ts";
import { duration } from "../wording.ts";
import { roundUp } from "./ladders.ts";

export interface PoolRemedy {
  pool: string;
  /** By their paths within the pool, with the values as a scenario writes them. Null removes a key. */
  poolChanges: Record<string, string | number | null>;
  /** A sentence on what gets worse. */
  caveat: string | null;
}

const PROBE_SECONDS = [10, 20, 30, 45, 60, 90, 120, 180, 300, 420, 600, 900, 1800, 3600, 7200];

/** A probe that needs polling, and that waits at least this long. Null if no probe should wait so long. */
export function probeOnPolling({ name, liveness }: Pool, leastMs: number): PoolRemedy | null {
  const isLongEnough = leastMs <= (liveness?.withinMs ?? 0);
  const seconds = roundUp(PROBE_SECONDS, leastMs / 1000);
  if (seconds === null && !isLongEnough) return null;
  return {
    pool: name,
    poolChanges: {
      ...(liveness?.needs !== "polling" && { "liveness.needs": "polling" }),
      ...(!isLongEnough && { "liveness.within": `${seconds}s` }),
    },
    caveat: isLongEnough ? null : `A replica that is really stuck then runs for ${duration((seconds ?? 0) * 1000)}.`,
  };
}

export function withoutProbe({ name }: Pool): PoolRemedy {
  return {
    pool: name,
    poolChanges: { liveness: null },
    caveat: "A replica that is really stuck is then not restarted.",
  };
}

export function autoscaleUpTo({ name }: Pool, max: number): PoolRemedy {
  return { pool: name, poolChanges: { "autoscale.max": max }, caveat: null };
}

/** Leaves out what is already so or higher. Null if nothing is left. */
export function autoscaleAtLeast(
  { name, count, autoscale }: Pool,
  min: number,
  lagPerReplica: number,
): PoolRemedy | null {
  const raisesMin = min > (autoscale?.min ?? 0);
  const raisesLag = lagPerReplica > (autoscale?.lagPerReplica ?? 0);
  const caveats = [
    raisesMin ? "The extra replicas also run while there is little to do." : "",
    raisesLag ? "A real backlog must grow larger before replicas are added, so messages wait longer." : "",
  ];
  if (!raisesMin && !raisesLag) return null;
  return {
    pool: name,
    poolChanges: {
      ...(raisesMin && { "autoscale.min": min }),
      ...(min > count && { count: min }),
      ...(raisesLag && { "autoscale.lagPerReplica": lagPerReplica }),
    },
    caveat: caveats.join(" ").trim(),
  };
}
