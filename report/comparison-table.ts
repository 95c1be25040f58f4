import {
  type Cell,
  type Comparison,
  cellName,
  isOnKafka,
  type Spread,
  spreadOf,
  trusted,
} from "../analysis/metrics/comparison.ts";
import { rankByDelay } from "../analysis/metrics/ranking.ts";
import { duration, listed, plural, roundedSeconds } from "../analysis/wording.ts";
import { formatOf, labelOf, METRIC_NAMES } from "./metric-names.ts";
import { describeObserved, doubtAboutLoss } from "./program-rows.ts";
import { plain, table, wrapped } from "./text.ts";

const SHOWN_REASONS = 10;

export const OPEN_NOTE =
  "open: an outage had not ended when the run did, so that row's delays would have grown further.";

interface Column {
  path: string;
  /** For the page. */
  label: string;
  heading: string;
  /** For each cell: the median, and the range or an empty string. */
  texts: [string, string][];
}

/** Breaks a long path in two, at the dot nearest its middle. */
function wrap(path: string): string {
  const dots = [...path.matchAll(/\./g)].map(({ index }) => index + 1);
  const [at] = dots.sort((a, b) => Math.abs(a - path.length / 2) - Math.abs(b - path.length / 2));
  return at === undefined ? path : `${path.slice(0, at)}\n${path.slice(at)}`;
}

function figureOf({ runs }: Cell, path: string): [string, string] {
  const spread = spreadOf(runs, path);
  const open = /recoveryMs\.(?!count)/.test(path) && spreadOf(runs, path.replace(/recoveryMs.*/, "unrecovered"))?.max;
  if (spread === null) return [open ? "open" : "-", ""];
  const [median, notes] = describeSpread(spread, formatOf(path), trusted(runs).length);
  return [`${median}${open ? " +open" : ""}`, notes];
}

function describeSpread(spread: Spread, format: (value: number) => string, runs: number): [string, string] {
  const [low, high] = [format(spread.min), format(spread.max)];
  const sameUnit = low.split(" ")[1] === high.split(" ")[1];
  const range = low === high ? [] : [`${sameUnit ? low.split(" ")[0] : low}–${high}`];
  const notes = [...range, ...(spread.runs < runs ? [`n=${spread.runs}`] : [])];
  return [format(spread.median), notes.length > 0 ? `(${notes.join(", ")})` : ""];
}

export function unverifiedSettings({ runs }: Cell): string[] {
  return runs.flatMap(({ summary }) => Object.values(summary.observed).flatMap(({ unverified }) => unverified));
}

/** Whether one of its runs ended during an outage, so that its delays are only lower bounds. */
export function hasOpenOutage({ runs }: Cell): boolean {
  return trusted(runs).some(({ metrics }) => metrics.unrecovered);
}

/** The columns that rank the cells by their total delay, and the sentences that explain them. */
export function rankingOf({ cells }: Comparison): { columns: Column[]; notes: string[] } {
  const ranking = rankByDelay(cells);
  if (ranking === "different-records")
    return { columns: [], notes: ["The rows read different records, so they are not ranked by total delay."] };
  if (ranking === null || cells.length < 2) return { columns: [], notes: [] };
  const unverified = cells.map((cell, index) => (ranking.cells[index] ? unverifiedSettings(cell) : []));
  const ranks = ranking.cells.map((each, index): [string, string] => [
    each ? `${each.rank}${unverified[index]?.length ? "?" : ""}` : "-",
    "",
  ]);
  const unseen = listed(unverified.flat());
  const totals = cells.map((cell, index): [string, string] => {
    const spread = ranking.cells[index]?.totalDelayMs;
    if (!spread) return ["-", ""];
    const [median, notes] = describeSpread(spread, roundedSeconds, trusted(cell.runs).length);
    return [`${median}${hasOpenOutage(cell) ? " +open" : ""}`, notes];
  });
  return {
    columns: [
      { path: "rank", label: "Rank", heading: "rank", texts: ranks },
      { path: "total", label: "Total delay, record-seconds", heading: "total delay\nrecord-s", texts: totals },
    ],
    notes: [
      `Rank is by the total delay of the records from ${duration(ranking.fromMs)} on. Rows that do not clearly differ share a rank.`,
      ...(ranking.cells.some((each) => each?.losesRecords)
        ? ["Rows that lose records rank behind those that do not."]
        : []),
      ...(unseen
        ? [`?: the lab cannot see whether the program used ${unseen}. If it did not, the rank says nothing about that.`]
        : []),
    ],
  };
}

