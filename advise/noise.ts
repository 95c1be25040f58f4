// Tells a real difference from the noise between seeds.
import { sum } from "../util/collections.ts";

/** Most figures come from this many seeds. */
export const SEEDS = 3;
/** A change that does not look better on this many seeds is dropped at once. */
export const FIRST_SEEDS = 2;
/** A change that looks better, but within the noise of `SEEDS`, is decided on this many. */
export const MOST_SEEDS = 6;
/** A time limit that is only just met on `SEEDS` must hold on this many. */
export const CLOSE_CALL_SEEDS = 15;

/** Student's t at 97.5%, by the number of samples. */
const T_BY_SAMPLES = [Infinity, Infinity, 12.706, 4.303, 3.182, 2.776, 2.571];

export function mean(values: number[]): number {
  return sum(values) / values.length;
}

/** Half the width of the 95% confidence interval of the mean. */
export function marginOf(values: number[]): number {
  const centre = mean(values);
  const variance = sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1);
  return (T_BY_SAMPLES[values.length] ?? 2) * Math.sqrt(variance / values.length);
}

/** Seed by seed. */
export function differences(before: number[], after: number[]): number[] {
  return after.map((value, index) => value - (before[index] ?? 0));
}
