import type { MemberReport } from "../../model/control.ts";
import type { EventBody, OffsetRange } from "../../model/events.ts";
import { countRecords, splitRanges } from "../../model/ranges.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { Emit } from "./cluster.ts";

type Work = Extract<MemberReport, { type: "work" }>;
type Processed = Extract<EventBody, { type: "processed" }>;

/** A member adds up its deadline in another order, and may reach it by a hair less. */
const ROUNDING_MS = 1e-6;

interface Batch {
  startMs: number;
  endMs: number;
  records: number;
  done: number;
  workMs: number;
  slowest: Work;
}

/** What one member has processed. It announces work beforehand, so that a kill can cut it where it stood. */
export class Progress {
  readonly #runs = new PartitionTable<Processed>();
  #work: Work | null = null;
  #batch: Batch | null = null;
  #settled = 0;

  constructor(
    private readonly who: { member: string; group: string },
    private readonly slowBatchMs: number,
    private readonly commitsInHand: boolean,
    private readonly emit: Emit,
  ) {}

  begin(work: Work): void {
    this.settle(Infinity);
    const batch = this.#batch;
    if (batch?.startMs !== work.batchStartMs || batch.records !== work.batchRecords || batch.done === batch.records) {
      const startMs = work.batchStartMs;
      this.#batch = { startMs, endMs: startMs, records: work.batchRecords, done: 0, workMs: 0, slowest: work };
    } else if (work.recordMs > batch.slowest.recordMs) {
      batch.slowest = work;
    }
    this.#work = work;
  }

  /** Books the first `done` records of the work in hand, and forgets the others. */
  settle(done: number): void {
    const work = this.#work;
    const batch = this.#batch;
    if (!work || !batch) return;
    this.#work = null;
    let atMs = work.startMs;
    for (const range of splitRanges(work.ranges, done).head) {
      const count = range.to - range.from;
      this.#book(range, atMs, atMs + count * work.recordMs);
      atMs += count * work.recordMs;
      this.#settled += count;
      batch.done += count;
    }
    batch.workMs += atMs - work.startMs;
    batch.endMs = atMs;
    if (batch.done === batch.records && atMs - batch.startMs >= this.slowBatchMs) this.describeBatch(atMs);
  }

  /** How many records were processed by then, in all. */
  countAt(timeMs: number): number {
    const done = this.#doneAt(timeMs);
    if (this.#work && done === countRecords(this.#work.ranges)) this.settle(done);
    return this.#settled + (this.#work ? done : 0);
  }

  /** Logs the batch in hand, or the last one if it ended after `sinceMs`. */
  describeBatch(nowMs: number, sinceMs = nowMs): void {
    const batch = this.#batch;
    if (!batch || (batch.done === batch.records && batch.endMs < sinceMs)) return;
    const { startMs, records, slowest } = batch;
    const inHand = this.#work ? countRecords(this.#work.ranges) : 0;
    const finished = batch.done === records;
    const { topic, partition, from: offset } = slowest.ranges[0] as OffsetRange;
    this.emit({
      type: "slow-batch",
      ...this.who,
      startMs,
      endMs: finished ? batch.endMs : nowMs,
      records,
      finished,
      meanRecordMs: (batch.workMs + inHand * (this.#work?.recordMs ?? 0)) / Math.max(1, batch.done + inHand),
      slowest: { topic, partition, offset, ms: slowest.recordMs },
    });
  }

  /** Work after a new assignment is a new run, even if it goes on where the last one stopped: others came between. */
  assigned(partitions: TopicPartitions): void {
    this.settle(Infinity);
    for (const run of this.#runs.select(partitions)) {
      this.emit(run);
      this.#runs.delete(run.topic, run.partition);
    }
  }

  /** The member last ran at `timeMs`. */
  end(timeMs: number): void {
    const done = this.#doneAt(timeMs);
    const [inHand] = splitRanges(this.#work?.ranges ?? [], done).tail;
    if (inHand && this.commitsInHand) {
      const { topic, partition, from: offset } = inHand;
      this.emit({ type: "left-in-hand", ...this.who, topic, partition, offset });
    }
    this.settle(done);
    const batch = this.#batch;
    if (batch && batch.done < batch.records && timeMs - batch.startMs >= this.slowBatchMs) this.describeBatch(timeMs);
    for (const run of this.#runs.values()) this.emit(run);
  }

  #doneAt(timeMs: number): number {
    if (!this.#work) return 0;
    const { startMs, recordMs, ranges } = this.#work;
    const count = countRecords(ranges);
    if (recordMs === 0 || timeMs + ROUNDING_MS >= startMs + count * recordMs) return count;
    return Math.max(0, Math.floor((timeMs - startMs) / recordMs));
  }

  #book(range: OffsetRange, startMs: number, endMs: number): void {
    const run = this.#runs.get(range.topic, range.partition);
    if (run?.to === range.from) {
      run.to = range.to;
      run.endMs = endMs;
      return;
    }
    if (run) this.emit(run);
    this.#runs.set(range.topic, range.partition, { type: "processed", ...this.who, startMs, endMs, ...range });
  }
}
