import { firstWhere } from "../util/search.ts";

export interface StoredBatch {
  /** Exclusive. */
  endOffset: number;
  maxTimestamp: number;
  bytes: Uint8Array;
}

/** The batches that clients have produced to one partition, unchanged. */
export class ProducedLog {
  startOffset = 0;
  endOffset = 0;
  /** Keyed by a running number, so that the oldest can be dropped without shifting the rest. */
  readonly #batches = new Map<number, StoredBatch>();
  #first = 0;

  append(batch: StoredBatch): void {
    this.#batches.set(this.#first + this.#batches.size, batch);
    this.endOffset = batch.endOffset;
  }

  /** Restores, after a restart, the start offset that retention had reached. */
  startAt(offset: number): void {
    this.startOffset = offset;
    this.endOffset = Math.max(this.endOffset, offset);
  }

  dropOldest(): void {
    this.startOffset = (this.#batches.get(this.#first) as StoredBatch).endOffset;
    this.#batches.delete(this.#first++);
  }

  /** The batch that holds `offset`, and all later ones. */
  *from(offset: number): Generator<StoredBatch> {
    const end = this.#first + this.#batches.size;
    const at = (index: number): StoredBatch => this.#batches.get(index) as StoredBatch;
    const first = firstWhere(this.#first, end, (index) => at(index).endOffset > offset);
    for (let index = first; index < end; index++) yield at(index);
  }

  /** Reads whole batches, and always at least one. */
  read(offset: number, maxBytes: number): { nextOffset: number; bytes: number } {
    let nextOffset = offset;
    let bytes = 0;
    for (const batch of this.from(offset)) {
      if (bytes > 0 && bytes + batch.bytes.length > maxBytes) break;
      nextOffset = batch.endOffset;
      bytes += batch.bytes.length;
    }
    return { nextOffset, bytes };
  }
}
