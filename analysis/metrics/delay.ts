// Message delay: from when a record reached the log until it was first processed.
import type { DelaySample } from "../../model/events.ts";
import type { Delay, TopicMetrics } from "../../model/metrics.ts";
import { countRecords } from "../../model/ranges.ts";
import { sum } from "../../util/collections.ts";
import type { TopicDelays } from "../observations/delays.ts";
import { isJudged, type ObservedGroup } from "../observations/group.ts";
import { ofType } from "../observations/processes.ts";
import type { ObservedRun } from "../observations/run.ts";
import { merge, percentile, round } from "./distribution.ts";

function countOf(samples: DelaySample[]): number {
  return sum(samples.map(({ histogram }) => sum(histogram.map(([, count]) => count))));
}

function totalMsOf(samples: DelaySample[]): number {
  return sum(samples.map(({ totalMs }) => totalMs));
}

function longestMsOf(samples: DelaySample[]): number {
  return samples.reduce((longest, { maxMs }) => Math.max(longest, maxMs), 0);
}

function inSlice(topics: TopicDelays[], slice: number): DelaySample[] {
  return topics.flatMap(({ slices }) => slices?.[slice] ?? []);
}

/** Whatever happens from this time on has to be measured: the warmup's end, or the first step or rebalance. */
function latestStartMs({ start: { scenario }, events, groups, window }: ObservedRun): number {
  if (scenario.warmupMs !== null) return scenario.warmupMs;
  // Working off a backlog starts with the group's formation, which is then part of the question.
  if (scenario.topics.some(({ backlog }) => backlog > 0)) return 0;
  if (groups.some(({ settledMs }) => settledMs === null)) return window.fromMs;
  const timesMs = [
    ...ofType(events, "step-fired").map(({ atMs }) => atMs),
    ...groups.flatMap(({ rebalances }) => rebalances.find(({ startMs }) => startMs >= window.fromMs)?.startMs ?? []),
  ];
  return timesMs.reduce((a, b) => Math.min(a, b), Infinity);
}

/**
 * Delay is measured over the records that reached the log from this time on. That leaves out those that waited for the
 * group to form, and those that queued behind them. Null if the log has no delays.
 */
export function delayFromMs(run: ObservedRun): number | null {
  if (!run.delays) return null;
  const { sliceStartsMs, topics } = run.delays;
  const { fromMs } = run.window;
  const latestMs = latestStartMs(run);
  const meanMs = (slice: number): number => totalMsOf(inSlice(topics, slice)) / countOf(inSlice(topics, slice));
  // While the group catches up, delays fall, and none is much longer than the formation was.
  const catchingUp = (slice: number): boolean =>
    meanMs(slice) > meanMs(slice + 1) && longestMsOf(inSlice(topics, slice)) <= 2 * fromMs;
  let slice = 0;
  while (
    slice + 1 < sliceStartsMs.length &&
    (sliceStartsMs[slice + 1] as number) <= latestMs &&
    ((sliceStartsMs[slice] as number) < fromMs || catchingUp(slice))
  )
    slice++;
  return sliceStartsMs[slice] as number;
}

/**
 * The highest lag is taken from this time on. The records that waited for the group to form stay in the lag until they
 * are committed, and would otherwise hide what a later change costs.
 */
export function lagFromMs(run: ObservedRun, delaysFromMs: number | null): number {
  if (delaysFromMs === null) return run.window.fromMs;
  const commitIntervalsMs = run.start.scenario.pools.map(({ app, config }) =>
    app.commit === "auto" ? config["auto.commit.interval.ms"] : 0,
  );
  return Math.min(latestStartMs(run), delaysFromMs + Math.max(0, ...commitIntervalsMs));
}

function describe(samples: DelaySample[]): Delay {
  const count = countOf(samples);
  if (count === 0) return { count, min: null, mean: null, p50: null, p99: null, p999: null, max: null };
  const min = round(samples.reduce((shortest, { minMs }) => Math.min(shortest, minMs), Infinity));
  const max = round(longestMsOf(samples));
  const sorted = merge(samples.flatMap(({ histogram }) => histogram));
  const at = (fraction: number): number => Math.min(max, Math.max(min, percentile(sorted, fraction) ?? max));
  return { count, min, mean: round(totalMsOf(samples) / count), p50: at(0.5), p99: at(0.99), p999: at(0.999), max };
}

