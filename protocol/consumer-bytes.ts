// The compound fields that ConsumerProtocol and the assignors' user data are made of. None is ever compact.
import type { TopicPartitions } from "./partitions.ts";
import { Reader, Writer } from "./wire/bytes.ts";
import { BadFrame } from "./wire/limits.ts";

export function readerOf(bytes: Uint8Array): Reader {
  return new Reader(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
}

/** The length of an array that may not be null. */
export function readCount(reader: Reader): number {
  const count = reader.int32();
  if (count < 0) throw new BadFrame("A list of the consumer protocol may not be null.");
  return count;
}

/** Drops empty lists and merges a repeated topic, which the format allows and `TopicPartitions` does not. */
export function readPartitions(reader: Reader): TopicPartitions {
  const byTopic = new Map<string, number[]>();
  for (let topics = readCount(reader); topics > 0; topics--) {
    const topic = reader.text(reader.int16());
    const partitions = byTopic.get(topic) ?? [];
    for (let count = readCount(reader); count > 0; count--) partitions.push(reader.int32());
    if (partitions.length > 0) byTopic.set(topic, partitions);
  }
  return Array.from(byTopic, ([topic, partitions]) => ({ topic, partitions }));
}

// A section is a field that is checked and stepped over, with a reader of its own for whoever needs its content.

export function stringsSection(reader: Reader): Reader {
  const start = reader.offset;
  for (let count = readCount(reader); count > 0; count--) reader.skip(reader.int16());
  return reader.since(start);
}

export function partitionsSection(reader: Reader): Reader {
  const start = reader.offset;
  for (let topics = readCount(reader); topics > 0; topics--) {
    reader.skip(reader.int16());
    reader.skip(4 * reader.int32());
  }
  return reader.since(start);
}

export function nullableBytesSection(reader: Reader): Reader | null {
  const length = reader.int32();
  return length < 0 ? null : reader.since(reader.skip(length));
}

/** What `write` wrote, in memory of its own: a writer's is a slice of a pool, and these bytes are kept for long. */
export function written(write: (writer: Writer) => void): Uint8Array {
  const writer = new Writer();
  write(writer);
  return new Uint8Array(writer.finish());
}

export function writePartitions(writer: Writer, set: TopicPartitions): void {
  writer.int32(set.length);
  for (const { topic, partitions } of set) {
    writer.string(topic, false);
    writer.int32(partitions.length);
    for (const partition of partitions) writer.int32(partition);
  }
}

export function writeNullableBytes(writer: Writer, bytes: Uint8Array | null): void {
  writer.int32(bytes?.length ?? -1);
  if (bytes) writer.raw(bytes);
}
