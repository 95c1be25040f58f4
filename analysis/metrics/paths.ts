// Reads a metric by its dotted path, such as `recoveryMs.max` or `groups.billing.lag.final`.
import { METRIC_PATHS, type Metrics, TOPIC_METRIC_PATHS, type TopicMetrics } from "../../model/metrics.ts";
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

function locateTopic({ topics }: RunMetrics, path: string): { scope: TopicMetrics | undefined; inner: string } {
  const inner = TOPIC_METRIC_PATHS.find((known) => path.endsWith(`.${known}`)) ?? path;
  return { scope: topics[path.slice("topics.".length, -inner.length - 1)], inner };
}

export function metricAt(metrics: RunMetrics, path: string): number | null {
  const { scope, inner } = path.startsWith("topics.") ? locateTopic(metrics, path) : locate(metrics, path);
  const value = inner
    .split(".")
    .reduce<unknown>((at, key) => (at as Record<string, unknown> | undefined)?.[key], scope);
  return typeof value === "number" ? value : null;
}
