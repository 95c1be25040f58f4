// Counts how often each record has shown up in each destination: the acks file, a topic, or the output.
import type { Destination, OffsetRange } from "../../../model/events.ts";
import { countRecords } from "../../../model/ranges.ts";
import type { RecordPosition } from "../../../model/record-ids.ts";
import { PartitionTable } from "../../../protocol/partition-table.ts";

/** Counts are kept in pages, because a program may start reading at a very high offset. */
const PAGE_RECORDS = 256;

class RecordCounter {
  readonly #pages = new PartitionTable<Map<number, Uint32Array>>();

  get({ topic, partition, offset }: RecordPosition): number {
    return this.#pages.get(topic, partition)?.get(Math.floor(offset / PAGE_RECORDS))?.[offset % PAGE_RECORDS] ?? 0;
  }

  set({ topic, partition, offset }: RecordPosition, count: number): void {
    const pages = this.#pages.get(topic, partition) ?? this.#pages.set(topic, partition, new Map());
    const index = Math.floor(offset / PAGE_RECORDS);
    const page = pages.get(index) ?? new Uint32Array(PAGE_RECORDS);
    pages.set(index, page);
    page[offset % PAGE_RECORDS] = count;
  }
}

export type DestinationName = Pick<Destination, "kind" | "topic">;

export const ACKS: DestinationName = { kind: "acks", topic: null };
export const OUTPUT: DestinationName = { kind: "output", topic: null };

interface Counted {
  totals: Destination & { duplicates: number };
  appearances: RecordCounter;
}

/**
 * The counts of one group. A record has been processed as many times as the destination that shows it most often says.
 * So an invoice and a log line for the same record are one pass over it, and two invoices are two.
 */
export class DoneCounts {
  readonly #destinations = new Map<string, Counted>();
  readonly #passes = new RecordCounter();

  /** Returns the records that have now been processed once more. */
  add(name: DestinationName, positions: RecordPosition[], perRecord: number): RecordPosition[] {
    const { totals, appearances } = this.#counted(name);
    return positions.filter((position) => {
      const earlier = appearances.get(position);
      appearances.set(position, earlier + 1);
      if (earlier % perRecord !== 0) return false;
      if (earlier === 0) totals.records++;
      else totals.duplicates++;
      const pass = earlier / perRecord + 1;
      if (pass <= this.#passes.get(position)) return false;
      this.#passes.set(position, pass);
      return true;
    });
  }

  /** Also makes the destination part of the totals, even if no record ever shows up there. */
  addUnmatched(name: DestinationName, count: number): void {
    this.#counted(name).totals.unmatched += count;
  }

  /** Whether the record has shown up in the acks file or in a topic. */
  isShownBesidesOutput(position: RecordPosition): boolean {
    return [...this.#destinations.values()].some(
      ({ totals, appearances }) => totals.kind !== "output" && appearances.get(position) > 0,
    );
  }

  /** `verified` are the records that `--verify` printed, if it ran. */
  totals(verified: OffsetRange[] | null): Destination[] {
    const counted: Destination[] = Array.from(this.#destinations.values(), ({ totals }) => ({ ...totals }));
    if (verified === null) return counted;
    return [
      ...counted,
      { kind: "verify", topic: null, records: countRecords(verified), duplicates: null, unmatched: 0 },
    ];
  }

  #counted(name: DestinationName): Counted {
    const key = `${name.kind} ${name.topic}`;
    const counted = this.#destinations.get(key) ?? {
      totals: { ...name, records: 0, duplicates: 0, unmatched: 0 },
      appearances: new RecordCounter(),
    };
    this.#destinations.set(key, counted);
    return counted;
  }
}