/** The default metrics, without those that are zero or unknown in every row. */
export function metricsToShow({ cells }: Comparison): string[] {
  const hasValue = (path: string): boolean =>
    cells.some((cell) => spreadOf(cell.runs, path)?.max || figureOf(cell, path)[0] === "open");
  // The number of replicas is a result only if pools were scaled, and to different sizes in different runs.
  const replicas = cells.flatMap(({ runs }) => runs.map(({ summary }) => summary.metrics.replicas));
  const scaledDifferently =
    replicas.some(({ min, max }) => min !== max) && new Set(replicas.map(({ max }) => max)).size > 1;
  return Object.keys(METRIC_NAMES).filter((path) =>
    path === "replicas.max" ? scaledDifferently : path === "rebalances" || hasValue(path),
  );
}

function verdictOf({ runs }: Cell): string {
  const counts = ["pass", "fail", "disturbed"].flatMap((verdict) => {
    const count = runs.filter(({ summary }) => summary.verdict === verdict).length;
    return count > 0 ? [`${count} ${verdict === "pass" ? verdict : verdict.toUpperCase()}`] : [];
  });
  return counts.join(", ") || "not run";
}

export function columnsOf(cells: Cell[], metrics: string[]): Column[] {
  return metrics.map((path) => ({
    path,
    label: labelOf(path),
    heading: METRIC_NAMES[path]?.[1] ?? wrap(path),
    texts: cells.map((cell) => figureOf(cell, path)),
  }));
}

/** The metrics that count something that may or may not happen in a run. */
const COUNTS =
  /(^|\.)(rebalances|failedMembers|livenessKills|unrecovered|(evictions|causes)\.\w+|records\.(late|skipped|duplicated))$/;

export const MEANS_NOTE = "Means, and the share of runs in which it happened at all:";

/**
 * A median hides what happens in fewer than half of the runs. These columns have the means of the chosen metrics, or
 * else of the counts. There are none if every seed gave the same figures.
 */
export function meanColumns(comparison: Comparison, chosen: string[]): Column[] {
  const { cells } = comparison;
  const paths = chosen.length > 0 ? chosen : metricsToShow(comparison).filter((path) => COUNTS.test(path));
  const varies = (path: string): boolean =>
    cells.some(({ runs }) => spreadOf(runs, path)?.min !== spreadOf(runs, path)?.max);
  return columnsOf(cells, paths.filter(varies)).map(({ path, label, heading }) => ({
    path,
    label: `${label}, mean`,
    heading,
    texts: cells.map(({ runs }) => {
      const spread = spreadOf(runs, path);
      if (!spread) return ["-", ""];
      if (!COUNTS.test(path)) return [formatOf(path)(spread.mean), ""];
      const { mean, shareAboveZero } = spread;
      // Rounding must not turn "nearly always" into "always", or "seldom" into "never".
      const percent = shareAboveZero % 1 === 0 ? 100 * shareAboveZero : Math.min(99, Math.max(1, 100 * shareAboveZero));
      return [mean < 100 ? String(Number(mean.toPrecision(3))) : formatOf(path)(mean), `(${Math.round(percent)}%)`];
    }),
  }));
}

function meanLines(comparison: Comparison, chosen: string[], width: number): string[] {
  const columns = meanColumns(comparison, chosen);
  const isTooWide = (): boolean => linesOf(comparison, columns, false).some((line) => line.length > width);
  while (chosen.length === 0 && columns.length > 0 && isTooWide()) columns.pop();
  return columns.length > 0 ? ["", MEANS_NOTE, ...linesOf(comparison, columns, false)] : [];
}

/** The table of means, for a document. It has no rows if there is nothing to show. */
export function meanRows(comparison: Comparison, chosen: string[]): string[][] {
  const columns = meanColumns(comparison, chosen);
  return columns.length > 0 ? documentRows(comparison, columns) : [];
}

/** With `stacked`, the spreads go on a line below their medians. */
function layOut(comparison: Comparison, columns: Column[], stacked: boolean) {
  const { cells, varied } = comparison;
  const mode = isOnKafka(comparison) ? "live on Kafka" : comparison.mode;
  const hasVariants = varied.length === 0 || cells.some(({ variant }) => variant !== null);
  const labels = [...(hasVariants ? ["variant"] : []), ...varied.map(wrap), "mode", "runs"];
  const rows = cells.flatMap((cell, index) => {
    const label = [...(hasVariants ? [cell.variant ?? "base"] : []), ...varied.map((key) => cell.values[key] ?? "")];
    const texts = columns.map((column): [string, string] => column.texts[index] ?? ["", ""]);
    const first = [
      ...label,
      mode,
      verdictOf(cell),
      ...texts.map((text) => (stacked ? text[0] : text.join(" ").trim())),
    ];
    const spreads = texts.map(([, spread]) => spread);
    return stacked && spreads.some(Boolean) ? [first, [...labels.map(() => ""), ...spreads]] : [first];
  });
  return { headings: [...labels, ...columns.map(({ heading }) => heading)], rows, labels: labels.length };
}

