// What `compare` plays: a scenario's variants, or a grid of values.

import { BadInput } from "../../util/failures.ts";
import { LIMITS } from "../limits.ts";
import { isUnmodelled } from "../setting-values.ts";
import { overLimit, quote } from "../wording.ts";
import { KEY_AND_VALUE } from "./layers.ts";
import type { ResolvedScenario, ResolveOptions, ScenarioSource } from "./load.ts";

export interface GridOptions {
  /** `base` names the file without a variant. */
  variant: string[];
  /** Each is `key=a,b,c`. */
  vary: string[];
  set: string[];
  seeds: number;
  /** The paths of the metrics to show. */
  metric?: string[];
  ownProgram?: boolean;
}

export interface GridCell extends ResolvedScenario {
  /** The varied keys, with this cell's values as they were typed. */
  values: Record<string, string>;
}

interface Axis {
  key: string;
  values: string[];
}

/** Splits at the commas that stand outside brackets and braces. */
function splitValues(text: string): string[] {
  const values = [""];
  let depth = 0;
  for (const character of text) {
    if ("[{".includes(character)) depth++;
    if ("]}".includes(character)) depth--;
    if (character === "," && depth === 0) values.push("");
    else values[values.length - 1] += character;
  }
  return values.map((value) => value.trim());
}

function readAxis(flag: string): Axis {
  const [, key, typed] = KEY_AND_VALUE.exec(flag) ?? [];
  if (key === undefined || typed === undefined)
    throw new BadInput(`--vary: ${quote(flag)} must be key=a,b,c, such as session.timeout.ms=10000,45000`);
  // Values are printed as labels, and the value of an ignored setting may be a password.
  if (isUnmodelled(key.replace(/^.*?\.config\./, "")))
    throw new BadInput(`--vary ${key}: the lab ignores this setting, so every cell would be the same`);
  const values = splitValues(typed);
  if (values.includes("")) throw new BadInput(`--vary ${key}: a value is empty; write null to remove the key`);
  if (new Set(values).size < values.length) throw new BadInput(`--vary ${key}: a value is given twice`);
  return { key, values };
}

/** A variant may rename a group or a topic, so it is enough that one cell has the metric. */
function checkMetric(source: ScenarioSource, path: string, cells: ResolveOptions[]): void {
  if (cells.some((cell) => source.metricProblem(path, cell) === null)) return;
  throw new BadInput(`--metric: ${source.metricProblem(path, cells[0] ?? {})}`);
}

/** Resolves every cell, so that a bad one is refused before any is played. */
export function planGrid(source: ScenarioSource, options: GridOptions): GridCell[] {
  const { variant, vary, set, seeds, metric = [], ownProgram } = options;
  const axes = vary.map(readAxis);
  const repeated = axes.find(({ key }, index) => axes.findIndex((axis) => axis.key === key) < index);
  if (repeated) throw new BadInput(`--vary ${repeated.key}: give all of a key's values in one flag`);
  const named = [...new Set(variant)].map((name) => (name === "base" && !source.variants.includes(name) ? null : name));
  const variants = named.length > 0 ? named : [null, ...(axes.length > 0 ? [] : source.variants)];

  const cells = axes.reduce((count, { values }) => count * values.length, variants.length);
  if (cells > LIMITS.gridCells) throw new BadInput(overLimit(`cells (${cells})`, LIMITS.gridCells));
  if (cells * seeds > LIMITS.gridRuns) throw new BadInput(overLimit(`runs (${cells * seeds})`, LIMITS.gridRuns));

  const points = axes.reduce<[string, string][][]>(
    (sofar, { key, values }) => sofar.flatMap((point) => values.map((value) => point.concat([[key, value]]))),
    [[]],
  );
  // The file's expectations describe the file's own values, not a grid's.
  const common = axes.length > 0 ? ["expect=null", ...set] : set;
  const resolved: ResolveOptions[] = [];
  const grid = variants.flatMap((name) =>
    points.map((point) => {
      const varied = point.map(([key, value]) => `${key}=${value}`);
      const cell = { variant: name, set: [...common, ...varied], ownProgram };
      resolved.push(cell);
      try {
        return { ...source.resolve(cell), values: Object.fromEntries(point) };
      } catch (error) {
        if (!(error instanceof BadInput) || !(name === null || source.variants.includes(name))) throw error;
        const isVaried = axes.some(({ key }) => error.message.startsWith(`--set ${key}:`));
        const message = isVaried ? error.message.replace("--set", "--vary") : error.message;
        // The value of an unknown key is not printed, because the key may be a misspelt password setting.
        const place = [...(name === null ? [] : [`variant ${quote(name)}`]), ...(isVaried ? [] : varied)];
        throw new BadInput(place.length > 0 ? `${message} (in ${place.join(", ")})` : message);
      }
    }),
  );
  for (const path of metric) checkMetric(source, path, resolved);
  return grid;
}
