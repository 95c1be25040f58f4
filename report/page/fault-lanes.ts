// The lanes for the steps of the timeline.
import { number } from "../../analysis/wording.ts";
import { groupBy } from "../../util/collections.ts";
import type { FaultView, RunView } from "../view/types.ts";
import type { Lanes } from "./lanes.ts";
import { APPEARANCES, colour } from "./palette.ts";
import type { Pen } from "./pen.ts";
import { formatPeriod, MARGIN, time } from "./time-axis.ts";

/** With more firings than this, as from a repeated step, each kind of step gets one lane. */
const MAX_NAMED = 12;
/** In one tooltip. */
const MAX_DESCRIBED = 4;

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

/** Firings that overlap become one bar, which counts them. */
function merged(faults: FaultView[]): FaultView[] {
  const bars: FaultView[] = [];
  let count = 0;
  for (const fault of faults) {
    const last = bars.at(-1);
    if (last && fault.startMs <= last.endMs) {
      const label = `${fault.kind} ×${number(++count)}`;
      Object.assign(last, { endMs: Math.max(last.endMs, fault.endMs), label, text: label });
    } else {
      bars.push({ ...fault });
      count = 1;
    }
  }
  return bars;
}

function describe({ text, startMs, endMs }: FaultView): string {
  return `${text} (${formatPeriod(startMs, endMs)})`;
}

export function faultLanes({ faults }: RunView): Lanes {
  const isCrowded = faults.length > MAX_NAMED;
  const lanes = isCrowded ? [...groupBy(faults, ({ kind }) => kind).values()] : spacedOut(faults);
  const bars = isCrowded ? lanes.map(merged) : lanes;
  const kindLabel = (own: FaultView[]): string => `${own[0]?.kind}${own.length > 1 ? ` ×${number(own.length)}` : ""}`;
  const labels = isCrowded ? lanes.map(kindLabel) : ["Faults"];
  return {
    title: `Faults: ${(isCrowded ? labels : faults.map(({ text }) => text)).join(". ")}`,
    count: lanes.length,
    laneHeight: 20,
    label: (lane) => labels[lane] ?? "",
    paint: (pen, lane) => paint(pen, bars[lane] ?? [], isCrowded),
    tooltipAt(lane, atMs, pixelMs) {
      const begun = (lanes[lane] ?? []).filter(({ startMs }) => startMs <= atMs + 3 * pixelMs);
      const active = begun.filter(({ endMs }) => atMs <= endMs + 3 * pixelMs);
      // The pointer may be on the label beside a short bar.
      const found = active.length > 0 ? active : begun.slice(-1).filter(({ endMs }) => atMs <= endMs + 100 * pixelMs);
      const [first] = found;
      if (!first) return null;
      const more = found.length > MAX_DESCRIBED ? [`And ${number(found.length - MAX_DESCRIBED)} more.`] : [];
      const title = found.length > 1 ? kindLabel(found) : first.label;
      return { lines: [title, ...found.slice(0, MAX_DESCRIBED).map(describe), ...more] };
    },
  };
}
