import { type Comparison, spreadOf } from "../analysis/comparison.ts";
import { metricAt } from "../analysis/expectations.ts";
import { FORMAT_VERSION, type Histogram } from "../protocol/events.ts";
import { METRIC_PATHS } from "../protocol/metrics.ts";

export function comparisonJson({ cells, ...about }: Comparison): object {
  return {
    formatVersion: FORMAT_VERSION,
    ...about,
    cells: cells.map(({ runs, ...cell }) => ({
      ...cell,
      metrics: Object.fromEntries(METRIC_PATHS.map((path) => [path, spreadOf(runs, path)])),
      runs,
    })),
  };
}

function listed(histogram: Histogram): string {
  return histogram.map(([valueMs, count]) => (count === 1 ? valueMs : `${valueMs}*${count}`)).join(" ");
}

/** A header, then a row for each run: every metric, and the samples behind the distributions. */
export function runRows({ scenario, varied, cells }: Comparison): (string | number | null)[][] {
  const samples = Object.keys(cells.flatMap(({ runs }) => runs)[0]?.samples ?? {}).map((name) => `${name}.samples`);
  return [
    ["scenario", "variant", ...varied, "seed", "mode", "network", "verdict", "folder", ...METRIC_PATHS, ...samples],
    ...cells.flatMap(({ variant, values, runs }) =>
      runs.map(({ folder, summary: { seed, mode, network, verdict, metrics }, samples }) => [
        ...[scenario, variant ?? "base", ...varied.map((key) => values[key] ?? null)],
        ...[seed, mode, network, verdict, folder],
        ...METRIC_PATHS.map((path) => metricAt(metrics, path)),
        ...Object.values(samples).map(listed),
      ]),
    ),
  ];
}
