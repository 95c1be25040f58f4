// Applies a variant and `--set` flags to a scenario.
import { BROKER_KEYS, CONSUMER_KEYS, isBrokerKey, isConsumerKey, isUnmodelled } from "../setting-values.ts";
import { at, child, entriesOf, merge, refuse, type Tree, withEntry, withoutKeys } from "../tree.ts";
import { quote, unknownName } from "../wording.ts";
import { parseYaml } from "../yaml-tree.ts";
import { present, presentEntries } from "./read.ts";
import { fileSchema } from "./schema.ts";

export const LAYER = { configFile: 0, scenario: 1, variant: 2, flag: 3 };

/** How `--set` and `--vary` are written. */
export const KEY_AND_VALUE = /^\s*([\w.-][^=]*?)\s*=(.*)$/s;

const WHOLE_FILE_KEYS = ["version", "variants"];

const NAMED_SECTIONS = new Map([
  ["topics", "topic"],
  ["members", "pool"],
  ["dependencies", "dependency"],
]);

function withLayer(tree: Tree, layer: number): Tree {
  const { where, value } = tree;
  if (Array.isArray(value)) return { where, layer, value: value.map((item) => withLayer(item, layer)) };
  if (!(value instanceof Map)) return { where, layer, value };
  return { where, layer, value: new Map([...value].map(([key, entry]) => [key, withLayer(entry, layer)])) };
}

/** The file without its variants. A topic or a pool with nothing after its name takes the defaults. */
export function baseOf(file: Tree): Tree {
  let base = withoutKeys(file, "variants");
  for (const section of NAMED_SECTIONS.keys()) {
    for (const name of entriesOf(child(file, section)).keys()) {
      const named = at(base, section);
      if (at(named, name).value !== null) continue;
      base = withEntry(base, section, withEntry(named, name, { ...at(named, name), value: new Map() }));
    }
  }
  return base;
}

export function applyVariant(base: Tree, written: Tree): Tree {
  if (written.value === null) return base;
  if (!(written.value instanceof Map)) refuse(written, "a variant must be a map of the keys that it changes");
  for (const key of WHOLE_FILE_KEYS)
    if (written.value.has(key)) refuse(at(written, key), `a variant cannot set ${key}`);
  const variant = withLayer(written, LAYER.variant);
  for (const [section, what] of NAMED_SECTIONS) {
    const known = entriesOf(child(base, section));
    for (const [name, entry] of entriesOf(child(variant, section))) {
      if (entry.value === null && !known.has(name)) refuse(entry, unknownName(what, name, known.keys()));
    }
  }
  // An expectation is replaced as a whole: `atMost` in a variant does not keep the base's `atLeast`.
  const replaced = [...entriesOf(child(variant, "expect")).keys()];
  const expect = child(base, "expect");
  const under = expect && replaced.length > 0 ? withEntry(base, "expect", withoutKeys(expect, ...replaced)) : base;
  return merge(under, variant);
}

/** Applies one `key=value`, where the key is a Kafka setting or a path. */
export function applyFlag(scenario: Tree, flag: string): Tree {
  const [, key, typed] = KEY_AND_VALUE.exec(flag) ?? [];
  if (key === undefined || typed === undefined) {
    refuse({ where: "--set" }, `${quote(flag)} must be key=value, such as session.timeout.ms=10000`);
  }
  // Error messages name the flag without its value, which may be a password.
  const value = flagValue(typed.trim(), `--set ${key}`);
  if (isBrokerKey(key)) return put(scenario, ["coordinator", key], value);
  if (isConsumerKey(key) || isUnmodelled(key)) {
    const pools = presentEntries(child(scenario, "members"));
    return pools.reduce((tree, [pool]) => put(tree, ["members", pool, "config", key], value), scenario);
  }
  return put(scenario, pathOf(scenario, key, value), value);
}

function flagValue(typed: string, where: string): Tree {
  const origin = { where, layer: LAYER.flag };
  if (typed === "" || typed === "null") return { ...origin, value: null };
  const [parsed] = /^[[{"']/.test(typed) ? parseYaml(typed, () => where, LAYER.flag) : [];
  return parsed ?? { ...origin, value: typed };
}

/** Splits a dotted path into keys. Topic names, pool names, settings and metric paths may contain dots themselves. */
function pathOf(scenario: Tree, key: string, flag: Tree): string[] {
  const [section = "", ...segments] = key.split(".");
  const sections = Object.keys(fileSchema.shape).filter((name) => !WHOLE_FILE_KEYS.includes(name));
  if (!sections.includes(section)) {
    const valid = [...CONSUMER_KEYS, ...BROKER_KEYS, ...sections.map((name) => [name, ...segments].join("."))];
    refuse(flag, unknownName("setting or path", key, valid));
  }
  const rest = segments.join(".");
  if (rest === "") return [section];
  if (section === "coordinator") return [section, rest];
  if (section === "expect") return [section, ...rest.split(/\.(?=at(?:Least|Most)$)/)];
  const what = NAMED_SECTIONS.get(section);
  if (what === undefined) return [section, ...splitToConfig(segments)];
  const names = presentEntries(child(scenario, section)).map(([name]) => name);
  const [name] = names.filter((known) => `${rest}.`.startsWith(`${known}.`)).sort((a, b) => b.length - a.length);
  if (name === undefined) refuse(flag, unknownName(what, segments[0] ?? "", names));
  return [section, name, ...splitToConfig(segments.slice(name.split(".").length))];
}

function splitToConfig(segments: string[]): string[] {
  const keyStart = segments.indexOf("config") + 1;
  if (keyStart === 0 || keyStart === segments.length) return segments;
  return [...segments.slice(0, keyStart), segments.slice(keyStart).join(".")];
}

function put(tree: Tree | undefined, [key, ...rest]: string[], value: Tree): Tree {
  if (key === undefined) return value;
  if (Array.isArray(tree?.value)) {
    const index = /^\d+$/.test(key) ? Number(key) : -1;
    const item = tree.value[index];
    if (item === undefined)
      refuse(value, `there is no item ${quote(key)}: the list has ${tree.value.length}, counted from 0`);
    const items = rest.length === 0 && value.value === null ? [] : [put(item, rest, value)];
    return { ...tree, value: tree.value.toSpliced(index, 1, ...items) };
  }
  const parent = tree?.value instanceof Map ? tree : { ...value, value: null };
  return withEntry(parent, key, put(present(tree, key), rest, value));
}
