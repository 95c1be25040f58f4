import { firstWhere } from "../util/search.ts";
import type { DataWrite, LogEnd, Store } from "./store.ts";

/** An index entry is a `LogEnd` without its count of batches, as three doubles. */
const INDEX_ENTRY_BYTES = 24;
const EMPTY: LogEnd = { batches: 0, offset: 0, position: 0, maxTimestamp: -1 };

/**
 * The batches that clients have produced to one partition, unchanged. One file holds the batches, and another says
 * where each one ends, so memory does not grow with the log. The store holds the log's end. Whatever lies beyond it
 * in the files was never acknowledged, and is overwritten.
 */
export class ProducedLog {
  readonly #name: string;
  #end: LogEnd;

  constructor(
    private readonly store: Store,
    private readonly topicId: string,
    private readonly partition: number,
  ) {
    this.#name = `${topicId}-${partition}`;
    const stored = store.data.get(this.#name);
    this.#end = stored?.kind === "log-end" ? stored.end : EMPTY;
  }

  get endOffset(): number {
    return this.#end.offset;
  }

  /** `together` is stored in the same atomic write as the log's new end. */
  append(batch: Buffer, { count, maxTimestamp }: { count: number; maxTimestamp: number }, together: DataWrite[]): void {
    const { store, topicId, partition } = this;
    const before = this.#end;
    const end: LogEnd = {
      batches: before.batches + 1,
      offset: before.offset + count,
      position: before.position + batch.length,
      maxTimestamp: Math.max(before.maxTimestamp, maxTimestamp),
    };
    const entry = Buffer.alloc(INDEX_ENTRY_BYTES);
    entry.writeDoubleLE(end.offset, 0);
    entry.writeDoubleLE(end.position, 8);
    entry.writeDoubleLE(end.maxTimestamp, 16);
    store.files.write(`${this.#name}.log`, before.position, batch);
    store.files.write(`${this.#name}.index`, before.batches * INDEX_ENTRY_BYTES, entry);
    store.write({ data: [[this.#name, { kind: "log-end", topicId, partition, end }], ...together] });
    this.#end = end;
  }

  /** How far a fetch from `offset` gets. It takes whole batches, and at least one. */
  read(offset: number, maxBytes: number): { nextOffset: number; bytes: number } {
    const start = this.#lastEndWhere((end) => end.offset <= offset);
    const end = this.#lastEndWhere(
      ({ batches, position }) => batches <= start.batches + 1 || position - start.position <= maxBytes,
    );
    return { nextOffset: end.offset, bytes: end.position - start.position };
  }

  /** The batches from the one that holds offset `from`, up to the one that ends at offset `to`. */
  batches(from: number, to: number): Buffer {
    const start = this.#lastEndWhere((end) => end.offset <= from).position;
    const end = this.#lastEndWhere(({ offset }) => offset <= to).position;
    return this.store.files.read(`${this.#name}.log`, start, end - start);
  }

  /** The first offset and the latest timestamp of the first batch that has a record at or after `timestamp`. */
  firstBatchSince(timestamp: number): { offset: number; timestamp: number } | null {
    const { batches, offset } = this.#lastEndWhere(({ maxTimestamp }) => maxTimestamp < timestamp);
    return batches < this.#end.batches ? { offset, timestamp: this.#endAfter(batches + 1).maxTimestamp } : null;
  }

  removeFiles(): void {
    for (const extension of ["log", "index"]) this.store.files.remove(`${this.#name}.${extension}`);
  }

  /** `holds` must be true for the ends of the first batches, and false for all later ones. */
  #lastEndWhere(holds: (end: LogEnd) => boolean): LogEnd {
    return this.#endAfter(firstWhere(0, this.#end.batches, (index) => !holds(this.#endAfter(index + 1))));
  }

  #endAfter(batches: number): LogEnd {
    if (batches === 0) return EMPTY;
    const entry = this.store.files.read(`${this.#name}.index`, (batches - 1) * INDEX_ENTRY_BYTES, INDEX_ENTRY_BYTES);
    const [offset, position, maxTimestamp] = [entry.readDoubleLE(0), entry.readDoubleLE(8), entry.readDoubleLE(16)];
    return { batches, offset, position, maxTimestamp };
  }
}
