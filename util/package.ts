import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** The package is resolved by its own name, which works both from the source and from dist/. */
const load = createRequire(import.meta.url);

export function packagePath(...parts: string[]): string {
  return join(dirname(load.resolve("rebalance-lab/package.json")), ...parts);
}

export function packageVersion(): string {
  return load("rebalance-lab/package.json").version;
}
