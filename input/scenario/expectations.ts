import { METRIC_PATHS, parseMetricPath, TOPIC_METRIC_PATHS } from "../../model/metrics.ts";
import type { Expectation } from "../../model/scenario.ts";
import { entriesOf, refuse, type Tree } from "../tree.ts";
import { unknownName } from "../wording.ts";
import { read } from "./read.ts";
import { boundsSchema, figure } from "./schema.ts";

/** The names that a metric's path may hold. Each function is called only when a path needs it. */
export type MetricNames = Record<"groups" | "topics", () => Set<string>>;

/** Why this is not the path of a metric, or null if it is one. */
export function metricPathProblem(path: string, names: MetricNames): string | null {
  const parsed = parseMetricPath(path);
  if (parsed) {
    if (!parsed.scope) return null;
    const { section, name } = parsed.scope;
    const known = names[section]();
    return known.has(name) ? null : unknownName(section === "groups" ? "group" : "topic", name, known);
  }
  const [section] = path.split(".");
  if (section !== "groups" && section !== "topics") return unknownName("metric", path, METRIC_PATHS);
  const all = [...names[section]()];
  const name = all.find((known) => path.startsWith(`${section}.${known}.`)) ?? all[0];
  const paths = (section === "groups" ? METRIC_PATHS : TOPIC_METRIC_PATHS).map((each) => `${section}.${name}.${each}`);
  return unknownName("metric", path, paths);
}

export function readExpectations(section: Tree, deadline: number | undefined, names: MetricNames): Expectation[] {
  return [...entriesOf(section)].flatMap(([path, written]): Expectation[] => {
    // A variant that renames a group removes the old group's paths, so a removed path's group may be gone.
    if (written.value === null && parseMetricPath(path)) return [];
    const problem = metricPathProblem(path, names);
    if (problem) refuse(written, problem);
    if (path.endsWith("records.late") && deadline === undefined)
      refuse(written, `${path} needs a deadline at the top of the scenario, such as "deadline: 10s"`);
    if (!(written.value instanceof Map)) return [{ path, equals: read(figure, written, path) }];
    const { atLeast, atMost } = read(boundsSchema, written, path);
    if (atLeast === undefined && atMost === undefined) refuse(written, `${path} needs a value, atLeast or atMost`);
    if (atLeast !== undefined && atMost !== undefined && atLeast > atMost) {
      refuse(written, `${path} can never be at least ${atLeast} and at most ${atMost}`);
    }
    return [{ path, ...(atLeast !== undefined && { atLeast }), ...(atMost !== undefined && { atMost }) }];
  });
}
