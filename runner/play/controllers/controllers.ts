import type { Scenario } from "../../../model/scenario.ts";
import { Autoscaler } from "./autoscaler.ts";
import type { Controller, ControllerContext } from "./controller.ts";
import { LivenessProbe } from "./liveness-probe.ts";

/** The controllers that one pool asks for. */
export function controllersOf(context: ControllerContext, scenario: Scenario): Controller[] {
  const { liveness, autoscale } = context.deployment.pool;
  return [
    ...(liveness ? [new LivenessProbe(liveness, context)] : []),
    ...(autoscale ? [new Autoscaler(autoscale, context, scenario)] : []),
  ];
}

/**
 * An autoscaler acts on the run's samples of the lag. This shortens the time between samples until it divides the
 * shortest `every`, so that the autoscaler's timing does not depend on the length of the run.
 */
export function sampleIntervalFor({ pools }: Scenario, longestMs: number): number {
  const everyMs = Math.min(...pools.map(({ autoscale }) => autoscale?.everyMs ?? Infinity));
  if (everyMs === Infinity) return longestMs;
  const mostMs = Math.min(longestMs, Math.floor(everyMs));
  // The interval stays a whole number, whose multiples are exact.
  for (let intervalMs = mostMs; intervalMs > mostMs / 2; intervalMs--)
    if (everyMs % intervalMs === 0) return intervalMs;
  return mostMs;
}
