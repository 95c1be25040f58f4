import type { MemberReport, RunWaits } from "../../model/control.ts";
import type { EventBody, EventOf, OffsetRange } from "../../model/events.ts";
import { countRecords, splitRanges } from "../../model/ranges.ts";
import { finishedAtMs, finishedBy } from "../../model/record-run.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { Emit } from "./cluster.ts";
import type { MemberDelays } from "./delay-recorder.ts";

type Work = Extract<MemberReport, { type: "work" }>;
type Processed = Extract<EventBody, { type: "processed" }>;

/** A member's latest batch. One object serves for all of them. */
class Batch {
  startMs = -Infinity;
  endMs = -Infinity;
  records = 0;
  done = 0;
  workMs = 0;
  waits: Pick<EventOf<"slow-batch">, "slotWaitMs" | "failed"> | undefined;

  constructor(public slowest: Work) {}

  startWith(work: Work): void {
    this.startMs = this.endMs = work.batchStartMs;
    this.records = work.batchRecords;
    this.done = this.workMs = 0;
    this.waits = undefined;
    this.slowest = work;
  }
}

function addWaits(batch: Batch, { slotWaitMs = 0, backoffMs }: RunWaits, recordMs: number): void {
  batch.waits ??= {};
  const { waits } = batch;
  if (slotWaitMs > 0) waits.slotWaitMs = (waits.slotWaitMs ?? 0) + slotWaitMs;
  if (backoffMs === undefined) return;
  waits.failed = { records: (waits.failed?.records ?? 0) + 1, ms: (waits.failed?.ms ?? 0) + recordMs - slotWaitMs };
}

/** What the recorder needs in order to follow one member's work. */
export type Tracker = Pick<WorkTracker, "begin" | "completeWork" | "countAt" | "logSlowBatch" | "assigned" | "end"> & {
  queued?(ranges: OffsetRange[]): void;
};

/**
 * Tracks what one member has processed. A member reports its work before it starts on it, so that the records finished
 * before a kill can be calculated.
 */
export class WorkTracker {
  /** For each partition, the latest run of consecutive offsets. It is logged as one event when it ends. */
  readonly #runs = new PartitionTable<Processed>();
  #work: Work | null = null;
  #batch: Batch | null = null;
  #completedRecords = 0;

  constructor(
    private readonly who: { member: string; group: string },
    private readonly slowBatchMs: number,
    private readonly commitsUnfinishedRecord: boolean,
    private readonly delays: MemberDelays,
    private readonly emit: Emit,
  ) {}

  begin(work: Work): void {
    this.completeWork(Infinity);
    this.#batch ??= new Batch(work);
    const batch = this.#batch;
    if (batch.startMs !== work.batchStartMs || batch.records !== work.batchRecords || batch.done === batch.records) {
      batch.startWith(work);
    } else if (work.recordMs > batch.slowest.recordMs) {
      batch.slowest = work;
    }
    if (work.waits) addWaits(batch, work.waits, work.recordMs);
    this.#work = work;
    this.delays.begin(work);
  }

  /** Counts the first `done` records of the current work as processed, and discards the rest. */
  completeWork(done: number): void {
    const work = this.#work;
    const batch = this.#batch;
    if (!work || !batch) return;
    this.#work = null;
    this.delays.complete(done);
    let atMs = work.startMs;
    let finished = 0;
    for (const range of work.ranges) {
      const count = Math.min(range.to - range.from, done - finished);
      if (count <= 0) continue;
      finished += count;
      const endMs = finishedAtMs(work, finished);
      this.#addToRun(range, range.from + count, atMs, endMs);
      atMs = endMs;
    }
    this.#completedRecords += finished;
    batch.done += finished;
    batch.workMs += atMs - work.startMs - Math.max(0, finished - 1) * (work.gapMs ?? 0);
    batch.endMs = atMs;
    if (batch.done === batch.records && atMs - batch.startMs >= this.slowBatchMs) this.logSlowBatch(atMs);
  }

  /** The total number of records that the member had processed by `timeMs`. */
  countAt(timeMs: number): number {
    if (!this.#work) return this.#completedRecords;
    const done = this.#doneAt(timeMs);
    if (done === countRecords(this.#work.ranges)) this.completeWork(done);
    return this.#completedRecords + (this.#work ? done : 0);
  }

  /** Logs the current batch, or the last finished one if it ended at or after `sinceMs`. */
  logSlowBatch(nowMs: number, sinceMs = nowMs): void {
    const batch = this.#batch;
    if (!batch || (batch.done === batch.records && batch.endMs < sinceMs)) return;
    const { startMs, records, slowest } = batch;
    const unfinished = this.#work ? countRecords(this.#work.ranges) : 0;
    const finished = batch.done === records;
    const { topic, partition, from: offset } = slowest.ranges[0] as OffsetRange;
    // The mean of an unfinished batch stands for its other records too, so failing records are kept out of that.
    const failed = batch.waits?.failed ?? { records: 0, ms: 0 };
    const workMs = batch.workMs + unfinished * (this.#work?.recordMs ?? 0) - failed.ms;
    const ordinaryMs = Math.max(0, workMs) / Math.max(1, batch.done + unfinished - failed.records);
    this.emit({
      type: "slow-batch",
      ...this.who,
      startMs,
      endMs: finished ? batch.endMs : nowMs,
      records,
      finished,
      meanRecordMs: ordinaryMs + (failed.ms - failed.records * ordinaryMs) / records,
      slowest: { topic, partition, offset, ms: slowest.recordMs },
      ...batch.waits,
    });
  }

  /**
   * A new assignment starts a new run of offsets even if it continues at the same offset, because another member may
   * have owned the partition in between.
   */
  assigned(partitions: TopicPartitions): void {
    this.completeWork(Infinity);
    for (const run of this.#runs.select(partitions)) {
      this.emit(run);
      this.#runs.delete(run.topic, run.partition);
    }
  }

  /** Logs the remaining work of a member that last ran at `timeMs`. */
  end(timeMs: number): void {
    const done = this.#doneAt(timeMs);
    const [unfinished] = splitRanges(this.#work?.ranges ?? [], done).tail;
    if (unfinished && this.commitsUnfinishedRecord) {
      const { topic, partition, from: offset } = unfinished;
      this.emit({ type: "left-in-hand", ...this.who, topic, partition, offset });
    }
    this.completeWork(done);
    const batch = this.#batch;
    if (batch && batch.done < batch.records && timeMs - batch.startMs >= this.slowBatchMs) this.logSlowBatch(timeMs);
    for (const run of this.#runs.values()) this.emit(run);
  }

  #doneAt(timeMs: number): number {
    return this.#work ? finishedBy(this.#work, timeMs) : 0;
  }

  #addToRun({ topic, partition, from }: OffsetRange, to: number, startMs: number, endMs: number): void {
    const run = this.#runs.get(topic, partition);
    if (run?.to === from) {
      run.to = to;
      run.endMs = endMs;
      return;
    }
    if (run) this.emit(run);
    const { member, group } = this.who;
    this.#runs.set(topic, partition, { type: "processed", member, group, startMs, endMs, topic, partition, from, to });
  }
}
