// Output may sit in a buffer, which a kill discards. This works out which missing lines that can explain.
import type { OffsetRange } from "../../../model/events.ts";
import { cover, type Span, uncovered } from "../../../model/ranges.ts";
import { PartitionTable } from "../../../protocol/partition-table.ts";
import { firstFrom } from "../../../util/search.ts";
import { CATCH_UP_TIMEOUT_MS } from "./in-flight-records.ts";

interface PartitionProgress {
  printed: Span[];
  /** Each time that the highest printed offset rose. `to` is one above that offset. */
  rises: { atMs: number; to: number }[];
}

/** The records whose lines one process has printed. */
export class PrintedRecords {
  /** In the order in which the lab read them. */
  readonly reads: { atMs: number; ranges: OffsetRange[] }[] = [];
  readonly #partitions = new PartitionTable<PartitionProgress>();
  /** The longest time by which a record's line followed that of a later record. Null if it always worked in order. */
  #longestLagMs: number | null = null;

  add(ranges: OffsetRange[], atMs: number): void {
    if (ranges.length > 0) this.reads.push({ atMs, ranges });
    for (const { topic, partition, from, to } of ranges) {
      const { printed, rises } =
        this.#partitions.get(topic, partition) ?? this.#partitions.set(topic, partition, { printed: [], rises: [] });
      const isNew = cover(printed, { from, to }) < to - from;
      const overtaken = rises[firstFrom(rises, (rise) => rise.to >= to)];
      if (!overtaken) rises.push({ atMs, to });
      else if (isNew) this.#longestLagMs = Math.max(this.#longestLagMs ?? 0, atMs - overtaken.atMs);
    }
  }

  /**
   * Those of the `missing` records whose lines may still be in the buffer. A buffer is written in order, so a record
   * that the process had already passed is not among them. If it works out of order, it must have passed it long ago.
   */
  possiblyBuffered(missing: OffsetRange[]): OffsetRange[] {
    const marginMs = this.#longestLagMs === null ? 0 : Math.max(CATCH_UP_TIMEOUT_MS, 2 * this.#longestLagMs);
    const passedByMs = (this.reads.at(-1)?.atMs ?? 0) - marginMs;
    return missing.flatMap((range) => {
      const rises = this.#partitions.get(range.topic, range.partition)?.rises ?? [];
      const passed = rises[firstFrom(rises, ({ atMs }) => atMs > passedByMs) - 1];
      return uncovered([{ from: 0, to: passed?.to ?? 0 }], range);
    });
  }
}
