// The lanes for the time axis, the faults, the rebalances and the group's state.

import { duration } from "../../analysis/wording.ts";
import { firstFrom } from "../../util/search.ts";
import type { FaultView, GroupView, RebalanceView, RunView } from "../view/types.ts";
import type { Lanes } from "./lanes.ts";
import { APPEARANCES, colour, GROUP_APPEARANCES } from "./palette.ts";
import { causeOf, openRebalance, titleOf } from "./rebalances.ts";
import { MARGIN, time } from "./time-axis.ts";

export function axisLane(): Lanes {
  return {
    title: "Time since the run began",
    count: 1,
    laneHeight: 20,
    label: () => "",
    tooltipAt: () => null,
    paint(pen) {
      pen.context.clearRect(0, 0, pen.width, 16);
      for (const { atMs, text } of time.ticks(pen.width)) {
        const width = pen.measure(text);
        pen.write(text, Math.min(pen.x(atMs) - width / 2, pen.width - width), colour("muted"));
      }
    },
  };
}

export function faultLanes({ faults }: RunView): Lanes {
  // Steps that follow each other closely go on separate lanes, which leaves room for their names.
  const lanes: FaultView[][] = [];
  const reachMs = ({ startMs, endMs }: FaultView): number =>
    endMs - startMs < time.wholeMs / 7 ? endMs + time.wholeMs / 6 : endMs;
  const isFree = (lane: FaultView[], { startMs }: FaultView): boolean => lane.every((each) => reachMs(each) <= startMs);
  for (const fault of faults) {
    const free = lanes.find((lane) => isFree(lane, fault));
    if (free) free.push(fault);
    else lanes.push([fault]);
  }
  return {
    title: `Faults: ${faults.map(({ text }) => text).join(". ")}`,
    count: lanes.length,
    laneHeight: 20,
    label: (lane) => (lane === 0 ? "Faults" : ""),
    paint(pen, lane) {
      const own = lanes[lane] ?? [];
      let freeX = MARGIN.left;
      for (const [index, { startMs, endMs, label, text }] of own.entries()) {
        const shownEndMs = Math.max(endMs, startMs + time.msPerPixel(pen.width) * 5);
        const [left, right, limit] = [pen.x(startMs), pen.x(shownEndMs), pen.x(own[index + 1]?.startMs ?? Infinity)];
        const roomBefore = left - freeX;
        freeX = right;
        if (pen.span(startMs, shownEndMs, APPEARANCES.fault, [text, label])) continue;
        // A label that is too long for its bar is written beside it, shortened to its first word if necessary.
        const fits = (name: string): boolean => pen.measure(name) + 8 <= Math.max(limit - right, roomBefore);
        const name = [label, label.split(" ")[0] ?? ""].find(fits);
        if (name === undefined) continue;
        const isAfter = pen.measure(name) + 8 <= limit - right;
        pen.write(name, isAfter ? right + 4 : left - 4 - pen.measure(name), colour("text"));
        if (isAfter) freeX = right + 4 + pen.measure(name);
      }
    },
    tooltipAt(lane, atMs, pixelMs) {
      const fault = lanes[lane]?.findLast(({ startMs }) => startMs <= atMs + 3 * pixelMs);
      return fault && atMs <= fault.endMs + 100 * pixelMs ? { lines: [fault.label, fault.text] } : null;
    },
  };
}

/** The rebalances, and below them the group's state. */
export function groupLanes(view: RunView, { id, states }: GroupView): Lanes {
  const rebalances = view.rebalances.filter(({ group }) => group === id);
  const endOf = ({ endMs }: RebalanceView): number => endMs ?? view.endMs;
  const distanceMs = (each: RebalanceView, atMs: number): number =>
    Math.max(each.startMs - atMs, atMs - endOf(each), 0);
  return {
    title: "Rebalances and the group's state. The table of rebalances lists them.",
    count: 2,
    laneHeight: 22,
    label: (lane) => (lane === 0 ? "Rebalances" : "Group state"),
    paint(pen, lane) {
      if (lane === 1) {
        // Short states are painted last, so that Stable does not cover them.
        const stableFirst = [...states.entries()].sort(
          ([, a], [, b]) => Number(b[1] === "Stable") - Number(a[1] === "Stable"),
        );
        for (const [index, [fromMs, state, generation]] of stableFirst) {
          const texts =
            state === "Stable"
              ? [`Stable, generation ${generation}`, `gen ${generation}`, `${generation}`]
              : [state, state.replace("Rebalance", "")];
          pen.span(fromMs, states[index + 1]?.[0] ?? view.endMs, GROUP_APPEARANCES[state], texts);
        }
        return;
      }
      const appearanceOf = ({ number }: RebalanceView) =>
        number === null ? APPEARANCES.unmeasured : APPEARANCES.rebalance;
      const { top, height } = pen;
      Object.assign(pen, { top: top + height / 2 - 3, height: 6 });
      for (const each of rebalances) pen.span(each.startMs, endOf(each), appearanceOf(each));
      Object.assign(pen, { top, height });
      let freeX = 0;
      for (const [index, each] of rebalances.entries()) {
        const x = pen.x(each.startMs);
        if (each.startMs < time.fromMs || each.startMs > time.toMs || x < freeX) continue;
        const text = each.number === null ? "·" : String(each.number);
        pen.badge(each.startMs, appearanceOf(each), text);
        freeX = x + pen.measure(text) + 9;
        const cause = each.number === null ? "warm-up" : causeOf(each);
        const causeX = Math.max(freeX, pen.x(endOf(each))) + 2;
        const nextX = pen.x(rebalances[index + 1]?.startMs ?? Infinity);
        if (causeX + pen.measure(cause) + 12 < nextX) pen.write(cause, causeX, colour("muted"));
      }
    },
    tooltipAt(lane, atMs, pixelMs) {
      const near = rebalances.filter((each) => distanceMs(each, atMs) <= (lane === 0 ? 10 : 2) * pixelMs);
      const [nearest] = near.sort((a, b) => distanceMs(a, atMs) - distanceMs(b, atMs));
      if (nearest) {
        const took = `${duration(endOf(nearest) - nearest.startMs)}. Click to see its messages.`;
        return { lines: [titleOf(nearest), nearest.explanation, took], open: () => openRebalance(view, nearest) };
      }
      const state = states[firstFrom(states, ([fromMs]) => fromMs > atMs) - 1];
      return state && atMs <= view.endMs ? { lines: [state[1], `generation ${state[2]}`] } : null;
    },
  };
}
