import { round } from "../analysis/metrics/distribution.ts";
import type { ObservedGroup } from "../analysis/observations/group.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import type { Summary } from "../analysis/summary.ts";
import { toCsv } from "./csv.ts";
import { groupStates, largest, pausedPartitions } from "./view/series.ts";

type Sample = [atMs: number, series: string, value: string | number];

function samplesIn(observed: ObservedGroup): Sample[] {
  const samples = pausedPartitions(observed).map(([atMs, count]): Sample => [atMs, "pausedPartitions", count]);
  for (const [atMs, state, generation] of groupStates(observed)) {
    samples.push([atMs, "state", state], [atMs, "generation", generation]);
  }
  for (const event of observed.events) {
    const atMs = round(event.atMs);
    if (event.type === "offsets-sampled") samples.push([atMs, "lag", event.lag], [atMs, "commits", event.commits]);
    if (event.type !== "members-sampled") continue;
    samples.push([atMs, "processed", event.processed]);
    for (const name of ["heartbeatRtt", "commitRtt"] as const) {
      const slowestMs = largest(event[name]);
      if (slowestMs !== null) samples.push([atMs, `${name}MaxMs`, slowestMs]);
    }
  }
  return samples.sort(([a], [b]) => a - b);
}

/** A row for each sample, since the series do not share their times. */
export function seriesCsv({ start, groups }: ObservedRun): string {
  return toCsv(
    ["mode", "group", "timeMs", "series", "value"],
    groups.flatMap((observed) => samplesIn(observed).map((sample) => [start.mode, observed.group, ...sample])),
  );
}

export function rebalancesCsv({ mode, history }: Summary): string {
  const own = ["group", "generation", "startMs", "endMs", "cause", "member", "waitedFor", "explanation"] as const;
  const costs = ["pausedPartitionSeconds", "lag", "duplicates"] as const;
  return toCsv(
    ["mode", ...own, ...costs, "heldUpBy"],
    history.map((entry) => [
      mode,
      ...own.map((key) => entry[key]),
      ...costs.map((key) => entry.cost[key]),
      entry.heldUpBy,
    ]),
  );
}
