// Which rows of a comparison are marked best, and the headline that says so.
import { type Cell, cellName } from "../../analysis/metrics/comparison.ts";
import type { Ranking } from "../../analysis/metrics/ranking.ts";
import { listed } from "../../analysis/wording.ts";
import { groupBy } from "../../util/collections.ts";
import { hasOpenOutage, unverifiedSettings } from "../comparison-table.ts";

interface RankedRow {
  cell: Cell;
  rank: number;
  losesRecords: boolean;
}

/** What keeps a row with the lowest delay from being the best. A run may have failed because its fault never fired. */
function objectionTo({ cell, losesRecords }: RankedRow): string | null {
  if (losesRecords) return "records were lost";
  if (cell.runs.some(({ summary }) => summary.verdict === "fail")) return "a run failed";
  return hasOpenOutage(cell) ? "an outage had not ended when the run did" : null;
}

function namesOf(rows: RankedRow[]): string {
  return listed(rows.map(({ cell }) => cellName(cell)));
}

/** Nothing is said if a program may not have used the settings of a row. */
export function bestOf(cells: Cell[], ranks: Ranking["cells"]): { best: Cell[]; headline: string } {
  const ranked = cells.flatMap((cell, index): RankedRow[] => (ranks[index] ? [{ cell, ...ranks[index] }] : []));
  if (ranked.length < 2 || ranked.some(({ cell }) => unverifiedSettings(cell).length > 0))
    return { best: [], headline: "" };
  const first = ranked.filter(({ rank }) => rank === 1);
  const rows = ranked.length < cells.length ? "ranked rows" : "rows";
  if (first.length === ranked.length)
    return { best: [], headline: `The ${rows} do not clearly differ in total message delay.` };

  const byObjection = groupBy(first, objectionTo);
  const objections = [...byObjection].flatMap(([objection, own]) => {
    if (objection === null) return [];
    return own.length === first.length ? ` But ${objection}.` : ` But with ${namesOf(own)}, ${objection}.`;
  });
  const onlyOthersLose = ranked.some(({ losesRecords }) => losesRecords) && !first[0]?.losesRecords;
  const among = onlyOthersLose || ranked.length < cells.length ? `, of the ${rows}` : "";
  const which = onlyOthersLose ? " that lose no records" : "";
  return {
    best: (byObjection.get(null) ?? []).map(({ cell }) => cell),
    headline: `The total message delay is lowest with ${namesOf(first)}${among}${which}.${objections.join("")}`,
  };
}
