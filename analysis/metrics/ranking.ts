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

/** Totals cannot be compared if the cells read different records, as when they differ in rate or duration. */
export function rankByDelay(cells: Cell[]): Ranking | "different-records" | null {
  const byCell = cells.map(({ runs }) =>
    runs.flatMap(({ summary, delays }) => (isRankable(summary) && delays ? [delays] : [])),
  );
  const { fromMs, totals } = totalsOverSameRecords(byCell.flat());
  const entries = byCell.map((runs): Entry | null => {
    const own = totals.splice(0, runs.length);
    const totalsMs = own.map(({ totalMs }) => totalMs);
    const totalDelayMs = spreadOver(totalsMs);
    const count = sum(own.map((each) => each.count)) / runs.length;
    return totalDelayMs && { totalsMs, totalDelayMs, count, lost: sum(runs.map(({ lost }) => lost)) / runs.length };
  });
  const known = entries.filter((entry) => entry !== null);
  const most = Math.max(0, ...known.map(({ count }) => count));
  if (most === 0) return null;
  if (known.some(({ count, lost }) => count + lost < most * (1 - SAME_WITHIN))) return "different-records";

  // A lost record has no delay, so losing records must not earn a better rank.
  known.sort((a, b) => Math.sign(a.lost) - Math.sign(b.lost) || a.totalDelayMs.median - b.totalDelayMs.median);
  const ranks = new Map<Entry, number>();
  let first = 0;
  for (const [index, entry] of known.entries()) {
    if (isClearlyWorse(entry, known[first] as Entry)) first = index;
    ranks.set(entry, first + 1);
  }
  return {
    fromMs,
    cells: entries.map(
      (entry) =>
        entry && { totalDelayMs: entry.totalDelayMs, rank: ranks.get(entry) as number, losesRecords: entry.lost > 0 },
    ),
  };
}
