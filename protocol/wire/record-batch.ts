// Record batches, magic 2. The broker reads only their headers, so it needs no decompressor.
import crc32c from "crc-32/crc32c.js";
import { Reader, Writer } from "./bytes.ts";

const MAGIC = 2;
const LENGTH_AT = 8;
const LEADER_EPOCH_AT = 12;
const CRC_AT = 17;
const ATTRIBUTES_AT = 21;
const BATCH_HEADER_BYTES = 61;
const TRANSACTIONAL_OR_CONTROL = 0x30;

interface Producer {
  /** -1 without idempotence. */
  producerId: number;
  producerEpoch: number;
  baseSequence: number;
}

export interface BatchHeader extends Producer {
  count: number;
  maxTimestamp: number;
}

function checksum(batch: Buffer): number {
  return crc32c.buf(batch.subarray(ATTRIBUTES_AT));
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
  const attributes = reader.int16();
  const lastOffsetDelta = reader.int32();
  reader.int64();
  const header = {
    maxTimestamp: reader.int64(),
    producerId: reader.int64(),
    producerEpoch: reader.int16(),
    baseSequence: reader.int32(),
    count: reader.int32(),
  };
  const valid = header.count > 0 && header.count === lastOffsetDelta + 1 && !(attributes & TRANSACTIONAL_OR_CONTROL);
  return valid ? header : "INVALID_RECORD";
}

/** Returns a copy with the base offset and leader epoch set. The checksum covers neither field. */
export function withBaseOffset(batch: Buffer, baseOffset: number): Buffer {
  // A buffer from Node's shared pool would keep the whole pool in memory.
  const placed = Buffer.allocUnsafeSlow(batch.length);
  batch.copy(placed);
  placed.writeBigInt64BE(BigInt(baseOffset));
  placed.writeInt32BE(0, LEADER_EPOCH_AT);
  return placed;
}

interface PlainRecord {
  timestamp: number;
  /** ASCII. */
  value: string;
}

const NO_PRODUCER: Producer = { producerId: -1, producerEpoch: -1, baseSequence: -1 };
const PADDING = Buffer.from("padding");
/** A record's attributes, its null key, its count of headers, and its header's name with the length. */
const FIXED_RECORD_BYTES = 4 + PADDING.length;

function varintBytes(value: number): number {
  return Math.ceil((32 - Math.clz32(value | 1)) / 7);
}

/** An uncompressed batch of keyless records in order of time. A header of spaces makes each up to `recordBytes`. */
export function writeBatch(
  baseOffset: number,
  records: PlainRecord[],
  recordBytes = 0,
  producer = NO_PRODUCER,
): Buffer {
  const baseTimestamp = records[0]?.timestamp ?? -1;
  const writer = new Writer();
  writer.int64(baseOffset);
  // The length, which is filled in below, and the leader epoch.
  writer.int64(0);
  writer.int8(MAGIC);
  writer.int32(0);
  writer.int16(0);
  writer.int32(records.length - 1);
  writer.int64(baseTimestamp);
  writer.int64(records.at(-1)?.timestamp ?? -1);
  writer.int64(producer.producerId);
  writer.int16(producer.producerEpoch);
  writer.int32(producer.baseSequence);
  writer.int32(records.length);
  // A record's varints are zigzag-encoded: twice the value, and 1 for -1.
  for (const [index, { timestamp, value }] of records.entries()) {
    const padding = Math.max(0, recordBytes - value.length);
    const timeDelta = timestamp - baseTimestamp;
    const varints =
      varintBytes(2 * timeDelta) + varintBytes(2 * index) + varintBytes(2 * value.length) + varintBytes(2 * padding);
    writer.varint(2 * (FIXED_RECORD_BYTES + varints + value.length + padding));
    writer.int8(0);
    writer.varint(2 * timeDelta);
    writer.varint(2 * index);
    writer.varint(1);
    writer.varint(2 * value.length);
    writer.raw(Buffer.from(value));
    writer.varint(2);
    writer.varint(2 * PADDING.length);
    writer.raw(PADDING);
    writer.varint(2 * padding);
    writer.raw(Buffer.alloc(padding, " "));
  }
  const batch = writer.finish();
  batch.writeInt32BE(batch.length - LEADER_EPOCH_AT, LENGTH_AT);
  batch.writeInt32BE(checksum(batch), CRC_AT);
  return batch;
}
