// What the diagram and the list of a rebalance's messages both say about a row.
import type { SequenceRow } from "../view/types.ts";

/** Rows are evenly spaced, so a wait this long gets a row of its own. */
const LONG_WAIT_MS = 400;

export interface TimedRow extends SequenceRow {
  label: string;
  /** The time since the trigger. It is empty if the row before has the same. */
  when: string;
  longWaitMs: number | null;
}

export function isMessage({ kind }: SequenceRow): boolean {
  return kind === "request" || kind === "reply" || kind === "fenced";
}

export function timedRows(rows: SequenceRow[], startMs: number): TimedRow[] {
  const offsetOf = ({ atMs }: SequenceRow): string =>
    `${atMs < startMs ? "−" : "+"}${(Math.abs(atMs - startMs) / 1000).toFixed(3)} s`;
  return rows.map((row, index) => {
    const { kind, text, count, atMs } = row;
    const last = rows[index - 1];
    return {
      ...row,
      label: `${kind === "fenced" ? "✕ fenced: " : ""}${text}${count > 1 ? ` ×${count}` : ""}`,
      when: last && offsetOf(last) === offsetOf(row) ? "" : offsetOf(row),
      longWaitMs: last && atMs - last.atMs >= LONG_WAIT_MS ? atMs - last.atMs : null,
    };
  });
}
