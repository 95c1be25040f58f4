import { type Comparison, spreadOf } from "../analysis/metrics/comparison.ts";
import { metricAt } from "../analysis/metrics/paths.ts";
import { rankByDelay } from "../analysis/metrics/ranking.ts";
import { FORMAT_VERSION, type Histogram } from "../model/events.ts";
import { METRIC_PATHS } from "../model/metrics.ts";
import { toCsv } from "./csv.ts";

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
