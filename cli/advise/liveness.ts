// Joins a manifest's liveness probe with what the user says that it checks.
import { duration } from "../../analysis/wording.ts";
import type { ProbeTimings } from "../../input/config-file/manifests/manifest.ts";
import { quote } from "../../input/wording.ts";
import type { LivenessSpec } from "../../model/controllers.ts";
import { BadInput } from "../../util/failures.ts";
import { durationOf } from "./flags.ts";

/** The shortest `within` that a scenario may have. */
const LEAST_MS = 1_000;

export function readLiveness(
  typed: string | undefined,
  probe: ProbeTimings | undefined,
  graceMs: number,
): { liveness?: LivenessSpec; warning?: string } {
  if (typed === undefined) {
    if (!probe) return {};
    const timings = `every ${duration(probe.periodMs)}, failureThreshold ${probe.failureThreshold}`;
    return {
      warning: `${probe.where}: the liveness probe (${timings}) was not played, since the file does not say what it checks. If it depends on the consumer, give --liveness polling or --liveness assignment, with the check's own limit as in polling=60s`,
    };
  }
  const [, needs, limit] = /^\s*(polling|assignment)\s*(?:=(.*))?$/.exec(typed) ?? [];
  if (needs !== "polling" && needs !== "assignment")
    throw new BadInput(`--liveness is ${quote(typed)}, but must be polling or assignment, or look like polling=60s.`);
  if (!probe && limit === undefined)
    throw new BadInput(`--liveness needs a time, as in ${needs}=60s, since the file has no livenessProbe.`);
  // At worst, the first probe fails at the very moment at which the check's own limit has passed.
  const probeMs = probe ? (probe.failureThreshold - 1) * probe.periodMs : 0;
  const limitMs = limit === undefined ? 0 : durationOf("--liveness", limit, LEAST_MS);
  return {
    liveness: { needs, withinMs: Math.max(LEAST_MS, limitMs + probeMs), graceMs: probe?.gracePeriodMs ?? graceMs },
  };
}
