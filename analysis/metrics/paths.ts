// Reads a metric by its dotted path, such as `recoveryMs.max` or `groups.billing.lag.final`.
import { parseMetricPath } from "../../model/metrics.ts";
import type { RunMetrics } from "./metrics.ts";

export function metricAt(metrics: RunMetrics, path: string): number | null {
  const parsed = parseMetricPath(path);
  if (!parsed) return null;
  const { scope, metric } = parsed;
  const keys = [...(scope ? [scope.section, scope.name] : []), ...metric.split(".")];
  const value = keys.reduce<unknown>((at, key) => (at as Record<string, unknown> | undefined)?.[key], metrics);
  return typeof value === "number" ? value : null;
}
