// A rebalance's messages as a list, for a phone or paper, where the diagram's columns do not fit.
import { duration } from "../../analysis/wording.ts";
import { shortNames } from "../view/short-names.ts";
import type { Sequence, SequenceRow } from "../view/types.ts";
import { el } from "./dom.ts";
import { isMessage, timedRows } from "./sequence-rows.ts";

const MAX_NAME_LENGTH = 26;

function partiesOf(row: SequenceRow, names: string[]): string {
  const name = names[row.member ?? -1] ?? "coordinator";
  if (!isMessage(row)) return name;
  return row.kind === "request" ? `${name} → coordinator` : `coordinator → ${name}`;
}

export function sequenceList({ members, rows }: Sequence, startMs: number): HTMLElement {
  const short = shortNames(members, (text) => text.length <= MAX_NAME_LENGTH);
  const names = members.map((name) => short.get(name) ?? name);
  const items = timedRows(rows, startMs).flatMap((row) => [
    row.longWaitMs !== null && el("li", { class: "wait" }, `${duration(row.longWaitMs)} later`),
    el(
      "li",
      { class: row.kind },
      el("span", { class: "when" }, row.when),
      el("span", { class: "parties" }, partiesOf(row, names)),
      el("span", { class: "label" }, row.label),
    ),
  ]);
  return el("ol", { class: "messages" }, items);
}
