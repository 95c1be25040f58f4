// A metric of the reader's choice against the varied value.
import { labelOf } from "../metric-names.ts";
import type { Sweep } from "../view/types.ts";
import { el } from "./dom.ts";
import { go, here } from "./navigation.ts";
import { seriesKey, sweepChart } from "./sweep-chart.ts";

const DEFAULT_METRIC = "delayMs.max";

export function sweepMetrics({ points }: Sweep): string[] {
  return Object.keys(points[0]?.metrics ?? {});
}

export function sweepCard(sweep: Sweep): HTMLElement {
  const paths = sweepMetrics(sweep);
  const metric = here().metric ?? (paths.includes(DEFAULT_METRIC) ? DEFAULT_METRIC : (paths[0] ?? ""));
  const choice = el(
    "select",
    { id: "metric" },
    paths.map((path) => el("option", { value: path }, labelOf(path))),
  );
  choice.value = metric;
  choice.addEventListener("change", () => go({ metric: choice.value }));
  const names = [...new Set(sweep.points.map(({ series }) => series))];
  const hints = [
    sweep.points.some(({ runs }) => runs > 1) && "A large point is the median, and a small one a seed.",
    sweep.points.some(({ openOutages }) => openOutages > 0) &&
      "△ An outage had not ended when the run did, so the figure leaves out the rest of it.",
  ];
  return el(
    "div",
    { class: "card" },
    el("div", { class: "heading" }, el("label", {}, "Metric ", choice), names.length > 1 && names.map(seriesKey)),
    sweepChart(sweep, names, metric),
    hints.map((hint) => hint && el("p", { class: "hint" }, hint)),
  );
}
