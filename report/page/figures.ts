import { el } from "./dom.ts";
import type { Pane } from "./pane.ts";
import { textTable } from "./table.ts";
import { formatTime } from "./time-axis.ts";

/** A column for each run. A single run's expectations are shown beside its figures. */
export function figures(panes: Pane[]): HTMLElement {
  const names = new Set(panes.flatMap(({ view }) => view.figures.map(([name]) => name)));
  const rows = [
    ["Measured from", ...panes.map(({ view }) => formatTime(view.measuredFromMs))],
    ...Array.from(names, (name) => [name, ...panes.map(({ view }) => new Map(view.figures).get(name) ?? "–")]),
  ];
  const only = panes.length === 1 ? panes[0]?.view : undefined;
  const judged = only && only.verdict !== "running" ? only.expectations : [];
  const outcomes = judged.map(({ met, message }) => [message, met ? "✓\u00a0met" : "✕\u00a0not\u00a0met"]);
  return el(
    "div",
    { class: "card pair" },
    textTable("figures", ["Figure", ...panes.map(({ label }) => (only ? "Value" : label))], rows),
    outcomes.length > 0 && textTable("expectations", ["Expectation", "Outcome"], outcomes),
  );
}
