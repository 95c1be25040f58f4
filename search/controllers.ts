// Random liveness probes and autoscalers for the seeded search.
import type { ObservedRun } from "../analysis/observations/run.ts";
import { seededRandom } from "../ports/random.ts";
import { RandomChoices } from "./random-choices.ts";

/** Time for a grace period, a session and a rebalance after a controller's step, and for the group to stay Stable. */
const AFTERMATH_MS = 45_000;

/** The keys to add to a pool of this size. They have their own random numbers, so the rest of a seed's file stays the same. */
export function randomControllers(seed: number, pool: string, count: number): Record<string, unknown> {
  const random = new RandomChoices(seededRandom(seed, "search", "controllers", pool));
  const liveness = {
    needs: random.pick("polling", "polling", "assignment"),
    within: random.duration(2_000, 14_000),
    grace: random.duration(0, 6_000),
  };
  const autoscale = {
    min: random.int(1, count),
    max: count + random.int(0, 3),
    lagPerReplica: random.int(3, 30),
    every: random.duration(1_000, 8_000),
    stabilize: random.pick("0s", "10s", "5m"),
    grace: random.duration(0, 6_000),
  };
  return { ...(random.chance(0.15) && { liveness }), ...(random.chance(0.15) && { autoscale }) };
}

/**
 * An autoscaler, and a probe that needs an assignment, can keep acting without any fault, so their groups need not
 * settle. A probe that needs polling has no such reason.
 */
export function isStillControlled({ start: { scenario } }: ObservedRun): boolean {
  return scenario.timeline.some(({ by, atMs, ...action }) => {
    const backoffMs = "downMs" in action ? action.downMs : 0;
    const mayGoOn = by?.controller === "autoscaler" || by?.needs === "assignment";
    return mayGoOn && atMs + backoffMs > scenario.durationMs - AFTERMATH_MS;
  });
}
