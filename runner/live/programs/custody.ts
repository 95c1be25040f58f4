// Which records are in the hands of which program. A record that is committed and not finished when the run ends
// is lost if nobody is going to finish it, and only in flight if somebody is.
import type { EventOf, OffsetRange } from "../../../model/events.ts";
import { cover, type Span, uncovered } from "../../../model/ranges.ts";
import { PartitionTable } from "../../../protocol/partition-table.ts";
import type { Ack } from "./acks-file.ts";

/** A program that finishes none of its committed records for so long is not waited for. */
export const PATIENCE_MS = 5_000;

/** What one process was sent, and how it has worked. */
export class Hands {
  readonly sent = new PartitionTable<OffsetRange[]>();
  readonly highestAck = new PartitionTable<number>();
  /** Whether it has never gone back to finish a record that it had passed. */
  inOrder = true;
  lastAckMs: number | null = null;
  /** The longest that it has taken over an ack, counted from the one before or from its start. */
  slowestMs = 0;
  /** When it last finished a record that was committed already, once the run had ended. */
  caughtUpMs = -Infinity;

  constructor(readonly startMs: number) {}
}

/** One group's records. */
export class Custody {
  readonly living = new Set<Hands>();
  readonly #finished = new PartitionTable<Span[]>();
  readonly #committed = new PartitionTable<number>();
  #everFinished = false;
  #lags = false;

  /** A record belongs to the process that got it last. `to` is null for one that has died. */
  delivered(to: Hands | null, ranges: OffsetRange[]): void {
    for (const range of ranges) {
      const { topic, partition } = range;
      for (const hands of this.living) {
        const held = hands.sent.get(topic, partition) ?? hands.sent.set(topic, partition, []);
        if (hands === to) cover(held, range);
        else
          hands.sent.set(
            topic,
            partition,
            held.flatMap((each) => uncovered([range], each)),
          );
      }
    }
  }

  finished(hands: Hands, acks: Ack[], nowMs: number): void {
    if (acks.length === 0) return;
    this.#everFinished = true;
    hands.slowestMs = Math.max(hands.slowestMs, nowMs - (hands.lastAckMs ?? hands.startMs));
    hands.lastAckMs = nowMs;
    for (const { topic, partition, offset } of acks) {
      const finished = this.#finished.get(topic, partition) ?? this.#finished.set(topic, partition, []);
      const isNew = cover(finished, { from: offset, to: offset + 1 }) === 0;
      if (offset >= (hands.highestAck.get(topic, partition) ?? 0)) hands.highestAck.set(topic, partition, offset);
      else if (isNew) hands.inOrder = false;
      if (isNew && offset < (this.#committed.get(topic, partition) ?? 0)) hands.caughtUpMs = nowMs;
    }
  }

  finalOffsets({ topic, committed, end }: EventOf<"offsets-final">): void {
    committed.forEach((offset, partition) => {
      this.#committed.set(topic, partition, offset);
      if (Math.max(0, offset) < (end[partition] ?? 0)) this.#lags = true;
    });
  }

  /** The committed records that it was sent, and that nobody has finished. Without acks nothing is known. */
  owed({ sent }: Hands): OffsetRange[] {
    return (this.#everFinished ? sent.values().flat() : []).flatMap((range) => {
      const { topic, partition } = range;
      const to = Math.min(range.to, this.#committed.get(topic, partition) ?? 0);
      return uncovered(this.#finished.get(topic, partition) ?? [], { ...range, to });
    });
  }

  /** Of what it still owes after a wait that began at `endMs`, the records that it may yet finish. */
  undecided(hands: Hands, hindered: boolean, endMs: number, nowMs: number): OffsetRange[] {
    const { lastAckMs, slowestMs, caughtUpMs, inOrder, highestAck } = hands;
    const owed = this.owed(hands);
    const busy = hindered || nowMs - caughtUpMs < PATIENCE_MS;
    if (busy && !inOrder) return owed;
    const movedOn = lastAckMs !== null && lastAckMs > Math.max(endMs, caughtUpMs);
    const idle = lastAckMs !== null && !this.#lags && nowMs - lastAckMs > 2 * slowestMs;
    if (!busy && (movedOn || idle)) return [];
    return owed.filter(({ topic, partition, from }) => from > (highestAck.get(topic, partition) ?? -1));
  }
}
