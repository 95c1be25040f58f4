// The lanes for the steps of the timeline.
import { duration, number } from "../../analysis/wording.ts";
import { groupBy } from "../../util/collections.ts";
import type { FaultView, RunView } from "../view/types.ts";
import type { Lanes } from "./lanes.ts";
import { APPEARANCES, colour } from "./palette.ts";
import type { Pen } from "./pen.ts";
import { formatPeriod, MARGIN, time } from "./time-axis.ts";

/** With more firings than this, as from a repeated step, each kind of step gets one lane. */
const MAX_NAMED = 12;

/** Steps that follow each other closely go on separate lanes, which leaves room for their names. */
function spacedOut(faults: FaultView[]): FaultView[][] {
  const lanes: FaultView[][] = [];
  const reachMs = ({ startMs, endMs }: FaultView): number =>
    endMs - startMs < time.wholeMs / 7 ? endMs + time.wholeMs / 6 : endMs;
  for (const fault of faults) {
    const free = lanes.find((lane) => lane.every((each) => reachMs(each) <= fault.startMs));
    if (free) free.push(fault);
    else lanes.push([fault]);
  }
  return lanes;
}

function paint(pen: Pen, faults: FaultView[], isCrowded: boolean): void {
  let freeX = MARGIN.left;
  for (const [index, { startMs, endMs, kind, label, text }] of faults.entries()) {
    const shownEndMs = Math.max(endMs, startMs + time.msPerPixel(pen.width) * (isCrowded ? 2 : 5));
    const [left, right, limit] = [pen.x(startMs), pen.x(shownEndMs), pen.x(faults[index + 1]?.startMs ?? Infinity)];
    const roomBefore = left - freeX;
    freeX = Math.max(freeX, right);
    if (pen.span(startMs, shownEndMs, APPEARANCES.fault, [text, label])) continue;
    // A label that is too long for its bar is written beside it, or else its kind, unless the lane's name says that.
    const fits = (name: string): boolean => pen.measure(name) + 8 <= Math.max(limit - right, roomBefore);
    const name = (isCrowded ? [label] : [label, kind]).find(fits);
    if (name === undefined) continue;
    const isAfter = pen.measure(name) + 8 <= limit - right;
    pen.write(name, isAfter ? right + 4 : left - 4 - pen.measure(name), colour("text"));
    if (isAfter) freeX = right + 4 + pen.measure(name);
  }
}

export function faultLanes({ faults }: RunView): Lanes {
  const isCrowded = faults.length > MAX_NAMED;
  const lanes = isCrowded ? [...groupBy(faults, ({ kind }) => kind).values()] : spacedOut(faults);
  const labels = lanes.map((own, lane) =>
    isCrowded ? `${own[0]?.kind} ×${number(own.length)}` : lane === 0 ? "Faults" : "",
  );
  return {
    title: `Faults: ${(isCrowded ? labels : faults.map(({ text }) => text)).join(". ")}`,
    count: lanes.length,
    laneHeight: 20,
    label: (lane) => labels[lane] ?? "",
    paint: (pen, lane) => paint(pen, lanes[lane] ?? [], isCrowded),
    tooltipAt(lane, atMs, pixelMs) {
      const fault = lanes[lane]?.findLast(({ startMs }) => startMs <= atMs + 3 * pixelMs);
      if (!fault || atMs > fault.endMs + 100 * pixelMs) return null;
      const { label, text, startMs, endMs } = fault;
      const length = endMs > startMs ? `${duration(endMs - startMs)}, from ` : "";
      return { lines: [label, text, `${length}${formatPeriod(startMs, endMs)}`] };
    },
  };
}
