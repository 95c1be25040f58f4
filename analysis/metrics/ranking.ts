// Ranks the cells of a comparison by their total message delay.

import { sum } from "../../util/collections.ts";
import type { Summary } from "../summary.ts";
import { type Cell, type Spread, spreadOver } from "./comparison.ts";
import { totalsOverSameRecords } from "./delay.ts";

/** Totals or counts of records that differ by less than this share are taken as equal. */
const SAME_WITHIN = 0.01;
/** Fewer runs than this do not show their own noise. Two live runs of one scenario can differ by over a tenth. */
const ENOUGH_RUNS = 3;
const SAME_WITHIN_FEW_RUNS = 0.25;
/** A cell ranks behind another only if it has more delay in this share of all pairs of their runs. */
const CLEARLY = 0.75;

export interface Ranking {
  /** The totals are over the records that reached the log from this time on. */
  fromMs: number;
  /** In the cells' order. It is null for a cell without a trusted run whose delay is known. */
  cells: ({ totalDelayMs: Spread; rank: number; losesRecords: boolean } | null)[];
}

interface Entry {
  totalsMs: number[];
  totalDelayMs: Spread;
  count: number;
  lost: number;
  /** Whether most of its runs ended during an outage, so that their totals would have grown further. */
  isOpen: boolean;
}

/** A run whose program ignored the cell's settings says nothing about them. */
function isRankable({ verdict, observed }: Summary): boolean {
  return verdict !== "disturbed" && Object.values(observed).every(({ ignored }) => ignored.length === 0);
}

function isClearlyWorse(entry: Entry, than: Entry): boolean {
  if (entry.lost > 0 !== than.lost > 0) return entry.lost > 0;
  const hasEnough = Math.min(entry.totalsMs.length, than.totalsMs.length) >= ENOUGH_RUNS;
  const factor = 1 + (hasEnough ? SAME_WITHIN : SAME_WITHIN_FEW_RUNS);
  const worse = entry.totalsMs.map((ms) => than.totalsMs.filter((other) => ms > other * factor).length);
  return sum(worse) >= CLEARLY * entry.totalsMs.length * than.totalsMs.length;
}

function ranksOf(entries: Entry[]): Map<Entry, number> {
  // A lost record has no delay, so losing records must not earn a better rank.
  const sorted = entries.toSorted(
    (a, b) => Math.sign(a.lost) - Math.sign(b.lost) || a.totalDelayMs.median - b.totalDelayMs.median,
  );
  const ties: Entry[][] = [];
  for (const entry of sorted) {
    const tie = ties.at(-1);
    if (tie && !isClearlyWorse(entry, tie[0] as Entry)) tie.push(entry);
    else ties.push([entry]);
  }
  // A total that was still growing does not tie with one that is final.
  const shares = ties.flatMap((tie) => [tie.filter(({ isOpen }) => !isOpen), tie.filter(({ isOpen }) => isOpen)]);
  const ranks = new Map<Entry, number>();
  for (const share of shares) {
    const rank = ranks.size + 1;
    for (const entry of share) ranks.set(entry, rank);
  }
  return ranks;
}

/** Totals cannot be compared if the cells read different records, as when they differ in rate or duration. */
export function rankByDelay(cells: Cell[]): Ranking | "different-records" | null {
  const byCell = cells.map(({ runs }) =>
    runs.flatMap(({ summary, delays }) =>
      isRankable(summary) && delays ? [{ ...delays, isOpen: Boolean(summary.metrics.unrecovered) }] : [],
    ),
  );
  const { fromMs, totals } = totalsOverSameRecords(byCell.flat());
  const entries = byCell.map((runs): Entry | null => {
    const own = totals.splice(0, runs.length);
    const totalsMs = own.map(({ totalMs }) => totalMs);
    const totalDelayMs = spreadOver(totalsMs);
    const count = sum(own.map((each) => each.count)) / runs.length;
    const lost = sum(runs.map((each) => each.lost)) / runs.length;
    const isOpen = runs.filter((each) => each.isOpen).length > runs.length / 2;
    return totalDelayMs && { totalsMs, totalDelayMs, count, lost, isOpen };
  });
  const known = entries.filter((entry) => entry !== null);
  const most = Math.max(0, ...known.map(({ count }) => count));
  if (most === 0) return null;
  if (known.some(({ count, lost }) => count + lost < most * (1 - SAME_WITHIN))) return "different-records";

  const ranks = ranksOf(known);
  return {
    fromMs,
    cells: entries.map(
      (entry) =>
        entry && { totalDelayMs: entry.totalDelayMs, rank: ranks.get(entry) as number, losesRecords: entry.lost > 0 },
    ),
  };
}
