// Reads the records inside a batch.
import { Reader } from "./bytes.ts";
import { decompress } from "./compression.ts";
import { BadFrame } from "./limits.ts";
import { BATCH_HEADER_BYTES, type BatchHeader } from "./record-batch.ts";

export interface RecordContent {
  key: Buffer | null;
  value: Buffer | null;
  headerValues: Buffer[];
}

/** A record's varints are zigzag-encoded: a length n is written as 2n, and -1, for null, as 1. */
function nullableBytes(reader: Reader): Buffer | null {
  const encoded = reader.varint();
  return encoded % 2 === 1 ? null : reader.raw(encoded / 2);
}

function readRecord(reader: Reader): RecordContent {
  // The attributes, the timestamp delta (a varint of up to 64 bits) and the offset delta.
  reader.int8();
  while (reader.int8() < 0);
  reader.varint();
  const key = nullableBytes(reader);
  const value = nullableBytes(reader);
  const headerValues: Buffer[] = [];
  for (let headers = reader.varint() / 2; headers > 0; headers--) {
    nullableBytes(reader);
    const headerValue = nullableBytes(reader);
    if (headerValue) headerValues.push(headerValue);
  }
  return { key, value, headerValues };
}

/** Yields the records in order of offset. Throws `BadFrame` if they are damaged or expand beyond the limit. */
export function* readRecords(batch: Buffer, { compression, count }: BatchHeader): Generator<RecordContent> {
  const plain = decompress(compression, batch.subarray(BATCH_HEADER_BYTES));
  if (!plain) throw new BadFrame("A batch cannot be decompressed.");
  const reader = new Reader(plain);
  for (let index = 0; index < count; index++) yield readRecord(new Reader(nullableBytes(reader) ?? Buffer.alloc(0)));
  if (reader.remaining > 0) throw new BadFrame("A batch holds more records than its header says.");
}
