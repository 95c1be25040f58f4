import { number } from "../../analysis/wording.ts";
import type { Page, RunView } from "../view/types.ts";
import { distributions } from "./distributions.ts";
import { documentParts } from "./document.ts";
import { type Child, el, row, table } from "./dom.ts";
import { rebalanceTable } from "./rebalances.ts";
import { peaksOf } from "./series.ts";
import { sweepPlot } from "./sweep.ts";
import { timeline, zoomControls } from "./timeline.ts";
import { chips, figures, findings, verdict } from "./verdict.ts";

function section(id: string, title: string, content: Child, controls: Child = null): HTMLElement {
  return el("section", { id }, el("header", {}, el("h2", {}, title), controls), content);
}

function comparisonTable({ columns, rows, notes = [] }: NonNullable<Page["table"]>): HTMLElement {
  const text = (cell: string | number | null): string => (typeof cell === "number" ? number(cell) : (cell ?? "–"));
  const isNumeric = (column: number): boolean => column > 0 && rows.every((cells) => typeof cells[column] !== "string");
  return el(
    "div",
    { class: "card" },
    table(
      columns,
      // A cell may break before its range, and nowhere else.
      rows.map((cells) =>
        row(
          cells.map((cell) =>
            text(cell)
              .split(/ (?=\()/)
              .flatMap((part) => [el("span", { class: "whole" }, part), " "]),
          ),
        ),
      ),
      isNumeric,
    ),
    notes.map((note) => el("p", { class: "hint" }, note)),
  );
}

/** The whole page. A `live` one has its timeline first, so that new findings do not move it. */
export function layOut(page: Page, live: boolean, themeButton: HTMLElement): Child[] {
  const views = page.runs.map(({ view }) => view);
  const several = views.length > 1;
  const only = several ? undefined : views[0];
  const peaks = peaksOf(views);
  const eachRun = (name: string, content: (id: string, view: RunView) => Child | Child[]): HTMLElement =>
    el(
      "div",
      { class: `runs ${name}${views.length % 3 === 0 ? " threes" : ""}` },
      page.runs.map(({ label, view }, index) =>
        el("div", { class: "card" }, several && el("h3", {}, label), content(`${name}-${index}`, view)),
      ),
    );

  const timelines = section(
    "timeline",
    "Timeline",
    eachRun("timelines", (id, view) => timeline(id, view, peaks)),
    zoomControls(),
  );
  const header = (...about: Child[]): HTMLElement =>
    el(
      "header",
      { class: "top" },
      el("div", {}, el("p", { class: "brand" }, "rebalance-lab"), el("h1", {}, page.title), about),
      themeButton,
    );
  // The runs behind a document only illustrate it. Their own verdicts and findings would compete with what it says.
  if (page.document) return [header(), ...documentParts(page.document), views.length > 0 && timelines];

  const diagnosis = only
    ? section("findings", "Findings", el("div", {}, findings("finding", only)))
    : section(
        "findings",
        "Verdicts and findings",
        eachRun("verdicts", (id, view) => [chips(view), ...verdict(view), ...findings(id, view, 1)]),
      );
  const details = [
    ...(live ? [timelines, diagnosis] : [diagnosis, timelines]),
    section(
      "latency",
      "Latency",
      eachRun("latencies", (_, view) => distributions(view, views)),
    ),
    section(
      "rebalances",
      "Rebalances",
      eachRun("tables", (id, view) => rebalanceTable(id, view, several)),
    ),
    section("figures", "All figures", figures(page.runs)),
  ];
  const description = views.every((view) => view.description === views[0]?.description) && views[0]?.description;
  return [
    header(description ? el("p", {}, description) : null, only ? chips(only) : null),
    only ? el("div", { id: "verdict" }, verdict(only)) : null,
    page.table ? section("comparison", "Comparison", comparisonTable(page.table)) : null,
    page.sweep ? section("sweep", `Against ${page.sweep.key}`, sweepPlot(page.sweep)) : null,
    ...(views.length > 0 ? details : []),
  ];
}
