// The lanes for the time axis, the rebalances and the group's state.

import { duration } from "../../analysis/wording.ts";
import { firstFrom } from "../../util/search.ts";
import type { GroupView, RebalanceView } from "../view/types.ts";
import type { Lanes } from "./lanes.ts";
import { APPEARANCES, colour, GROUP_APPEARANCES } from "./palette.ts";
import type { Pane } from "./pane.ts";
import { openRebalance } from "./rebalance-dialog.ts";
import { time } from "./time-axis.ts";
import { causeOf, rebalanceTitle } from "./titles.ts";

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

/** The rebalances, and below them the group's state. */
export function groupLanes(pane: Pane, { id, states }: GroupView): Lanes {
  const { view } = pane;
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
        const took = `${duration(endOf(nearest) - nearest.startMs)}. Click or tap for its messages.`;
        return {
          lines: [rebalanceTitle(nearest), nearest.explanation, took],
          open: () => openRebalance(pane, nearest),
        };
      }
      const state = states[firstFrom(states, ([fromMs]) => fromMs > atMs) - 1];
      return state && atMs <= view.endMs ? { lines: [state[1], `generation ${state[2]}`] } : null;
    },
  };
}
