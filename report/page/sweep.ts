import type uPlot from "uplot";
import { median } from "../../analysis/metrics/distribution.ts";
import { formatOf, isDuration, labelOf } from "../metric-names.ts";
import type { Sweep } from "../view/types.ts";
import { axis, chart, compact } from "./chart.ts";
import { disclosure, el, row, table } from "./dom.ts";
import { SERIES_COLOURS } from "./palette.ts";

const DASHES = [[], [8, 4], [2, 4], [12, 4, 2, 4]];

let chosen = "delayMs.max";

function plotOf({ key, points }: Sweep, metric: string): HTMLElement[] {
  const values = [...new Set(points.map(({ value }) => value))];
  const names = [...new Set(points.map(({ series }) => series))];
  const samples = names.map((name) =>
    values.map((value) => {
      const point = points.find((each) => each.series === name && each.value === value);
      return (point?.metrics[metric] ?? []).filter((sample) => sample !== null).sort((a, b) => a - b);
    }),
  );
  const medians = samples.map((series) => series.map(median));
  const top = samples.flat(2).reduce((most, sample) => Math.max(most, sample), 0) || 1;
  const colourOf = (series: number): string => SERIES_COLOURS[series % SERIES_COLOURS.length] ?? "";

  const drawRanges = (plot: uPlot): void => {
    for (const [series, cells] of samples.entries()) {
      plot.ctx.fillStyle = `${colourOf(series)}55`;
      for (const [index, sorted] of cells.entries()) {
        const [high, low] = [plot.valToPos(sorted.at(-1) ?? 0, "y", true), plot.valToPos(sorted[0] ?? 0, "y", true)];
        plot.ctx.fillRect(
          plot.valToPos(index, "x", true) - 3 * devicePixelRatio,
          high,
          6 * devicePixelRatio,
          low - high,
        );
      }
    }
  };
  const plot = chart(`${labelOf(metric)} against ${key}`, [[...values.keys()], ...medians], {
    height: 280,
    scales: { x: { time: false, range: () => [-0.3, values.length - 0.7] }, y: { range: () => [0, top * 1.08] } },
    axes: [
      axis({ label: key, size: 28, splits: () => [...values.keys()], values: () => values.map(String) }),
      axis({
        label: `${labelOf(metric)}${isDuration(metric) ? ", ms" : ""}`,
        values: (_, splits) => splits.map(compact),
      }),
    ],
    series: [
      {},
      ...names.map((_, series) => ({
        stroke: colourOf(series),
        width: 2,
        dash: DASHES[series % DASHES.length],
        points: { show: true, size: 7, fill: colourOf(series) },
      })),
    ],
    hooks: { draw: [drawRanges] },
  });
  const keys = names.map((name, series) => {
    const line = el("i", { class: `dash-${series % DASHES.length}` });
    line.style.borderColor = colourOf(series);
    return el("span", { class: "key" }, line, name);
  });
  const rows = (): HTMLElement[] =>
    values.map((value, index) =>
      row([
        String(value),
        ...medians
          .map((series) => series[index] ?? null)
          .map((each) => (each === null ? "unknown" : formatOf(metric)(each))),
      ]),
    );
  return [
    el(
      "div",
      { class: "heading" },
      keys,
      el("span", { class: "hint" }, "Points are medians over the seeds; bars span least to most."),
    ),
    plot,
    disclosure("sweep-table", "As a table", () => [table([key, ...names], rows(), (column) => column > 0)]),
  ];
}

/** A metric of the reader's choice against the varied value. */
export function sweepPlot(sweep: Sweep): HTMLElement {
  const known = sweep.points.flatMap(({ metrics }) =>
    Object.keys(metrics).filter((path) => metrics[path]?.some((sample) => sample !== null)),
  );
  const paths = [...new Set(known)];
  const choice = el(
    "select",
    { id: "metric" },
    paths.map((path) => el("option", { value: path }, labelOf(path))),
  );
  if (paths.includes(chosen)) choice.value = chosen;
  const holder = el("div", {}, plotOf(sweep, choice.value));
  choice.addEventListener("change", () => {
    chosen = choice.value;
    holder.replaceChildren(...plotOf(sweep, chosen));
  });
  return el("div", { class: "card" }, el("label", {}, "Metric ", choice), holder);
}
