// Kept free of zod, because `list` must start fast.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { parse } from "yaml";
import { packagePath } from "../../util/package.ts";

interface BundledScenario {
  name: string;
  path: string;
  description: string;
}

/** Each bundled scenario's path by its name, in alphabetical order. */
export function bundledPaths(): Map<string, string> {
  const folder = packagePath("scenarios");
  const names = readdirSync(folder)
    .filter((file) => file.endsWith(".yaml"))
    .map((file) => basename(file, ".yaml"));
  return new Map(names.sort().map((name) => [name, join(folder, `${name}.yaml`)]));
}

export function bundledScenarios(): BundledScenario[] {
  return [...bundledPaths()].map(([name, path]) => {
    // Parsing every file whole would take most of the time that `list` has.
    const entry = /^description:.*(\r?\n( .*)?)*/m.exec(readFileSync(path, "utf8"));
    return { name, path, description: entry === null ? "" : String(parse(entry[0]).description).trim() };
  });
}
