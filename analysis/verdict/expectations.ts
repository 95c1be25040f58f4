import { METRIC_PATHS, type Metrics } from "../../model/metrics.ts";
import type { Expectation } from "../../model/scenario.ts";

export type RunMetrics = Metrics & { groups: Record<string, Metrics> };

export interface Outcome extends Expectation {
  actual: number | null;
  met: boolean;
  /** Such as `detectionMs.max is 7000, expected at most 6100`. */
  message: string;
}

/** The metrics that a path is about, and the path within them. */
function locate(metrics: RunMetrics, path: string): { scope: Metrics | undefined; inner: string } {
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

/** Why the true figure may be higher than the measured one, if it may. */
function whyOpenEnded({ unrecovered, lag }: Metrics, path: string): string | null {
  if (path.startsWith("recovery") && !path.endsWith(".count") && unrecovered > 0)
    return `with ${unrecovered} outages still open`;
  return path === "lag.max" && lag.max !== null && lag.final === null ? "up to the coordinator's last sample" : null;
}

export function judge(expectation: Expectation, metrics: RunMetrics): Outcome {
  const { path, equals, atLeast, atMost } = expectation;
  const actual = metricAt(metrics, path);
  const { scope, inner } = locate(metrics, path);
  const open = scope && (atMost ?? equals) !== undefined ? whyOpenEnded(scope, inner) : null;
  const met =
    actual !== null &&
    open === null &&
    actual === (equals ?? actual) &&
    actual >= (atLeast ?? actual) &&
    actual <= (atMost ?? actual);
  const wanted = [
    equals,
    atLeast === undefined ? undefined : `at least ${atLeast}`,
    atMost === undefined ? undefined : `at most ${atMost}`,
  ];
  const found = `${actual ?? "unknown"}${open ? ` ${open}` : ""}`;
  return {
    ...expectation,
    actual,
    met,
    message: `${path} is ${found}, expected ${wanted.filter((each) => each !== undefined).join(" and ")}`,
  };
}
