// The page of a comparison: its ranked table, and the runs that the table links to.
import { type Cell, type Comparison, cellName, isOnKafka, spreadOf } from "../../analysis/metrics/comparison.ts";
import { rankByDelay } from "../../analysis/metrics/ranking.ts";
import { groupBy } from "../../util/collections.ts";
import {
  columnsOf,
  hasOpenOutage,
  meanColumns,
  metricsToShow,
  OPEN_NOTE,
  programLines,
  rankingOf,
  seedsNote,
} from "../comparison-table.ts";
import { renderPage, type Stored } from "../html.ts";
import { bestOf } from "./best-rows.ts";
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

function runLinks({ runs }: Cell, rowIndex: number, { packedViews }: ComparisonSources): RunLink[] {
  return runs.map(({ folder, summary: { seed, verdict, reasons } }) => {
    return { id: `row${rowIndex + 1}-seed${seed}`, seed, folder, verdict, reasons, isStored: packedViews.has(folder) };
  });
}

function comparisonView(comparison: Comparison, chosen: string[], sources: ComparisonSources): ComparisonView {
  const { cells, varied, seeds } = comparison;
  const paths = chosen.length > 0 ? chosen : metricsToShow(comparison);
  const ranking = rankingOf(comparison);
  const columns = [...ranking.columns, ...columnsOf(cells, paths)];
  const means = meanColumns(comparison, chosen);
  const ranked = rankByDelay(cells);
  const ranks = ranked === "different-records" ? [] : (ranked?.cells ?? []);
  const { best, headline } = bestOf(cells, ranks);
  const settings = settingsByCell(cells, sources.yamls);
  const rowOf = ([index, cell]: [number, Cell]): ComparisonRow => {
    const { rank, totalDelayMs } = ranks[index] ?? {};
    const medianOf = (path: string): number | undefined =>
      path === "rank" ? rank : (path === "total" ? totalDelayMs : spreadOf(cell.runs, path))?.median;
    return {
      name: cellName(cell),
      settings: settings.get(cell) ?? [],
      isBest: best.includes(cell),
      hasOpenOutage: hasOpenOutage(cell),
      figures: columns.map(({ path, texts }) => {
        const [text, spread] = texts[index] ?? ["", ""];
        // An outage that never ended sorts as longer than any that did.
        const isEndless = path !== "total" && text.endsWith("open");
        return { text, spread, value: isEndless ? Number.MAX_VALUE : (medianOf(path) ?? null) };
      }),
      means: means.map(({ path, texts }) => {
        const [text, spread] = texts[index] ?? ["", ""];
        return { text, spread, value: spreadOf(cell.runs, path)?.mean ?? null };
      }),
      runs: runLinks(cell, index, sources),
    };
  };
  const rankOf = (index: number): number => ranks[index]?.rank ?? cells.length + 1;
  const totalOf = (index: number): number => ranks[index]?.totalDelayMs.median ?? 0;
  const [key] = varied;
  return {
    description: sources.description.trim(),
    facts: [comparison.mode === "sim" ? "simulated" : "live", ...(isOnKafka(comparison) ? ["on real Kafka"] : [])],
    headline,
    plannedRuns: cells.length * seeds.length,
    columns: columns.map(({ label }) => label),
    meanColumns: means.map(({ label }) => label),
    rows: [...cells.entries()].sort(([a], [b]) => rankOf(a) - rankOf(b) || totalOf(a) - totalOf(b)).map(rowOf),
    notes: [
      seedsNote(comparison),
      ...ranking.notes,
      ...(cells.some(hasOpenOutage) ? [OPEN_NOTE] : []),
      ...programLines(comparison),
    ],
    sweep: key === undefined ? null : sweepOf(key, comparison, paths),
  };
}

/** The first view of a comparison's page, and the runs that the page has room for. */
export function comparisonPage(
  comparison: Comparison,
  chosen: string[],
  sources: ComparisonSources,
): { view: ComparisonView; stored: Stored[] } {
  const packedViews = viewsToStore(comparison, sources.packedViews);
  const view = comparisonView(comparison, chosen, { ...sources, packedViews });
  const stored = view.rows.flatMap(({ runs }) =>
    runs.flatMap(({ id, folder, isStored }) => (isStored ? [{ id, packed: packedViews.get(folder) as string }] : [])),
  );
  return { view, stored };
}

/** The text of a comparison's report.html. */
export function renderComparison(comparison: Comparison, chosen: string[], sources: ComparisonSources): string {
  const { view, stored } = comparisonPage(comparison, chosen, sources);
  return renderPage({ title: comparison.scenario, runs: [], comparison: view }, stored);
}
