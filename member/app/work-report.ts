import type { RunWaits } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import type { RecordRun } from "../../model/record-run.ts";

/**
 * The `work` report of a polled batch. As an object literal whose numbers are sometimes whole and sometimes not, V8
 * built it on a slow path, which took a tenth of the time of `advise`.
 */
export class WorkReport implements RecordRun {
  readonly type = "work";
  finishedAfterMs: number[] | undefined;
  waits: RunWaits | undefined;
  gapMs: number | undefined;

  constructor(
    readonly batchStartMs: number,
    readonly batchRecords: number,
    readonly startMs: number,
    readonly recordMs: number,
    readonly ranges: OffsetRange[],
  ) {}
}
