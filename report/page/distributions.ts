import uPlot from "uplot";
import { duration, plural } from "../../analysis/wording.ts";
import { BINS_PER_DECADE, type DistributionView, type RunView } from "../view/types.ts";
import { axis, chart } from "./chart.ts";
import { el } from "./dom.ts";
import { colour } from "./palette.ts";

function histogram({ title, bins, count }: DistributionView, everyBin: number[]): HTMLElement {
  const first = Math.floor(Math.min(...everyBin) / BINS_PER_DECADE) * BINS_PER_DECADE;
  const last = Math.ceil((Math.max(...everyBin) + 1) / BINS_PER_DECADE) * BINS_PER_DECADE;
  const shown = Array.from({ length: last - first }, (_, index) => first + index);
  const counts = new Map(bins);
  // Every bar has a minimum height, because the rare slow samples matter most.
  const shares = shown.map((bin) => (counts.has(bin) ? Math.max(3, (100 * (counts.get(bin) ?? 0)) / count) : null));
  const tickEvery = BINS_PER_DECADE * (shown.length > 3 * BINS_PER_DECADE ? 2 : 1);
  return chart(`Histogram: ${title}`, [shown.map((bin) => bin + 0.5), shares], {
    height: 104,
    padding: [8, 22, 0, 0],
    scales: { x: { time: false, range: () => [first, last] }, y: { range: () => [0, 100] } },
    axes: [
      axis({
        size: 22,
        splits: () => [...shown, last].filter((bin) => (bin - first) % tickEvery === 0),
        values: (_, splits) =>
          splits.map((bin) => 10 ** (bin / BINS_PER_DECADE)).map((ms) => (ms < 1000 ? duration(ms) : `${ms / 1000} s`)),
      }),
      axis({ size: 40, splits: () => [0, 50, 100], values: () => ["", "50%", "100%"] }),
    ],
    series: [
      {},
      { fill: colour("line"), width: 0, paths: uPlot.paths.bars?.({ size: [0.85, 40] }), points: { show: false } },
    ],
  });
}

/** Each histogram covers the range of values in `all` runs, so that they can be compared. */
export function distributions(view: RunView, all: RunView[]): HTMLElement {
  const figures = view.distributions.map((each, index) => {
    const { title, meaning, count, p50, p99, max } = each;

    const everyBin = all.flatMap((run) => run.distributions[index]?.bins.map(([bin]) => bin) ?? []);
    // A chart is left out only if no run has samples for it, so that the charts of several runs line up.
    if (everyBin.length === 0) return null;
    const spread = Object.entries(count === 1 ? { "": max } : { p50, p99, max }).map(
      ([name, valueMs]) => valueMs !== null && el("span", {}, `${name} ${duration(valueMs)}`),
    );
    return el(
      "figure",
      {},
      el("figcaption", {}, el("strong", {}, title), ` ${plural(count, "sample")}`, el("div", {}, meaning)),
      histogram(each, everyBin),
      el("p", { class: "spread" }, spread),
    );
  });
  return el(
    "div",
    { class: "distributions" },
    figures.some(Boolean) ? figures : el("p", { class: "hint" }, "Nothing was sampled."),
  );
}
