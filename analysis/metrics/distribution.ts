import type { Histogram } from "../../model/events.ts";
import type { Distribution } from "../../model/metrics.ts";
import { sum } from "../../util/collections.ts";

export function round(value: number): number {
  return Math.round(value * 100) / 100;
}

export function histogramOf(samplesMs: number[]): Histogram {
  return samplesMs.map((valueMs) => [valueMs, 1]);
}

/** Sorted, with each value once. */
export function merge(histogram: Histogram): Histogram {
  const counts = new Map<number, number>();
  for (const [valueMs, count] of histogram) counts.set(round(valueMs), (counts.get(round(valueMs)) ?? 0) + count);
  return [...counts].sort(([a], [b]) => a - b);
}

/** By nearest rank, so it is a value that occurred. */
export function percentile(sorted: Histogram, fraction: number): number | null {
  let left = Math.ceil(sum(sorted.map(([, each]) => each)) * fraction);
  for (const [valueMs, each] of sorted) {
    left -= each;
    if (left <= 0) return valueMs;
  }
  return null;
}

export function distribution(histogram: Histogram): Distribution {
  const sorted = merge(histogram);
  const at = (fraction: number): number | null => percentile(sorted, fraction);
  return { count: sum(sorted.map(([, each]) => each)), min: at(0), p50: at(0.5), p99: at(0.99), max: at(1) };
}

/** For the few values of several seeds. With an even count it is the mean of the middle two. */
export function median(sorted: number[]): number | null {
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return low === undefined || high === undefined ? null : (low + high) / 2;
}
