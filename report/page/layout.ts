// Which sections a page has, and their order.
import type { Page } from "../view/types.ts";
import { comparisonParts } from "./comparison.ts";
import { distributions } from "./distributions.ts";
import { documentParts } from "./document.ts";
import { type Child, el } from "./dom.ts";
import { figures } from "./figures.ts";
import { findings } from "./findings.ts";
import { pageHeader, section } from "./frame.ts";
import { highlightCaption } from "./highlight.ts";
import type { Pane } from "./pane.ts";
import { rebalanceTable } from "./rebalances.ts";
import { runNavigation } from "./run-picker.ts";
import { peaksOf } from "./series.ts";
import { timeline, zoomControls } from "./timeline.ts";
import { runChips, verdict } from "./verdict.ts";
import { worstTables } from "./worst.ts";

function cards(name: string, panes: Pane[], content: (pane: Pane) => Child | Child[]): HTMLElement {
  return el(
    "div",
    { class: `runs ${name}${panes.length % 3 === 0 ? " threes" : ""}` },
    panes.map((pane) => el("div", { class: "card" }, panes.length > 1 && el("h3", {}, pane.label), content(pane))),
  );
}

function timelines(panes: Pane[]): HTMLElement {
  const peaks = peaksOf(panes.map(({ view }) => view));
  const tracks = cards("timelines", panes, (pane) => timeline(pane, peaks));
  return section("timeline", "Timeline", el("div", {}, highlightCaption(panes), tracks), zoomControls());
}

/** A `live` page has its timeline first, so that new findings do not move it. */
function runParts(title: string, panes: Pane[], live: boolean): Child[] {
  const views = panes.map(({ view }) => view);
  const only = panes.length === 1 ? panes[0] : undefined;
  const diagnosis = only
    ? section("findings", "Findings", el("div", {}, findings(only, false)))
    : section(
        "findings",
        "Outcomes and findings",
        cards("verdicts", panes, (pane) => [runChips(pane.view), ...verdict(pane.view), ...findings(pane, true)]),
      );
  const description = views.every((view) => view.description === views[0]?.description) && views[0]?.description;
  return [
    pageHeader(title, description ? el("p", {}, description) : null, only ? runChips(only.view) : null),
    only ? el("div", { id: "verdict" }, verdict(only.view)) : null,
    ...(live ? [timelines(panes), diagnosis] : [diagnosis, timelines(panes)]),
    section("worst", "Worst partitions and members", cards("tables", panes, worstTables)),
    section(
      "latency",
      "Latency",
      cards("latencies", panes, ({ view }) => distributions(view, views)),
    ),
    section(
      "rebalances",
      "Rebalances",
      cards("tables", panes, (pane) => rebalanceTable(pane, !only)),
    ),
    section("figures", "All figures", figures(panes)),
  ];
}

export function layOut({ title, document, comparison }: Page, panes: Pane[], live: boolean): Child[] {
  // The runs behind a document only illustrate it. Their own verdicts and findings would compete with what it says.
  if (document) return [pageHeader(title), ...documentParts(document), panes.length > 0 && timelines(panes)];
  if (!comparison) return runParts(title, panes, live);
  if (panes.length === 0) return comparisonParts(title, comparison);
  const fullTitle = panes.length === 1 ? `${title}: ${panes[0]?.label}` : `${title}: two runs side by side`;
  return [runNavigation(comparison), ...runParts(fullTitle, panes, false)];
}
