import type * as z from "zod";
import { at, child, entriesOf, plain, refuse, type Tree } from "../tree.ts";
import { quote } from "../wording.ts";

/**
 * Reads one part of the file by its schema. On an error, the message gives the line of the first problem. `label` names
 * the part.
 */
export function read<T>(schema: z.ZodType<T>, tree: Tree, label: string): T {
  const result = schema.safeParse(plain(tree));
  if (result.success) return result.data;
  const { issues } = result.error;
  // Unknown keys are reported first, because a misspelt key also makes the right one missing.
  for (const issue of issues) {
    if (issue.code === "unrecognized_keys") refuse(at(tree, ...issue.path, ...issue.keys.slice(0, 1)), issue.message);
  }
  const { path = [], message } = issues[0] ?? {};
  const key = path.findLast((segment) => typeof segment === "string");
  const value = path.reduce<Tree | undefined>(child, tree)?.value ?? null;
  const blamed = at(tree, ...path);
  if (value === null && key !== undefined) refuse(blamed, `${label} needs ${quote(key)}`);
  const subject = key ?? label;
  return refuse(
    blamed,
    typeof value === "string" ? `${subject} is ${quote(value)}, but ${message}` : `${subject} ${message}`,
  );
}

/** The entries that no null has removed. */
export function presentEntries(tree: Tree | undefined): [string, Tree][] {
  return [...entriesOf(tree)].filter(([, entry]) => entry.value !== null);
}

/** The value under a key, unless it is missing or removed. */
export function present(tree: Tree | undefined, key: string): Tree | undefined {
  const entry = child(tree, key);
  return entry?.value === null ? undefined : entry;
}

/** The map under a key, or an empty one. */
export function mapAt(tree: Tree, key: string): Tree {
  return present(tree, key) ?? { ...tree, value: new Map() };
}
