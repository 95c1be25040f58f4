import { duration } from "../../analysis/wording.ts";
import type { Sequence, SequenceRow } from "../view/types.ts";
import { svg } from "./dom.ts";

const GUTTER = 76;
const ROW = 24;
const HEAD = 34;
/** The first member's column is further from the coordinator's, to leave room for the labels of the arrows. */
const FIRST_GAP = 280;
const GAP = 136;
const COORDINATOR_X = GUTTER + 96;
const CHARACTER_WIDTH = 6.6;
/** Rows are evenly spaced, so a wait this long gets a row of its own. */
const LONG_WAIT_MS = 400;

function columnX(member: number | null): number {
  return member === null ? COORDINATOR_X : COORDINATOR_X + FIRST_GAP + member * GAP;
}

function box(x: number, y: number, text: string, kind: string): SVGElement {
  const width = text.length * CHARACTER_WIDTH + 14;
  return svg(
    "g",
    { class: kind },
    svg("rect", { x: x - width / 2, y: y - 10, width, height: 20, rx: 5 }),
    svg("text", { x, y: y + 4, "text-anchor": "middle" }, text),
  );
}

function drawRow({ member, kind, text, count }: SequenceRow, y: number): SVGElement {
  if (kind === "note" || kind === "fault" || kind === "alarm") return box(columnX(member), y, text, kind);
  const [fromX, toX] = kind === "request" ? [columnX(member), COORDINATOR_X] : [COORDINATOR_X, columnX(member)];
  const back = kind === "request" ? 7 : -7;
  const label = `${kind === "fenced" ? "✕ fenced: " : ""}${text}${count > 1 ? ` ×${count}` : ""}`;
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
  const width = columnX(Math.max(0, members.length - 1)) + 100;
  const body: SVGElement[] = [];
  let height = 16;
  const offsetOf = (atMs: number): string =>
    `${atMs < startMs ? "−" : "+"}${(Math.abs(atMs - startMs) / 1000).toFixed(3)} s`;
  for (const [index, row] of rows.entries()) {
    const { atMs } = row;
    const last = rows[index - 1];
    if (last && atMs - last.atMs >= LONG_WAIT_MS) {
      body.push(drawWait(atMs - last.atMs, height, width));
      height += ROW;
    }
    const offset = offsetOf(atMs);
    if (!last || offset !== offsetOf(last.atMs))
      body.push(svg("text", { class: "when", x: GUTTER, y: height + 4, "text-anchor": "end" }, offset));
    body.push(drawRow(row, height));
    height += ROW;
  }
  const columns = [null, ...members.keys()];
  const heads = columns.map((member) => {
    const name = member === null ? "coordinator" : (members[member] ?? "");
    const head = box(
      columnX(member),
      HEAD / 2,
      name.length > 18 ? `${name.slice(0, 8)}…${name.slice(-9)}` : name,
      "head",
    );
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
