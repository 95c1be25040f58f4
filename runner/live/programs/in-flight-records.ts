// Tracks which process of a user's program has which records. When the run ends, a record may be committed but not
// finished. It is in flight if a process is still going to finish it, and lost otherwise.
import type { EventOf, OffsetRange } from "../../../model/events.ts";
import { cover, type Span, uncovered } from "../../../model/ranges.ts";
import type { RecordPosition } from "../../../model/record-ids.ts";
import { PartitionTable } from "../../../protocol/partition-table.ts";

/** The lab stops waiting for a program that has finished none of its committed records for this long. */
export const CATCH_UP_TIMEOUT_MS = 5_000;

/** The records that one process was sent, and the order and pace in which it finished them. */
export class ProcessRecords {
  readonly sent = new PartitionTable<OffsetRange[]>();
  readonly highestAck = new PartitionTable<number>();
  /** False once it has finished a new record below the highest offset that it had already finished. */
  inOrder = true;
  lastAckMs: number | null = null;
  /** The longest time before an ack, counted from the previous ack or from the process's start. */
  slowestMs = 0;
  /** When it last finished an already committed record, after the end of the run. */
  caughtUpMs = -Infinity;

  constructor(readonly startMs: number) {}
}

/** The records of one group, over all of its processes. */
export class InFlightRecords {
  /** Also those that have ended. */
  readonly processes = new Set<ProcessRecords>();
  readonly #finished = new PartitionTable<Span[]>();
  readonly #committed = new PartitionTable<number>();
  /** For each partition, the offsets from 0 to the highest that was committed or sent. */
  readonly #reached = new PartitionTable<OffsetRange>();
  hasFinishedAny = false;
  #lags = false;

  /** A record belongs to the process that received it last. */
  delivered(to: ProcessRecords, ranges: OffsetRange[]): void {
    for (const range of ranges) {
      const { topic, partition } = range;
      this.#reach(topic, partition, range.to);
      for (const records of this.processes) {
        const held = records.sent.get(topic, partition) ?? records.sent.set(topic, partition, []);
        if (records === to) cover(held, range);
        else if (held.length > 0)
          records.sent.set(
            topic,
            partition,
            held.flatMap((each) => uncovered([range], each)),
          );
      }
    }
  }

  finished(records: ProcessRecords, acks: RecordPosition[], nowMs: number): void {
    if (acks.length === 0) return;
    this.hasFinishedAny = true;
    records.slowestMs = Math.max(records.slowestMs, nowMs - (records.lastAckMs ?? records.startMs));
    records.lastAckMs = nowMs;
    for (const { topic, partition, offset } of acks) {
      const finished = this.#finished.get(topic, partition) ?? this.#finished.set(topic, partition, []);
      const isNew = cover(finished, { from: offset, to: offset + 1 }) === 0;
      if (offset >= (records.highestAck.get(topic, partition) ?? 0)) records.highestAck.set(topic, partition, offset);
      else if (isNew) records.inOrder = false;
      if (isNew && offset < (this.#committed.get(topic, partition) ?? 0)) records.caughtUpMs = nowMs;
    }
  }

  /** `--verify` does not say when a record was finished, or by which process. */
  verified(ranges: OffsetRange[]): void {
    for (const { topic, partition, from, to } of ranges) {
      this.hasFinishedAny = true;
      cover(this.#finished.get(topic, partition) ?? this.#finished.set(topic, partition, []), { from, to });
      for (const { sent, highestAck } of this.processes) {
        const last = sent.get(topic, partition)?.findLast((held) => held.from < to && held.to > from);
        const highest = Math.min(to, last?.to ?? 0) - 1;
        if (highest > (highestAck.get(topic, partition) ?? -1)) highestAck.set(topic, partition, highest);
      }
    }
  }

  /** These offsets hold no record that a program has to finish. */
  unused({ topic, partition, from, to }: OffsetRange): void {
    cover(this.#finished.get(topic, partition) ?? this.#finished.set(topic, partition, []), { from, to });
  }

  /** Those of the records that are committed, and that no process has finished. */
  committedUnfinishedOf(ranges: OffsetRange[]): OffsetRange[] {
    return this.#withoutFinished(ranges).flatMap((range) => {
      const to = Math.min(range.to, this.#committed.get(range.topic, range.partition) ?? 0);
      return to > range.from ? [{ ...range, to }] : [];
    });
  }

  finalOffsets({ topic, committed, end }: EventOf<"offsets-final">): void {
    committed.forEach((offset, partition) => {
      this.#committed.set(topic, partition, offset);
      this.#reach(topic, partition, offset);
      if (Math.max(0, offset) < (end[partition] ?? 0)) this.#lags = true;
    });
  }

  /**
   * The records that were last sent to this process, and that no process has finished. Empty if the group has finished
   * no record at all, since nothing is known then.
   */
  unfinished({ sent }: ProcessRecords): OffsetRange[] {
    return this.#withoutFinished(this.hasFinishedAny ? sent.values().flat() : []);
  }

  committedUnfinished(records: ProcessRecords): OffsetRange[] {
    return this.committedUnfinishedOf(this.unfinished(records));
  }

  /** The topic's unfinished records, up to the highest offset that was committed or sent. */
  passedUnfinished(topic: string): OffsetRange[] {
    return this.#withoutFinished(this.#reached.values().filter((range) => range.topic === topic));
  }

  /** Of its committed, unfinished records, those that the process may still finish. The run ended at `endMs`. */
  undecided(records: ProcessRecords, underFault: boolean, endMs: number, nowMs: number): OffsetRange[] {
    const { lastAckMs, slowestMs, caughtUpMs, inOrder, highestAck } = records;
    const committedUnfinished = this.committedUnfinished(records);
    const busy = underFault || nowMs - caughtUpMs < CATCH_UP_TIMEOUT_MS;
    if (busy && !inOrder) return committedUnfinished;
    const movedOn = lastAckMs !== null && lastAckMs > Math.max(endMs, caughtUpMs);
    const idle = lastAckMs !== null && !this.#lags && nowMs - lastAckMs > 2 * slowestMs;
    if (!busy && (movedOn || idle)) return [];
    return committedUnfinished.filter(({ topic, partition, from }) => from > (highestAck.get(topic, partition) ?? -1));
  }

  #reach(topic: string, partition: number, to: number): void {
    if (to > (this.#reached.get(topic, partition)?.to ?? 0))
      this.#reached.set(topic, partition, { topic, partition, from: 0, to });
  }

  #withoutFinished(ranges: OffsetRange[]): OffsetRange[] {
    return ranges.flatMap((range) => uncovered(this.#finished.get(range.topic, range.partition) ?? [], range));
  }
}
