// What YAML and JSON share: nested maps become flat entries, and edits become nested maps.
import type { Tree } from "../../tree.ts";
import { type Edit, type Entry, entryOf, type Section } from "../entry.ts";

export type Data = Record<string, unknown>;

export function flatten({ value, where }: Tree, path: string[], section: Section): Entry[] {
  if (value === null || typeof value === "string") return [entryOf(path, value ?? "", where, section)];
  if (Array.isArray(value) && value.every((item) => typeof item.value === "string")) {
    return [{ ...entryOf(path, value.map((item) => item.value).join(","), where, section), isList: true }];
  }
  return [...value.entries()].flatMap(([key, inner]) => flatten(inner, [...path, String(key)], section));
}

/** The map or list at a path. Missing maps are made on the way. */
export function descend(root: Data, path: string[]): Data {
  return path.reduce((parent, key) => {
    if (!Object.hasOwn(parent, key) || typeof parent[key] !== "object" || parent[key] === null) parent[key] = {};
    return parent[key] as Data;
  }, root);
}

export function withEdits(root: Data, edits: Edit[]): Data {
  for (const { path, value } of edits) {
    const [parent, key] = [descend(root, path.slice(0, -1)), String(path.at(-1))];
    if (value === null) delete parent[key];
    else parent[key] = value;
  }
  return root;
}
