// The first view of a comparison: the runs that did not pass, the ranked table and the chart.
import { number, plural } from "../../analysis/wording.ts";
import type { ComparisonRow, ComparisonView, RunLink } from "../view/types.ts";
import { type Child, chips, disclosure, el } from "./dom.ts";
import { pageHeader, section } from "./frame.ts";
import { isNarrow } from "./medium.ts";
import { addressOfRuns } from "./navigation.ts";
import { runsOf, sideBySideChoice } from "./run-picker.ts";
import { sweepCard } from "./sweep.ts";
import { type Column, nameColumn, table } from "./table.ts";
import { verdictLine } from "./verdict.ts";

/** Further ones are collapsed. */
const FIRST = { problems: 5, settings: 3, seeds: 10 };

function runLink(place: string, { id, isStored, verdict, seed }: RunLink, text: string): HTMLElement {
  if (!isStored) return el("span", { class: verdict }, text);
  const attributes = { id: `${place}-${id}`, href: addressOfRuns([id]), class: verdict };
  return el("a", { ...attributes, title: `Seed ${seed}: ${verdict}` }, text);
}

/** The first items, and a disclosure with the rest. */
function firstOf(id: string, items: HTMLElement[], count: number, list: (some: HTMLElement[]) => HTMLElement): Child[] {
  if (items.length <= count + 1) return [items.length > 0 && list(items)];
  const rest = items.slice(count);
  return [list(items.slice(0, count)), disclosure(id, `${number(rest.length)} more`, () => [list(rest)])];
}

function problems(comparison: ComparisonView): Child[] {
  const runs = runsOf(comparison);
  const [failed = [], disturbed = []] = ["fail", "disturbed"].map((kind) =>
    runs.filter(({ verdict }) => verdict === kind),
  );
  const missing = comparison.plannedRuns - runs.length;
  const counts = [
    failed.length > 0 && `${number(failed.length)} failed`,
    disturbed.length > 0 && `${number(disturbed.length)} disturbed and left out of the figures`,
    missing > 0 && `${number(missing)} not played`,
  ].filter(Boolean);
  if (counts.length === 0) return [];
  const items = [...failed, ...disturbed].map((run) =>
    el(
      "li",
      {},
      runLink("problem", run, run.label),
      `: ${run.reasons.join("; ")}`,
      !run.isStored && ` (in ${run.folder})`,
    ),
  );
  const verdict = disturbed.length + missing > 0 ? "disturbed" : "fail";
  return [
    verdictLine(verdict, `Of ${plural(comparison.plannedRuns, "run")}: ${counts.join(", ")}.`),
    ...firstOf("problems", items, FIRST.problems, (some) => el("ul", { class: "reasons" }, some)),
  ];
}

function nameCell(row: ComparisonRow): Child[] {
  // A row's name leads to the run that most needs a look.
  const stored = row.runs.filter(({ isStored }) => isStored);
  const run = stored.find(({ verdict }) => verdict !== "pass") ?? stored[0];
  const name = run ? runLink("row", run, row.name) : row.name;
  return [
    el("div", { class: "name" }, name),
    row.isBest && el("div", { class: "best" }, "★ best"),
    row.hasOpenOutage && el("div", { class: "open-outage" }, "△ open outage"),
  ];
}

function figureColumns(names: string[], kind: "figures" | "means"): Column<ComparisonRow>[] {
  return names.map((name, index) => ({
    name,
    isNumeric: true,
    cell: (row) => [row[kind][index]?.text ?? "", el("div", { class: "hint" }, row[kind][index]?.spread ?? "")],
    sortBy: (row) => row[kind][index]?.value ?? null,
  }));
}

function meansCard({ rows, meanColumns }: ComparisonView): HTMLElement {
  const columns = [nameColumn<ComparisonRow>("Row", ({ name }) => name), ...figureColumns(meanColumns, "means")];
  const hint =
    "A median hides what happens in fewer than half of the runs. A percentage is the share of runs in which it happened at all.";
  return el(
    "div",
    { class: "card" },
    table("means", columns, rows, { printedColumns: 7 }),
    el("p", { class: "hint" }, hint),
  );
}

function columnsOf({ rows, columns }: ComparisonView): Column<ComparisonRow>[] {
  const idOf = (row: ComparisonRow, name: string): string => `${name}-${rows.indexOf(row)}`;
  const sets: Column<ComparisonRow> = {
    name: "Sets",
    cell(row) {
      const items = row.settings.map((setting) => el("li", {}, setting));
      if (items.length === 0) return el("span", { class: "hint" }, "nothing of its own");
      return firstOf(idOf(row, "sets"), items, FIRST.settings, (some) => el("ul", { class: "sets" }, some));
    },
  };
  const seeds: Column<ComparisonRow> = {
    name: "Seeds",
    cell(row) {
      const links = row.runs.map((run) =>
        runLink("seed", run, `${run.seed}${run.verdict === "pass" ? "" : `\u00a0(${run.verdict})`}`),
      );
      if (links.length === 0) return "not run";
      return firstOf(idOf(row, "seeds"), links, FIRST.seeds, (some) => el("div", { class: "seeds" }, some));
    },
    sortBy: ({ runs }) => runs.filter(({ verdict }) => verdict === "pass").length,
  };
  const about = [...(rows.some(({ settings }) => settings.length > 0) ? [sets] : []), seeds];
  const figures = figureColumns(columns, "figures");
  // On a phone, the rank and the total delay are what shows without scrolling.
  const before = figures.splice(0, isNarrow() ? 2 : 0);
  return [{ name: "Row", cell: nameCell, sortBy: ({ name }) => name }, ...before, ...about, ...figures];
}

export function comparisonParts(title: string, comparison: ComparisonView): Child[] {
  const { description, facts, headline, plannedRuns, rows, notes, sweep } = comparison;
  const unstored = runsOf(comparison).filter(({ isStored }) => !isStored);
  const hints = [
    ...notes,
    unstored.length > 0 &&
      `This page has no room for ${plural(unstored.length, "run")}. To make the page of one, run this in the comparison's folder: rebalance-lab report ${unstored[0]?.folder}`,
  ];
  const card = el(
    "div",
    { class: "card" },
    table("comparison", columnsOf(comparison), rows, { printedColumns: 7 }),
    hints.map((hint) => hint && el("p", { class: "hint" }, hint)),
    sideBySideChoice(comparison),
  );
  return [
    pageHeader(
      title,
      description !== "" && el("p", {}, description),
      chips([...facts, plural(rows.length, "row"), plural(plannedRuns, "run")]),
    ),
    el("div", { id: "verdict" }, problems(comparison), headline !== "" && el("p", { class: "headline" }, headline)),
    section("comparison", "Comparison", card),
    comparison.meanColumns.length > 0 && section("means", "Means over the seeds", meansCard(comparison)),
    sweep && section("sweep", `Against ${sweep.key}`, sweepCard(sweep)),
  ];
}
