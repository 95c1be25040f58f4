import { type Comparison, cellName, trusted } from "../../analysis/metrics/comparison.ts";
import { metricAt } from "../../analysis/metrics/paths.ts";
import { duration } from "../../analysis/wording.ts";
import type { Sweep } from "./types.ts";

const UNITS_MS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };

/** A value as it was typed, on a numeric scale. Null if it is no quantity, such as an assignor's name. */
function quantityOf(key: string, typed: string): { position: number; label: string } | null {
  const [, digits, unit] = /^(\d+(?:\.\d+)?)(ms|s|m|h|%)?$/.exec(typed) ?? [];
  if (digits === undefined) return null;
  const unitMs = UNITS_MS[unit ?? (key.endsWith(".ms") ? "ms" : "")];
  const position = Number(digits) * (unitMs ?? 1);
  return { position, label: unitMs === undefined ? typed : duration(position) };
}

/** The first varied key is the axis, and each combination of the others a series. */
export function sweepOf(key: string, { cells }: Comparison, paths: string[]): Sweep {
  const typed = [...new Set(cells.map(({ values }) => values[key] ?? ""))];
  const isNumeric = typed.every((value) => quantityOf(key, value) !== null);
  const points = cells.map(({ variant, values: { [key]: value = "", ...others }, runs }) => ({
    ...((isNumeric && quantityOf(key, value)) || { position: typed.indexOf(value), label: value }),
    series: cellName({ variant, values: others }),
    openOutages: trusted(runs).filter(({ metrics }) => metrics.unrecovered).length,
    runs: trusted(runs).length,
    metrics: Object.fromEntries(
      paths.map((path) => [path, trusted(runs).flatMap(({ metrics }) => metricAt(metrics, path) ?? [])]),
    ),
  }));
  return { key, isNumeric, points: points.sort((a, b) => a.position - b.position) };
}
