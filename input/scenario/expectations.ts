import { METRIC_PATHS } from "../../model/metrics.ts";
import type { Expectation } from "../../model/scenario.ts";
import { entriesOf, refuse, type Tree } from "../tree.ts";
import { didYouMean, quote, unknownName } from "../wording.ts";
import { read } from "./read.ts";
import { boundsSchema, figure } from "./schema.ts";

/** `groupIds` is called only when a path names a group. */
export function readExpectations(section: Tree, groupIds: () => Set<string>): Expectation[] {
  return [...entriesOf(section)].flatMap(([path, written]): Expectation[] => {
    const group = groupOf(path, written, groupIds);
    // A variant that renames a group removes the old group's paths, so a removed path's group may be gone.
    if (written.value === null) return [];
    if (group !== null && !groupIds().has(group)) refuse(written, unknownName("group", group, groupIds()));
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
  const rest = path.slice("groups.".length);
  const metric = METRIC_PATHS.find((known) => rest.endsWith(`.${known}`));
  if (metric !== undefined) return rest.slice(0, -metric.length - 1);
  const ids = [...groupIds()];
  const id = ids.find((known) => rest.startsWith(`${known}.`)) ?? ids[0];
  const paths = METRIC_PATHS.map((known) => `groups.${id}.${known}`);
  return refuse(written, `unknown metric ${quote(path)}${didYouMean(path, paths)}`);
}
