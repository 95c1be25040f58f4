import { sum } from "../../util/collections.ts";
import type { Summary } from "../summary.ts";
import type { DelayTotals } from "./delay.ts";
import { median, round } from "./distribution.ts";
import type { Samples } from "./metrics.ts";
import { metricAt } from "./paths.ts";

export interface ComparedRun {
  /** Relative to the comparison's folder. */
  folder: string;
  summary: Summary;
  samples: Samples;
  delays: DelayTotals | null;
}

/** One variant, or one point of a grid, with a run for each seed that was played. */
export interface Cell {
  variant: string | null;
  values: Record<string, string>;
  runs: ComparedRun[];
}

export interface Comparison {
  scenario: string;
  mode: Summary["mode"];
  /** The paths that were varied. */
  varied: string[];
  seeds: number[];
  cells: Cell[];
}

export function isOnKafka({ cells }: Comparison): boolean {
  return cells.some(({ runs }) => runs.some(({ summary }) => summary.broker === "kafka"));
}

export interface Spread {
  median: number;
  mean: number;
  /** The share of those runs in which the figure was above 0. */
  shareAboveZero: number;
  min: number;
  max: number;
  /** How many runs have this figure. */
  runs: number;
}

/** A disturbed run says more about the machine than about Kafka, so it is left out of the medians. */
export function trusted(runs: Pick<ComparedRun, "summary">[]): Summary[] {
  return runs.map(({ summary }) => summary).filter(({ verdict }) => verdict !== "disturbed");
}

/** One metric over the seeds; null if no trusted run has it. */
export function spreadOf(runs: Pick<ComparedRun, "summary">[], path: string): Spread | null {
  return spreadOver(trusted(runs).flatMap(({ metrics }) => metricAt(metrics, path) ?? []));
}

export function spreadOver(figures: number[]): Spread | null {
  const values = figures.toSorted((a, b) => a - b);
  const middle = median(values);
  if (middle === null) return null;
  const mean = round(sum(values) / values.length);
  const shareAboveZero = values.filter((value) => value > 0).length / values.length;
  return {
    median: round(middle),
    mean,
    shareAboveZero,
    min: Math.min(...values),
    max: Math.max(...values),
    runs: values.length,
  };
}

export function worstVerdict(runs: Pick<ComparedRun, "summary">[]): Summary["verdict"] {
  const verdicts = new Set(runs.map(({ summary }) => summary.verdict));
  return verdicts.has("disturbed") ? "disturbed" : verdicts.has("fail") ? "fail" : "pass";
}

export function cellName({ variant, values }: Pick<Cell, "variant" | "values">): string {
  const varied = Object.entries(values).map(([key, value]) => `${key}=${value}`);
  return [...(variant === null ? [] : [variant]), ...varied].join(" ") || "base";
}
