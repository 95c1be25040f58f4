import { firstFrom } from "../util/search.ts";
import type { OffsetRange } from "./events.ts";
import { countRecords } from "./ranges.ts";

/** Records that a member processes one after another, without a break. */
export interface RecordRun {
  startMs: number;
  /** The mean time of a record. */
  recordMs: number;
  /** If the records take different times: for each, how long after `startMs` it is finished. */
  finishedAfterMs?: number[] | undefined;
  ranges: OffsetRange[];
}

/** Allows for floating-point rounding: the same durations are summed in different orders. */
export const ROUNDING_MS = 1e-6;

/** When the run's first `count` records are finished. */
export function finishedAtMs({ startMs, recordMs, finishedAfterMs }: RecordRun, count: number): number {
  return startMs + (finishedAfterMs && count > 0 ? (finishedAfterMs[count - 1] as number) : count * recordMs);
}

/** How many of the run's records are finished at that time. */
export function finishedBy({ startMs, recordMs, finishedAfterMs, ranges }: RecordRun, timeMs: number): number {
  const elapsedMs = timeMs - startMs + ROUNDING_MS;
  if (finishedAfterMs) return firstFrom(finishedAfterMs, (afterMs) => afterMs > elapsedMs);
  const count = countRecords(ranges);
  return recordMs === 0 ? count : Math.max(0, Math.min(count, Math.floor(elapsedMs / recordMs)));
}