/** The whole table, for a document. */
export function comparisonRows(comparison: Comparison, metrics: string[]): string[][] {
  return documentRows(comparison, [...rankingOf(comparison).columns, ...columnsOf(comparison.cells, metrics)]);
}

function documentRows(comparison: Comparison, columns: Column[]): string[][] {
  const labelled = columns.map((column) => ({ ...column, heading: column.label }));
  const { headings, rows } = layOut(comparison, labelled, false);
  return [headings.map((heading) => heading.replace("\n", "")), ...rows];
}

function linesOf(comparison: Comparison, columns: Column[], stacked: boolean): string[] {
  const { headings, rows, labels } = layOut(comparison, columns, stacked);
  const halves = headings.map((heading) => heading.split("\n"));
  return table([halves.map((half) => half.at(-2) ?? ""), halves.map((half) => half.at(-1) ?? ""), ...rows], labels);
}

/** What the programs really used in each row, and what the lab could not check, so that no pass says more than it should. */
export function programLines({ cells }: Comparison): string[] {
  const lines = cells.flatMap((cell) =>
    Object.entries(cell.runs[0]?.summary.observed ?? {}).map(([pool, observed], _, pools) => {
      const unverified = observed.unverified.length > 0 ? `; unverified: ${observed.unverified.join(", ")}` : "";
      return plain(
        `  ${cellName(cell)}${pools.length > 1 ? `, ${pool}` : ""}: ${describeObserved(observed)}${unverified}`,
      );
    }),
  );
  const refused = cells.flatMap(({ runs }) => runs.flatMap(({ summary }) => summary.refused));
  const refusals = refused.map(({ api, error, advice }) => plain(`Refused: ${api} (${error}). ${advice}`));
  const doubts = cells.flatMap((cell) =>
    trusted(cell.runs).flatMap((summary) => {
      const doubt = doubtAboutLoss(summary);
      return doubt ? plain(`${cellName(cell)}, seed ${summary.seed}: the lab ${doubt}.`) : [];
    }),
  );
  return [...(lines.length > 0 ? ["What the program used:", ...lines] : []), ...new Set(refusals), ...doubts];
}

export function seedsNote({ seeds }: Comparison): string {
  return seeds.length > 1
    ? `Medians (least–most) over seeds ${seeds[0]} to ${seeds.at(-1)}.`
    : `Seed ${seeds[0]} only; --seeds 5 shows the spread.`;
}

export function reasonLines({ cells }: Comparison): string[] {
  const all = cells.flatMap((cell) =>
    cell.runs
      .filter(({ summary }) => summary.verdict !== "pass")
      .map(({ summary: { verdict, seed, reasons } }) => {
        const what = verdict === "fail" ? "FAIL" : "DISTURBED, left out of the medians";
        return plain(`${what}: ${cellName(cell)}, seed ${seed}: ${reasons[0]}`);
      }),
  );
  const more = all.length - SHOWN_REASONS;
  return more > 0 ? [...all.slice(0, SHOWN_REASONS), `… and ${plural(more, "more run")}.`] : all;
}

/** One table within `width`, unless `chosen` asks for more than fits. */
export function comparisonLines(comparison: Comparison, chosen: string[], width: number): string[] {
  const ranking = chosen.length > 0 ? { columns: [], notes: [] } : rankingOf(comparison);
  const columns = [
    ...ranking.columns,
    ...columnsOf(comparison.cells, chosen.length > 0 ? chosen : metricsToShow(comparison)),
  ];
  const fits = (lines: string[]): boolean => lines.every((line) => line.length <= width);
  const left: string[] = [];
  let lines = linesOf(comparison, columns, false);
  if (!fits(lines)) lines = linesOf(comparison, columns, true);
  while (!fits(lines) && chosen.length === 0 && columns.length > ranking.columns.length + 1) {
    // A column that is the same in every row is dropped first, unless it is a delay or counts evicted or failed members.
    const same = columns.findLastIndex(
      ({ path, texts }) =>
        !/^(rank|total|delayMs.max|evictions|failed)/.test(path) && texts.every(([median]) => median === texts[0]?.[0]),
    );
    left.unshift(...columns.splice(comparison.cells.length > 1 ? same : -1, 1).map(({ path }) => path));
    lines = linesOf(comparison, columns, true);
  }
  const isOpen = columns.some(({ texts }) => texts.some(([median]) => median.endsWith("open")));
  return [
    ...lines,
    "",
    seedsNote(comparison),
    ...ranking.notes.flatMap((note) => wrapped(note, width)),
    ...(isOpen ? wrapped(OPEN_NOTE, width) : []),
    ...(left.length > 0 ? [`No room for ${plural(left.length, "figure")}, such as --metric ${left[0]}`] : []),
    ...meanLines(comparison, chosen, width),
    ...programLines(comparison),
    ...reasonLines(comparison),
  ];
}
