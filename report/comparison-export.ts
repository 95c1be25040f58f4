import { type Comparison, cellName, spreadOf, trusted } from "../analysis/metrics/comparison.ts";
import { metricAt } from "../analysis/metrics/paths.ts";
import { rankByDelay } from "../analysis/metrics/ranking.ts";
import { FORMAT_VERSION, type Histogram } from "../model/events.ts";
import { METRIC_PATHS } from "../model/metrics.ts";
import { comparisonRows, metricsToShow, rankingOf } from "./comparison-table.ts";
import { toCsv } from "./csv.ts";
import type { Page, RunView, Sweep } from "./view/types.ts";

export function comparisonJson({ cells, ...about }: Comparison): object {
  const ranked = rankByDelay(cells);
  const ranking = ranked === "different-records" ? null : ranked;
  return {
    formatVersion: FORMAT_VERSION,
    ...about,
    totalDelayFromMs: ranking?.fromMs ?? null,
    cells: cells.map(({ runs, ...cell }, index) => ({
      ...cell,
      rank: ranking?.cells[index]?.rank ?? null,
      totalDelayMs: ranking?.cells[index]?.totalDelayMs ?? null,
      metrics: Object.fromEntries(METRIC_PATHS.map((path) => [path, spreadOf(runs, path)])),
      runs: runs.map(({ folder, summary, samples }) => ({ folder, summary, samples })),
    })),
  };
}

function listed(histogram: Histogram): string {
  return histogram.map(([valueMs, count]) => (count === 1 ? valueMs : `${valueMs}*${count}`)).join(" ");
}

/** A row for each run: every metric, and the samples behind the distributions. */
export function comparisonCsv({ scenario, varied, cells }: Comparison): string {
  const samples = Object.keys(cells.flatMap(({ runs }) => runs)[0]?.samples ?? {}).map((name) => `${name}.samples`);
  return toCsv(
    ["scenario", "variant", ...varied, "seed", "mode", "network", "verdict", "folder", ...METRIC_PATHS, ...samples],
    cells.flatMap(({ variant, values, runs }) =>
      runs.map(({ folder, summary: { seed, mode, network, verdict, metrics }, samples }) => [
        ...[scenario, variant ?? "base", ...varied.map((key) => values[key] ?? null)],
        ...[seed, mode, network, verdict, folder],
        ...METRIC_PATHS.map((path) => metricAt(metrics, path)),
        ...Object.values(samples).map(listed),
      ]),
    ),
  );
}

/** The first varied key is the axis, and each combination of the others a series. */
function sweepOf(key: string, { cells }: Comparison, paths: string[]): Sweep {
  const points = cells.map(({ variant, values: { [key]: value = "", ...others }, runs }) => ({
    value,
    series: cellName({ variant, values: others }),
    metrics: Object.fromEntries(
      paths.map((path) => [path, trusted(runs).map(({ metrics }) => metricAt(metrics, path))]),
    ),
  }));
  return { key, points };
}

/** `views[i]` belongs to cell `i`. Later cells may have no view. */
export function comparisonPage(comparison: Comparison, chosen: string[], views: RunView[]): Page {
  const paths = chosen.length > 0 ? chosen : metricsToShow(comparison);
  const [columns = [], ...rows] = comparisonRows(comparison, paths);
  const [key] = comparison.varied;
  return {
    title: comparison.scenario,
    runs: comparison.cells.flatMap((cell, index) =>
      views[index] ? [{ label: cellName(cell), view: views[index] }] : [],
    ),
    table: { columns, rows, notes: rankingOf(comparison).notes },
    ...(key !== undefined && { sweep: sweepOf(key, comparison, paths) }),
  };
}
