import { METRIC_PATHS, TOPIC_METRIC_PATHS } from "../../model/metrics.ts";
import type { Expectation, TopicSpec } from "../../model/scenario.ts";
import { entriesOf, refuse, type Tree } from "../tree.ts";
import { didYouMean, quote, unknownName } from "../wording.ts";
import { read } from "./read.ts";
import { boundsSchema, figure } from "./schema.ts";

/** `groupIds` is called only when a path names a group. */
export function readExpectations(
  section: Tree,
  { topics, deadline }: { topics: TopicSpec[]; deadline: number | undefined },
  groupIds: () => Set<string>,
): Expectation[] {
  const topicNames = new Set(topics.map(({ name }) => name));
  return [...entriesOf(section)].flatMap(([path, written]): Expectation[] => {
    const topic = path.startsWith("topics.") ? nameIn("topics", path, written, () => topicNames) : null;
    const group = topic === null ? groupOf(path, written, groupIds) : null;
    // A variant that renames a group removes the old group's paths, so a removed path's group may be gone.
    if (written.value === null) return [];
    if (group !== null && !groupIds().has(group)) refuse(written, unknownName("group", group, groupIds()));
    if (topic !== null && !topicNames.has(topic)) refuse(written, unknownName("topic", topic, topicNames));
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

/** The group that a path names, or null for a total. A path that ends in no metric is refused. */
function groupOf(path: string, written: Tree, groupIds: () => Set<string>): string | null {
  if (METRIC_PATHS.includes(path)) return null;
  if (!path.startsWith("groups.")) refuse(written, unknownName("metric", path, METRIC_PATHS));
  return nameIn("groups", path, written, groupIds);
}

/** The group id or topic name in a path such as `groups.<id>.<metric>`. It may itself contain dots. */
function nameIn(section: "groups" | "topics", path: string, written: Tree, names: () => Set<string>): string {
  const metrics = section === "groups" ? METRIC_PATHS : TOPIC_METRIC_PATHS;
  const rest = path.slice(section.length + 1);
  const metric = metrics.find((known) => rest.endsWith(`.${known}`));
  if (metric !== undefined) return rest.slice(0, -metric.length - 1);
  const all = [...names()];
  const name = all.find((known) => rest.startsWith(`${known}.`)) ?? all[0];
  const paths = metrics.map((known) => `${section}.${name}.${known}`);
  return refuse(written, `unknown metric ${quote(path)}${didYouMean(path, paths)}`);
}
