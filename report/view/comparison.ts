// The page of a comparison: its ranked table, and the runs that the table links to.
import { type Cell, type ComparedRun, type Comparison, cellName, spreadOf } from "../../analysis/metrics/comparison.ts";
import { rankByDelay } from "../../analysis/metrics/ranking.ts";
import { groupBy } from "../../util/collections.ts";
import { columnsOf, metricsToShow, programLines, rankingOf, seedsNote } from "../comparison-table.ts";
import { renderPage } from "../html.ts";
import { differencesOf } from "./row-settings.ts";
import { sweepOf } from "./sweep.ts";
import type { ComparisonRow, ComparisonView, RunLink } from "./types.ts";

/** A larger file is slow to open, and too large to attach to a ticket. */
const MAX_STORED_CHARACTERS = 24 * 2 ** 20;

export interface ComparisonSources {
  description: string;
  /** Each cell's scenario file, as it was played. */
  yamls: string[];
  /** The views that `pack` made, by the run's folder. */
  packedViews: Map<string, string>;
}

/** The views that fit the page, by folder: each row's first run, then the runs that did not pass, then the rest. */
function viewsToStore({ cells }: Comparison, packedViews: Map<string, string>): Map<string, string> {
  const all = cells.flatMap(({ runs }) => runs);
  const firsts = cells.flatMap(({ runs }) => runs.slice(0, 1));
  const stored = new Map<string, string>();
  let room = MAX_STORED_CHARACTERS;
  for (const { folder } of new Set([...firsts, ...all.filter(({ summary }) => summary.verdict !== "pass"), ...all])) {
    const packed = packedViews.get(folder);
    if (packed === undefined || packed.length > room) continue;
    room -= packed.length;
    stored.set(folder, packed);
  }
  return stored;
}

/** A row's name already gives its varied values, so it is compared with the other variants that have the same ones. */
function settingsByCell(cells: Cell[], yamls: string[]): Map<Cell, string[]> {
  const settings = new Map<Cell, string[]>();
  for (const peers of groupBy([...cells.entries()], ([, { values }]) => JSON.stringify(values)).values()) {
    const differences = differencesOf(peers.map(([index]) => yamls[index] ?? "{}"));
    for (const [position, [, cell]] of peers.entries()) settings.set(cell, differences[position] ?? []);
  }
  return settings;
}

function runId(rowIndex: number, { summary }: ComparedRun): string {
  return `row${rowIndex + 1}-seed${summary.seed}`;
}

export function comparisonView(comparison: Comparison, chosen: string[], sources: ComparisonSources): ComparisonView {
  const { cells, varied, seeds } = comparison;
  const paths = chosen.length > 0 ? chosen : metricsToShow(comparison);
  const ranking = rankingOf(comparison);
  const columns = [...ranking.columns, ...columnsOf(cells, paths)];
  const ranked = rankByDelay(cells);
  const ranks = ranking.columns.length > 0 && ranked !== "different-records" ? (ranked?.cells ?? []) : [];
  const hasLosers = ranks.some((each) => each !== null && each.rank > 1);
  const settings = settingsByCell(cells, sources.yamls);
  const rows = cells.map((cell, index): ComparisonRow => {
    const rank = ranks[index] ?? null;
    const medianOf = (path: string): number | null | undefined =>
      path === "rank" ? rank?.rank : path === "total" ? rank?.totalDelayMs.median : spreadOf(cell.runs, path)?.median;
    return {
      name: cellName(cell),
      settings: settings.get(cell) ?? [],
      rank: rank?.rank ?? null,
      isBest: hasLosers && rank?.rank === 1,
      figures: columns.map(({ path, texts }) => {
        const [text, spread] = texts[index] ?? ["", ""];
        // An outage that never ended sorts as longer than any that did.
        return { text, spread, value: text.endsWith("open") ? Number.MAX_VALUE : (medianOf(path) ?? null) };
      }),
      runs: cell.runs.map((run): RunLink => {
        const { seed, verdict, reasons } = run.summary;
        const isStored = sources.packedViews.has(run.folder);
        return { id: runId(index, run), seed, folder: run.folder, verdict, reasons, isStored };
      }),
    };
  });
  const isOpen = rows.some(({ figures }) => figures.some(({ text }) => text.endsWith("open")));
  const [key] = varied;
  return {
    description: sources.description.trim(),
    facts: [comparison.mode === "sim" ? "simulated" : "live"],
    plannedRuns: cells.length * seeds.length,
    columns: columns.map(({ label }) => label),
    rows: rows.sort((a, b) => (a.rank ?? cells.length + 1) - (b.rank ?? cells.length + 1)),
    notes: [
      seedsNote(comparison),
      ...ranking.notes,
      ...(isOpen
        ? ["open: an outage had not ended when the run did, so that row's delays would have grown further."]
        : []),
      ...programLines(comparison),
    ],
    sweep: key === undefined ? null : sweepOf(key, comparison, paths),
  };
}

/** The text of a comparison's report.html. */
export function renderComparison(comparison: Comparison, chosen: string[], sources: ComparisonSources): string {
  const packedViews = viewsToStore(comparison, sources.packedViews);
  const view = comparisonView(comparison, chosen, { ...sources, packedViews });
  const stored = view.rows.flatMap(({ runs }) =>
    runs.flatMap(({ id, folder, isStored }) => (isStored ? [{ id, packed: packedViews.get(folder) as string }] : [])),
  );
  return renderPage({ title: comparison.scenario, runs: [], comparison: view }, stored);
}
