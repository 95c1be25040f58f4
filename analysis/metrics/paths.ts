// Reads a metric by its dotted path, such as `recoveryMs.max` or `groups.billing.lag.final`.
import { METRIC_PATHS, type Metrics } from "../../model/metrics.ts";
import type { RunMetrics } from "./metrics.ts";

/** Finds the run's or the group's metrics that a path refers to, and the rest of the path. A group id may hold dots. */
export function locate(metrics: RunMetrics, path: string): { scope: Metrics | undefined; inner: string } {
  if (!path.startsWith("groups.")) return { scope: metrics, inner: path };
  for (const [id, scope] of Object.entries(metrics.groups)) {
    const inner = path.slice(`groups.${id}.`.length);
    if (path.startsWith(`groups.${id}.`) && METRIC_PATHS.includes(inner)) return { scope, inner };
  }
  return { scope: undefined, inner: path };
}

export function metricAt(metrics: RunMetrics, path: string): number | null {
  const { scope, inner } = locate(metrics, path);
  const value = inner
    .split(".")
    .reduce<unknown>((at, key) => (at as Record<string, unknown> | undefined)?.[key], scope);
  return typeof value === "number" ? value : null;
}
