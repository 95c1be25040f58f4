// What each row of a comparison sets, found by comparing the scenario files that were played.
import { parse } from "yaml";

/** These do not change what is played. */
const IGNORED_KEYS = ["description", "expect"];

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (typeof value !== "object" || value === null) return String(value);
  return `{ ${Object.entries(value)
    .map(([key, each]) => `${key}: ${inline(each)}`)
    .join(", ")} }`;
}

function flatten(value: unknown, path: string): [path: string, value: string][] {
  if (path === "timeline" && Array.isArray(value))
    return value.map((step, index) => [`step ${index + 1}`, inline(step)]);
  if (typeof value !== "object" || value === null || Array.isArray(value)) return [[path, inline(value)]];
  return Object.entries(value).flatMap(([key, each]) => flatten(each, `${path}.${key}`));
}

function valuesOf(yaml: string): Map<string, string> {
  return new Map(
    Object.entries(parse(yaml)).flatMap(([key, each]) => (IGNORED_KEYS.includes(key) ? [] : flatten(each, key))),
  );
}

/** Consumer settings come first, since they are what a reader would copy. */
function describe(paths: string[], values: Map<string, string>, isOnePool: boolean): string[] {
  const isSetting = (path: string): boolean => /^members\.[^.]+\.config\./.test(path);
  return [...paths.filter(isSetting), ...paths.filter((path) => !isSetting(path))].map((path) => {
    const name = path.replace(/^members\.([^.]+)\.(config\.)?/, isOnePool ? "" : "$1: ");
    if (path.startsWith("step ")) return values.has(path) ? `${name}: ${values.get(path)}` : `no ${name}`;
    return values.has(path) ? `${name}=${values.get(path)}` : `${name} not set`;
  });
}

/** For each of these scenario files, where it differs from the first. For the first, the values that others change. */
export function differencesOf(yamls: string[]): string[][] {
  if (yamls.length < 2) return yamls.map(() => []);
  const all = yamls.map(valuesOf);
  const [first = new Map<string, string>()] = all;
  const paths = [...new Set(all.flatMap((values) => [...values.keys()]))];
  const isOnePool = new Set(paths.flatMap((path) => /^members\.[^.]+/.exec(path) ?? [])).size === 1;
  const changedBy = (values: Map<string, string>, path: string): boolean => values.get(path) !== first.get(path);
  return all.map((values) => {
    const own = paths.filter((path) =>
      values === first ? first.has(path) && all.some((other) => changedBy(other, path)) : changedBy(values, path),
    );
    return describe(own, values, isOnePool);
  });
}
