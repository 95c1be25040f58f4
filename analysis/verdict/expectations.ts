import { type Metrics, parseMetricPath } from "../../model/metrics.ts";
import type { Expectation } from "../../model/scenario.ts";
import type { RunMetrics } from "../metrics/metrics.ts";
import { metricAt } from "../metrics/paths.ts";

export interface CheckedExpectation extends Expectation {
  actual: number | null;
  met: boolean;
  /** Such as `detectionMs.max is 7000, expected at most 6100`. */
  message: string;
}

/** Why the true figure may be higher than the measured one, if it may. */
function whyMayBeHigher({ unrecovered, lag }: Metrics, path: string): string | null {
  if (path.startsWith("recovery") && !path.endsWith(".count") && unrecovered)
    return `with ${unrecovered} outages still open`;
  return path === "lag.max" && lag.max !== null && lag.final === null ? "up to the coordinator's last sample" : null;
}

export function checkExpectation(expectation: Expectation, metrics: RunMetrics): CheckedExpectation {
  const { path, equals, atLeast, atMost } = expectation;
  const actual = metricAt(metrics, path);
  const { scope, metric = path } = parseMetricPath(path) ?? {};
  const own = scope?.section === "groups" ? metrics.groups[scope.name] : metrics;
  const open = own && (atMost ?? equals) !== undefined ? whyMayBeHigher(own, metric) : null;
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