/** Null if the delays of one of these groups cannot be known. */
function topicsOf({ delays }: ObservedRun, allGroups: ObservedGroup[], topic?: string): TopicDelays[] | null {
  const groups = allGroups.filter(isJudged);
  if (!delays || groups.length === 0) return null;
  const ids = new Set(groups.map(({ group }) => group));
  const topics = delays.topics.filter((each) => ids.has(each.group) && each.topic === (topic ?? each.topic));
  const unknown = topic === undefined && groups.some(({ records }) => !records.timesKnown);
  return unknown || topics.some(({ slices }) => slices === null) ? null : topics;
}

function lostIn(groups: ObservedGroup[], topic?: string): number {
  const skipped = groups.flatMap(({ records }) => records.skipped);
  return countRecords(skipped.filter((range) => range.topic === (topic ?? range.topic)));
}

/** The delays in the run's groups, in one topic or in all, of the records that reached the log from `fromMs` on. */
export function measureDelay(run: ObservedRun, fromMs: number | null, topic?: string): TopicMetrics {
  const topics = topicsOf(run, run.groups, topic);
  if (!topics || fromMs === null) return { delayMs: null, records: { late: null } };
  const samples = (run.delays?.sliceStartsMs ?? []).flatMap((startMs, slice) =>
    startMs >= fromMs ? inSlice(topics, slice) : [],
  );
  const late = sum(samples.map((sample) => sample.late)) + lostIn(run.groups, topic);
  return { delayMs: describe(samples), records: { late: run.start.scenario.deadlineMs === undefined ? null : late } };
}

/** What is needed to compare a run's total delay with that of others. It is plain JSON, and small. */
export interface DelayTotals {
  /** Where the run's own `delayMs` starts. */
  fromMs: number;
  /** A comparison must start no later than this. Null if nothing limits it. */
  latestFromMs: number | null;
  slices: { startMs: number; count: number; totalMs: number }[];
  /** Lost records have no delay, so they are not in the totals. */
  lost: number;
}

/** Needs neither the metrics nor the findings. Null where `delayMs` is. */
export function delayTotalsOf(run: ObservedRun): DelayTotals | null {
  const topics = topicsOf(run, run.groups);
  const fromMs = delayFromMs(run);
  if (!run.delays || !topics || fromMs === null) return null;
  const slices = run.delays.sliceStartsMs.map((startMs, slice) => {
    const samples = inSlice(topics, slice);
    return { startMs, count: countOf(samples), totalMs: totalMsOf(samples) };
  });
  const latestMs = latestStartMs(run);
  return { fromMs, latestFromMs: latestMs === Infinity ? null : latestMs, slices, lost: lostIn(run.groups) };
}

/**
 * Each run's total delay over the same records: those that reached the log after every run's group had settled and
 * caught up. Runs may differ in protocol, settings and seed.
 */
export function totalsOverSameRecords(runs: DelayTotals[]): {
  fromMs: number;
  totals: { count: number; totalMs: number }[];
} {
  const wantedMs = runs.reduce((last, { fromMs }) => Math.max(last, fromMs), 0);
  const latestMs = runs.reduce((first, { latestFromMs }) => Math.min(first, latestFromMs ?? Infinity), Infinity);
  const possibleMs = (runs[0]?.slices ?? [])
    .map(({ startMs }) => startMs)
    .filter((ms) => ms <= latestMs && runs.every(({ slices }) => slices.some(({ startMs }) => startMs === ms)));
  const fromMs = possibleMs.find((ms) => ms >= wantedMs) ?? possibleMs.at(-1) ?? 0;
  const totals = runs.map(({ slices }) => {
    const measured = slices.filter(({ startMs }) => startMs >= fromMs);
    return { count: sum(measured.map(({ count }) => count)), totalMs: sum(measured.map(({ totalMs }) => totalMs)) };
  });
  return { fromMs, totals };
}
