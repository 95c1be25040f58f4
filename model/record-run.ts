import { firstFrom } from "../util/search.ts";
import type { OffsetRange } from "./events.ts";
import { countRecords } from "./ranges.ts";

/** Records that a member processes one after another. */
export interface RecordRun {
  startMs: number;
  /** The mean time of a record. */
  recordMs: number;
  /** If the records take different times: for each, how long after `startMs` it is finished. */
  finishedAfterMs?: number[] | undefined;
  /** If the records take the same time: how long the member waits between two of them, for a commit. */
  gapMs?: number | undefined;
  ranges: OffsetRange[];
}

/** Allows for floating-point rounding: the same durations are summed in different orders. */
export const ROUNDING_MS = 1e-6;

/** When the run's first `count` records are finished. */
export function finishedAtMs({ startMs, recordMs, finishedAfterMs, gapMs = 0 }: RecordRun, count: number): number {
  if (count <= 0) return startMs;
  return startMs + (finishedAfterMs ? (finishedAfterMs[count - 1] as number) : count * recordMs + (count - 1) * gapMs);
}

/** How many of the run's records are finished at that time. */
export function finishedBy(
  { startMs, recordMs, finishedAfterMs, gapMs = 0, ranges }: RecordRun,
  timeMs: number,
): number {
  const elapsedMs = timeMs - startMs + ROUNDING_MS;
  if (finishedAfterMs) return firstFrom(finishedAfterMs, (afterMs) => afterMs > elapsedMs);
  const count = countRecords(ranges);
  const stepMs = recordMs + gapMs;
  return stepMs === 0 ? count : Math.max(0, Math.min(count, Math.floor((elapsedMs + gapMs) / stepMs)));
}
