// Record batches, magic 2. This file reads a batch's header and writes uncompressed batches.
import crc32c from "crc-32/crc32c.js";
import { Reader, Writer } from "./bytes.ts";

export const MAGIC = 2;
const LENGTH_AT = 8;
const LEADER_EPOCH_AT = 12;
const CRC_AT = 17;
const ATTRIBUTES_AT = 21;
export const BATCH_HEADER_BYTES = 61;
const COMPRESSION_BITS = 0x07;
const TRANSACTIONAL_OR_CONTROL = 0x30;

interface Producer {
  /** -1 without idempotence. */
  producerId: number;
  producerEpoch: number;
  baseSequence: number;
}

export interface BatchHeader extends Producer {
  count: number;
  /** 0 for none, then gzip, snappy, lz4 and zstd. */
  compression: number;
  maxTimestamp: number;
}

function checksum(batch: Buffer): number {
  return crc32c.buf(batch.subarray(ATTRIBUTES_AT));
}

/** Reads the part of a header that follows the checksum. */
export function readFromAttributes(reader: Reader): {
  attributes: number;
  lastOffsetDelta: number;
  header: BatchHeader;
} {
  const attributes = reader.int16();
  const lastOffsetDelta = reader.int32();
  // The first timestamp.
  reader.int64();
  const header = {
    compression: attributes & COMPRESSION_BITS,
    maxTimestamp: reader.int64(),
    producerId: reader.int64(),
    producerEpoch: reader.int16(),
    baseSequence: reader.int32(),
    count: reader.int32(),
  };
  return { attributes, lastOffsetDelta, header };
}

/** Checks that these bytes are exactly one batch, outside any transaction. */
export function readBatchHeader(batch: Buffer): BatchHeader | "CORRUPT_MESSAGE" | "INVALID_RECORD" {
  if (batch.length < BATCH_HEADER_BYTES) return "INVALID_RECORD";
  const reader = new Reader(batch);
  reader.skip(LENGTH_AT);
  const end = LEADER_EPOCH_AT + reader.int32();
  reader.int32();
  if (reader.int8() !== MAGIC || end !== batch.length) return "INVALID_RECORD";
  if (reader.int32() !== checksum(batch)) return "CORRUPT_MESSAGE";
  const { attributes, lastOffsetDelta, header } = readFromAttributes(reader);
  const valid = header.count > 0 && header.count === lastOffsetDelta + 1 && !(attributes & TRANSACTIONAL_OR_CONTROL);
  return valid ? header : "INVALID_RECORD";
}

/** Returns a copy with the base offset and leader epoch set. The checksum covers neither field. */
export function withBaseOffset(batch: Buffer, baseOffset: number): Buffer {
  const placed = Buffer.from(batch);
  placed.writeBigInt64BE(BigInt(baseOffset));
  placed.writeInt32BE(0, LEADER_EPOCH_AT);
  return placed;
}

export interface TextRecord {
  timestamp: number;
  key: string | null;
  value: string | null;
  headers: [name: string, value: string | null][];
}

const NO_PRODUCER: Producer = { producerId: -1, producerEpoch: -1, baseSequence: -1 };

/** A number is written as a varint. A text is written as its length, or -1 for null, and then its bytes. */
type RecordField = number | string | null;

function fieldsOf({ key, value, headers }: TextRecord, offsetDelta: number, timestampDelta: number): RecordField[] {
  // The first field holds the attributes.
  const fields: RecordField[] = [0, timestampDelta, offsetDelta, key, value, headers.length];
  for (const header of headers) fields.push(...header);
  return fields;
}

/** A record's varints are zigzag-encoded: a number n is written as 2n, and -1 as 1. */
function varintOf(field: RecordField): number {
  return field === null ? 1 : 2 * (typeof field === "number" ? field : Buffer.byteLength(field));
}

function bytesOf(field: RecordField): number {
  const varint = varintOf(field);
  const varintBytes = Math.ceil((32 - Math.clz32(varint | 1)) / 7);
  return varintBytes + (typeof field === "string" ? varint / 2 : 0);
}

/**
 * Writes one uncompressed batch from records in order of time. It takes as many as fit in `maxBytes`, and always the
 * first.
 */
export function writeBatch(
  baseOffset: number,
  records: Iterable<TextRecord>,
  maxBytes = Infinity,
  producer = NO_PRODUCER,
): { bytes: Buffer; count: number } {
  const body = new Writer();
  let [count, baseTimestamp, maxTimestamp] = [0, -1, -1];
  for (const record of records) {
    if (count === 0) baseTimestamp = record.timestamp;
    const fields = fieldsOf(record, count, record.timestamp - baseTimestamp);
    const length = fields.reduce<number>((sum, field) => sum + bytesOf(field), 0);
    if (count > 0 && BATCH_HEADER_BYTES + body.length + bytesOf(length) + length > maxBytes) break;
    for (const field of [length, ...fields]) {
      body.varint(varintOf(field));
      if (typeof field === "string") body.text(field);
    }
    count++;
    maxTimestamp = record.timestamp;
  }

  const writer = new Writer();
  writer.int64(baseOffset);
  writer.int32(BATCH_HEADER_BYTES + body.length - LEADER_EPOCH_AT);
  // The leader epoch, the magic byte, the checksum (filled in below) and the attributes.
  writer.int32(0);
  writer.int8(MAGIC);
  writer.int32(0);
  writer.int16(0);
  writer.int32(count - 1);
  writer.int64(baseTimestamp);
  writer.int64(maxTimestamp);
  writer.int64(producer.producerId);
  writer.int16(producer.producerEpoch);
  writer.int32(producer.baseSequence);
  writer.int32(count);
  writer.raw(body.finish());
  const bytes = writer.finish();
  bytes.writeInt32BE(checksum(bytes), CRC_AT);
  return { bytes, count };
}
