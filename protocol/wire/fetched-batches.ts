// Cuts the records of a real broker's Fetch reply into batches. Unlike a client's, they can belong to transactions.
import { readRecords } from "./batch-records.ts";
import { Reader } from "./bytes.ts";
import { BadFrame } from "./limits.ts";
import { BATCH_HEADER_BYTES, type BatchHeader, MAGIC, readFromAttributes } from "./record-batch.ts";

/** A batch's length does not count its base offset or the length itself. */
const LENGTH_ENDS_AT = 12;
const TRANSACTIONAL_BIT = 0x10;
const CONTROL_BIT = 0x20;
const COMMIT_MARKER = 1;

export interface FetchedBatch extends BatchHeader {
  bytes: Buffer;
  baseOffset: number;
  /** The offset after its last one. */
  nextOffset: number;
  isTransactional: boolean;
  /** A control batch holds no records for applications. It takes one offset, and ends its producer's transaction. */
  isControl: boolean;
}

/** Skips a last batch that is cut short, which a broker sends when it reaches the fetch's size limit. */
export function* fetchedBatches(records: Uint8Array): Generator<FetchedBatch> {
  const all = Buffer.from(records.buffer, records.byteOffset, records.length);
  for (let start = 0; all.length - start >= BATCH_HEADER_BYTES; ) {
    const reader = new Reader(all.subarray(start));
    const baseOffset = reader.int64();
    const end = start + LENGTH_ENDS_AT + reader.int32();
    // The leader epoch, and after the magic byte the checksum.
    reader.int32();
    if (reader.int8() !== MAGIC || end < start + BATCH_HEADER_BYTES) throw new BadFrame("A fetched batch is damaged.");
    if (end > all.length) return;
    reader.int32();
    const { attributes, lastOffsetDelta, header } = readFromAttributes(reader);
    yield {
      bytes: all.subarray(start, end),
      baseOffset,
      nextOffset: baseOffset + lastOffsetDelta + 1,
      isTransactional: (attributes & TRANSACTIONAL_BIT) !== 0,
      isControl: (attributes & CONTROL_BIT) !== 0,
      ...header,
    };
    start = end;
  }
}

/** Whether a control batch commits its producer's transaction. Its record's key is a version and then the type. */
export function commits(marker: FetchedBatch): boolean {
  const [record] = readRecords(marker.bytes, marker);
  return record?.key?.readInt16BE(2) === COMMIT_MARKER;
}
