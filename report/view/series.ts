import { round } from "../../analysis/metrics/distribution.ts";
import type { ObservedGroup } from "../../analysis/observations/group.ts";
import { ofType } from "../../analysis/observations/processes.ts";
import type { Histogram } from "../../model/events.ts";
import type { GroupView, Series } from "./types.ts";

function toSeries(points: [atMs: number, value: number][]): Series {
  return [points.map(([atMs]) => round(atMs)), points.map(([, value]) => round(value))];
}

export function largest(histogram: Histogram): number | null {
  return histogram.length === 0 ? null : histogram.reduce((most, [valueMs]) => Math.max(most, valueMs), 0);
}

/** How many partitions nobody could consume. Each value holds until the next. */
export function pausedPartitions({ outages }: ObservedGroup): [atMs: number, count: number][] {
  const changes = new Map([[0, 0]]);
  const change = (atMs: number, by: number): unknown => changes.set(atMs, (changes.get(atMs) ?? 0) + by);
  for (const { startMs, endMs } of outages) {
    change(round(startMs), 1);
    if (endMs < Infinity) change(round(endMs), -1);
  }
  let count = 0;
  return [...changes]
    .sort(([a], [b]) => a - b)
    .map(([atMs, by]) => {
      count += by;
      return [atMs, count];
    });
}

/** Of several changes within the page's time resolution, only the last is kept. */
export function groupStates({ stateChanges }: ObservedGroup): GroupView["states"] {
  const states: GroupView["states"] = [];
  for (const { atMs, state, generation } of stateChanges) {
    if (states.at(-1)?.[0] === round(atMs)) states.pop();
    states.push([round(atMs), state, generation]);
  }
  return states;
}

export function seriesOf(observed: ObservedGroup, logEndMs: number): GroupView["series"] {
  const paused = pausedPartitions(observed);
  return {
    lag: toSeries(ofType(observed.events, "offsets-sampled").map(({ atMs, lag }) => [atMs, lag])),
    paused: toSeries([...paused, [logEndMs, paused.at(-1)?.[1] ?? 0]]),
    heartbeatRtt: toSeries(
      ofType(observed.events, "members-sampled").flatMap(({ atMs, heartbeatRtt }) => {
        const slowestMs = largest(heartbeatRtt);
        return slowestMs === null ? [] : [[atMs, slowestMs]];
      }),
    ),
  };
}
