// How much of a run's total delay its event added.
import type { Histogram } from "../model/events.ts";
import { sum } from "../util/collections.ts";
import { eventsOf, type Lab, playEvent, sampleEvent } from "./events.ts";
import { mean, SEEDS } from "./noise.ts";
import type { Setup } from "./setup.ts";
import type { Play, TrialResult } from "./trial.ts";

/** What messages wait between events. */
export interface UsualDelay {
  meanMs: number;
  /** Fewer than one message in a hundred waits longer. */
  longMs: number;
  /** What those few add to the mean. */
  excessMs: number;
}

export function meanDelayMs({ metrics }: TrialResult): number {
  return metrics.delayMs?.mean ?? 0;
}

function countOf(delays: Histogram): number {
  return sum(delays.map(([, count]) => count));
}

function totalExcessMs(delays: Histogram, { meanMs, longMs }: Omit<UsualDelay, "excessMs">): number {
  return sum(delays.map(([delayMs, count]) => (delayMs > longMs ? (delayMs - meanMs) * count : 0)));
}

export async function usualDelay(play: Play, setup: Setup): Promise<UsualDelay> {
  const results = await playEvent(play, setup, "quiet", SEEDS);
  const meanMs = mean(results.map(meanDelayMs));
  const longMs = 1.2 * Math.max(...results.map(({ metrics }) => metrics.delayMs?.p99 ?? 0));
  const delays = results.flatMap((result) => result.delays);
  return { meanMs, longMs, excessMs: totalExcessMs(delays, { meanMs, longMs }) / Math.max(1, countOf(delays)) };
}

/**
 * In record-seconds. It leaves out the messages that waited no longer than is usual. Their delay depends on which
 * partitions happen to share a member, and over a long deploy that noise would hide what the deploy adds.
 */
export function addedDelay({ delays }: TrialResult, usual: UsualDelay): number {
  return Math.max(0, totalExcessMs(delays, usual) - usual.excessMs * countOf(delays)) / 1000;
}

/** What a week's events add, on each seed. */
export async function weeklyDelay({ play, perWeek }: Lab, setup: Setup, usual: UsualDelay): Promise<number[]> {
  const byEvent = await Promise.all(
    eventsOf(perWeek).map(async (name) =>
      (await sampleEvent(play, setup, name)).map((result) => addedDelay(result, usual) * (perWeek[name] ?? 0)),
    ),
  );
  return Array.from({ length: SEEDS }, (_, seed) => sum(byEvent.map((added) => added[seed] ?? mean(added))));
}
