import { existsSync } from "node:fs";
import { dirname, parse as parsePath } from "node:path";
import type { Scenario, UserAssignors } from "../../model/scenario.ts";
import { BadInput } from "../../util/failures.ts";
import { LIMITS } from "../limits.ts";
import { cleanText, readTextFile } from "../text-file.ts";
import { at, entriesOf, refuse, type Tree, withEntry } from "../tree.ts";
import { whole } from "../values.ts";
import { overLimit, quote, unknownName } from "../wording.ts";
import { parseYaml } from "../yaml-tree.ts";
import { bundledPaths } from "./bundled.ts";
import { inlineConfigFiles } from "./config-files.ts";
import { metricPathProblem } from "./expectations.ts";
import { applyFlag, applyVariant, baseOf, LAYER } from "./layers.ts";
import { present, presentEntries, read } from "./read.ts";
import { buildScenario, printScenario } from "./resolve.ts";
import { fileSchema, SCENARIO_VERSION } from "./schema.ts";

export interface ResolveOptions {
  variant?: string | null;
  /** Each is `key=value`, as `--set` takes it. */
  set?: string[];
  /**
   * Whether the command line names a user's program. It runs in the pools with `client: app`, or in all pools if none
   * has that.
   */
  ownProgram?: boolean;
}

export interface ResolvedScenario {
  scenario: Scenario;
  /** What was ignored or dropped, one line each. */
  notices: string[];
  /** A scenario file that plays the same run. It needs no other file but the run's copies of its records files. */
  yaml: string;
}

export interface ScenarioSource {
  name: string;
  path: string;
  text: string;
  description: string;
  variants: string[];
  resolve(options?: ResolveOptions): ResolvedScenario;
  /** Why the scenario has no metric with this path, or null if it has one. */
  metricProblem(path: string, options: ResolveOptions): string | null;
}

/** A bundled scenario's name takes precedence over a file's. Write `./tour` for a file named `tour`. */
export function openScenario(nameOrPath: string, assignors: UserAssignors = {}): ScenarioSource {
  const bundled = bundledPaths();
  const path = bundled.get(nameOrPath) ?? nameOrPath;
  if (!/[./\\]/.test(path) && !existsSync(path)) throw new BadInput(unknownName("scenario", path, bundled.keys()));
  return parseScenario(readTextFile(path), path, assignors);
}

/** Checks the base and every variant. */
export function parseScenario(text: string, fileName: string, assignors: UserAssignors = {}): ScenarioSource {
  const file = parseFile(text, fileName);
  const { description } = read(fileSchema, file, "a scenario");
  const { name } = parsePath(fileName);
  const base = baseOf(file);
  const variants = entriesOf(present(file, "variants"));
  if (variants.size > LIMITS.variants) refuse(at(file, "variants"), overLimit("variants", LIMITS.variants));

  const build = ({ variant = null, set = [], ownProgram = false }: ResolveOptions) => {
    const changes = variant === null ? null : variants.get(variant);
    if (changes === undefined) refuse({ where: fileName }, unknownName("variant", variant ?? "", variants.keys()));
    const notices = new Set<string>();
    const layered = set.reduce(applyFlag, changes === null ? base : applyVariant(base, changes));
    const inlined = inlineConfigFiles(layered, fileName, notices, assignors);
    const merged = ownProgram ? withOwnProgram(inlined) : inlined;
    const identity = { name, variant, ...(Object.keys(assignors).length > 0 && { assignors }) };
    return { merged, notices, ...buildScenario(merged, identity, dirname(fileName), notices) };
  };

  build({});
  for (const variant of variants.keys()) {
    try {
      build({ variant });
    } catch (error) {
      throw error instanceof BadInput ? new BadInput(`${error.message} (in variant ${quote(variant)})`) : error;
    }
  }
  return {
    name,
    path: fileName,
    text,
    description,
    variants: [...variants.keys()],
    resolve(options = {}) {
      const { scenario, notices, merged, omitted } = build(options);
      return { scenario, notices: [...notices], yaml: printScenario(merged, omitted) };
    },
    metricProblem: (path, options) => metricPathProblem(path, build(options).names),
  };
}

function withOwnProgram(file: Tree): Tree {
  const members = at(file, "members");
  const pools = presentEntries(members);
  if (pools.some(([, pool]) => present(pool, "client")?.value === "app")) return file;
  const client = { value: "app", where: "the command", layer: Infinity };
  const changed = pools.map(([name, pool]) => [name, withEntry(pool, "client", client)] as const);
  return withEntry(file, "members", { ...members, value: new Map(changed) });
}

function parseFile(text: string, fileName: string): Tree {
  const [file, second] = parseYaml(cleanText(text, fileName), (line) => `${fileName}:${line}`, LAYER.scenario);
  if (file === undefined) refuse({ where: `${fileName}:1` }, "the file is empty");
  if (second !== undefined) refuse(second, "a scenario is one YAML document, and a second starts here");
  if (!(file.value instanceof Map)) refuse(file, "a scenario is a YAML map with duration, topics and members");
  // The version is checked first, because a newer format has keys that this version would report as unknown.
  const version = present(file, "version");
  if (version !== undefined && read(whole(1), version, "version") > SCENARIO_VERSION) {
    refuse(
      version,
      `version ${version.value} is newer than this rebalance-lab, which reads version ${SCENARIO_VERSION}`,
    );
  }
  return file;
}
