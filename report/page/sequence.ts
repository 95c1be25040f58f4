import { duration } from "../../analysis/wording.ts";
import { shortNames } from "../view/short-names.ts";
import type { Sequence } from "../view/types.ts";
import { svg } from "./dom.ts";
import { isMessage, type TimedRow, timedRows } from "./sequence-rows.ts";

const GUTTER = 76;
const ROW = 24;
const HEAD = 34;
/** The first member's column is further from the coordinator's, to leave room for the labels of the arrows. */
const FIRST_GAP = 264;
const GAP = 128;
const COORDINATOR_X = GUTTER + 96;
const CHARACTER_WIDTH = { plain: 6.6, bold: 7.8 };
const MAX_NAME_LENGTH = 14;

function columnX(member: number | null): number {
  return member === null ? COORDINATOR_X : COORDINATOR_X + FIRST_GAP + member * GAP;
}

function box(x: number, y: number, text: string, kind: string): SVGElement {
  const width = text.length * CHARACTER_WIDTH[kind === "head" ? "bold" : "plain"] + 14;
  return svg(
    "g",
    { class: kind },
    svg("rect", { x: x - width / 2, y: y - 10, width, height: 20, rx: 5 }),
    svg("text", { x, y: y + 4, "text-anchor": "middle" }, text),
  );
}

function drawRow(row: TimedRow, y: number): SVGElement {
  const { member, kind, label } = row;
  if (!isMessage(row)) return box(columnX(member), y, label, kind);
  const [fromX, toX] = kind === "request" ? [columnX(member), COORDINATOR_X] : [COORDINATOR_X, columnX(member)];
  const back = kind === "request" ? 7 : -7;
  return svg(
    "g",
    { class: `arrow ${kind}` },
    svg("line", { x1: fromX, x2: toX, y1: y + 6, y2: y + 6 }),
    svg("path", { d: `M${toX} ${y + 6}l${back} -4v8z` }),
    svg("text", { x: columnX(member) - 12, y: y + 1, "text-anchor": "end" }, label),
  );
}

function drawWait(waitMs: number, y: number, width: number): SVGElement {
  return svg(
    "g",
    { class: "wait" },
    svg("text", { x: COORDINATOR_X - 10, y: y + 4, "text-anchor": "end" }, `${duration(waitMs)} later`),
    svg("line", { x1: COORDINATOR_X, x2: width, y1: y, y2: y }),
  );
}

/** The members' names, which do not scroll, and the messages below them. Rows are in order, not to scale. */
export function sequenceDiagram({ members, rows }: Sequence, startMs: number): SVGElement[] {
  const width = columnX(Math.max(0, members.length - 1)) + 84;
  const body: SVGElement[] = [];
  let height = 16;
  for (const row of timedRows(rows, startMs)) {
    if (row.longWaitMs !== null) {
      body.push(drawWait(row.longWaitMs, height, width));
      height += ROW;
    }
    if (row.when) body.push(svg("text", { class: "when", x: GUTTER, y: height + 4, "text-anchor": "end" }, row.when));
    body.push(drawRow(row, height));
    height += ROW;
  }
  const columns = [null, ...members.keys()];
  const short = shortNames(members, (text) => text.length <= MAX_NAME_LENGTH);
  const heads = columns.map((member) => {
    const name = members[member ?? -1] ?? "coordinator";
    const head = box(columnX(member), HEAD / 2, short.get(name) ?? name, "head");
    head.append(svg("title", {}, name));
    return head;
  });
  const lifelines = columns.map((member) =>
    svg("line", { class: "lifeline", x1: columnX(member), x2: columnX(member), y1: 0, y2: height }),
  );
  return [
    svg("svg", { class: "heads", width, height: HEAD }, ...heads),
    svg("svg", { width, height }, ...lifelines, ...body),
  ];
}
