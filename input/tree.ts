// Input as a tree in which every value records where it was written, so that errors can point there even after merging.
import { BadInput } from "../util/failures.ts";

interface Origin {
  /** `file:line`, or the flag. */
  where: string;
  /** A higher layer overrides a lower one. From lowest to highest: a config file, the scenario, a variant, `--set`. */
  layer: number;
}

/** Scalars stay text until a schema reads them, so quoting changes nothing and `1.10` keeps its zero. */
export interface Tree extends Origin {
  value: string | null | Tree[] | Map<string, Tree>;
}

export function refuse(origin: Pick<Origin, "where">, cause: string): never {
  throw new BadInput(`${origin.where}: ${cause}`);
}

export function entriesOf(tree: Tree | undefined): Map<string, Tree> {
  return tree?.value instanceof Map ? tree.value : new Map();
}

/** A list's items. A lone value counts as a list of one. */
export function itemsOf(tree: Tree | undefined): Tree[] {
  if (tree === undefined || tree.value === null) return [];
  return Array.isArray(tree.value) ? tree.value : [tree];
}

export function child(tree: Tree | undefined, key: PropertyKey): Tree | undefined {
  return Array.isArray(tree?.value) ? tree.value[Number(key)] : entriesOf(tree).get(String(key));
}

/** The value at a path or, if it is missing, its nearest ancestor. Errors about that path point to it. */
export function at(tree: Tree, ...path: PropertyKey[]): Tree {
  const [key, ...rest] = path;
  const next = key === undefined ? undefined : child(tree, key);
  return next === undefined ? tree : at(next, ...rest);
}

/** Of conflicting values, the one that an error should point to: the first in the highest layer. */
export function topmost(values: (Tree | undefined)[], fallback: Tree): Tree {
  return values.filter((value) => value !== undefined).sort((a, b) => b.layer - a.layer)[0] ?? fallback;
}

export function withEntry(tree: Tree, key: string, value: Tree): Tree {
  return { ...tree, value: new Map(entriesOf(tree)).set(key, value) };
}

export function withoutKeys(tree: Tree, ...keys: string[]): Tree {
  return { ...tree, value: new Map([...entriesOf(tree)].filter(([key]) => !keys.includes(key))) };
}

/** Maps are merged, and any other value replaces the one below it. A null is kept, and marks a removed key. */
export function merge(under: Tree | undefined, over: Tree): Tree {
  if (!(under?.value instanceof Map && over.value instanceof Map)) return over;
  const value = new Map(under.value);
  for (const [key, entry] of over.value) value.set(key, merge(value.get(key), entry));
  return { ...under, value };
}

/** Plain data for a schema to read, with undefined for null. */
export function plain({ value }: Tree): unknown {
  if (Array.isArray(value)) return value.map(plain);
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, entry]) => [key, plain(entry)]));
  return value ?? undefined;
}
