// What the reader is looking at, as the part of the page's address after the "#".

/** A rebalance or a finding, in one of the runs that are shown. */
interface Selection {
  pane: number;
  key: string;
}

export type Period = [fromMs: number, toMs: number];

export interface Place {
  /** The ids of the comparison's runs that are open. With none, the page shows the comparison's table. */
  runs: string[];
  zoom: Period | null;
  /** The rebalance whose messages are open. */
  rebalance: Selection | null;
  highlight: Selection | null;
  /** The metric of the comparison's chart. */
  metric: string | null;
}

export const DEFAULT_PLACE: Place = { runs: [], zoom: null, rebalance: null, highlight: null, metric: null };

const MAX_RUNS = 2;

/** The first run's selection is its key alone. That of another is, say, `2~5`. */
function readSelection(text: string | null): Selection | null {
  if (text === null) return null;
  const [, pane = "1", key = text] = /^(\d+)~(.*)$/.exec(text) ?? [];
  return { pane: Number(pane) - 1, key };
}

/** Returns null for a malformed address. Whether the page has what an address names is not checked here. */
export function readAddress(hash: string): Place | null {
  const parts = new URLSearchParams(hash.slice(1));
  const [, from, to] = /^(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)$/.exec(parts.get("zoom") ?? "") ?? [];
  const zoom: Period | null = Number(from) < Number(to) ? [Number(from) * 1000, Number(to) * 1000] : null;
  const runs = parts.getAll("run");
  if ((parts.has("zoom") && zoom === null) || runs.length > MAX_RUNS) return null;
  const [rebalance, highlight] = [readSelection(parts.get("rebalance")), readSelection(parts.get("highlight"))];
  return { runs, zoom, rebalance, highlight, metric: parts.get("metric") };
}

export function addressOf({ runs, zoom, rebalance, highlight, metric }: Place): string {
  const digits = zoom && zoom[1] - zoom[0] < 1_000 ? 6 : 3;
  const selected = (each: Selection | null): string | null =>
    each && (each.pane === 0 ? each.key : `${each.pane + 1}~${each.key}`);
  const parts = [
    ...runs.map((id) => ["run", id]),
    ["zoom", zoom?.map((timeMs) => Number((timeMs / 1000).toFixed(digits))).join("-")],
    ["rebalance", selected(rebalance)],
    ["highlight", selected(highlight)],
    ["metric", metric],
  ];
  return `#${parts.flatMap(([name, value]) => (value ? `${name}=${encodeURIComponent(value)}` : [])).join("&")}`;
}
