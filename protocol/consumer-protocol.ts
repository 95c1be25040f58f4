// The subscriptions and assignments that JoinGroup and SyncGroup carry as bytes. They never use compact lengths.
import { sortPartitions, type TopicPartitions } from "./partitions.ts";
import { Reader, Writer } from "./wire/bytes.ts";
import { BadFrame } from "./wire/limits.ts";

/** The version that the lab writes. Newer versions only add fields at the end, so they are read like this one. */
const VERSION = 3;
export const NO_GENERATION = -1;

export interface Subscription {
  topics: string[];
  userData: Uint8Array | null;
  owned: TopicPartitions;
  generation: number;
}

interface Assignment {
  partitions: TopicPartitions;
  userData: Uint8Array | null;
}

export function encodeSubscription({ topics, userData, owned, generation }: Subscription): Uint8Array {
  return encode((writer) => {
    writer.int16(VERSION);
    writer.int32(topics.length);
    for (const topic of topics.toSorted()) writer.string(topic, false);
    writeUserData(writer, userData);
    writePartitions(writer, sortPartitions(owned));
    writer.int32(generation);
    const rack = null;
    writer.string(rack, false);
  });
}

/** Throws a BadFrame on malformed bytes. */
export function decodeSubscription(bytes: Uint8Array): Subscription {
  const reader = readerOf(bytes);
  const version = readVersion(reader);
  const topics: string[] = [];
  for (let count = readCount(reader); count > 0; count--) topics.push(readTopic(reader));
  const userData = readUserData(reader);
  const owned = version >= 1 ? readPartitions(reader) : [];
  const generation = version >= 2 ? Math.max(reader.int32(), NO_GENERATION) : NO_GENERATION;
  // The lab does not model racks, but the field must be well-formed.
  if (version >= 3) reader.string(false);
  return { topics, userData, owned, generation };
}

export function encodeAssignment(partitions: TopicPartitions): Uint8Array {
  return encode((writer) => {
    writer.int16(VERSION);
    writePartitions(writer, partitions);
    writeUserData(writer, null);
  });
}

/** Throws a BadFrame on malformed bytes. A member that the leader left out gets zero bytes, which is valid. */
export function decodeAssignment(bytes: Uint8Array): Assignment {
  if (bytes.length === 0) return { partitions: [], userData: null };
  const reader = readerOf(bytes);
  readVersion(reader);
  return { partitions: readPartitions(reader), userData: readUserData(reader) };
}

export function tryDecodeSubscription(bytes: Uint8Array): Subscription | null {
  return unlessMalformed(() => decodeSubscription(bytes));
}

export function tryDecodeAssignment(bytes: Uint8Array): Assignment | null {
  return unlessMalformed(() => decodeAssignment(bytes));
}

export function unlessMalformed<T>(decode: () => T): T | null {
  try {
    return decode();
  } catch (error) {
    if (error instanceof BadFrame) return null;
    throw error;
  }
}

export function readerOf(bytes: Uint8Array): Reader {
  return new Reader(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
}

/** Returns a copy of what `write` wrote. The writer's own buffer would keep Node's whole buffer pool alive. */
export function encode(write: (writer: Writer) => void): Uint8Array {
  const writer = new Writer();
  write(writer);
  return new Uint8Array(writer.finish());
}

/** Drops empty lists and merges a repeated topic, which the format allows and `TopicPartitions` does not. */
export function readPartitions(reader: Reader): TopicPartitions {
  const byTopic = new Map<string, number[]>();
  for (let topics = readCount(reader); topics > 0; topics--) {
    const topic = readTopic(reader);
    const partitions = byTopic.get(topic) ?? [];
    for (let count = readCount(reader); count > 0; count--) partitions.push(reader.int32());
    if (partitions.length > 0) byTopic.set(topic, partitions);
  }
  return Array.from(byTopic, ([topic, partitions]) => ({ topic, partitions }));
}

export function writePartitions(writer: Writer, set: TopicPartitions): void {
  writer.int32(set.length);
  for (const { topic, partitions } of set) {
    writer.string(topic, false);
    writer.int32(partitions.length);
    for (const partition of partitions) writer.int32(partition);
  }
}

function readVersion(reader: Reader): number {
  const version = reader.int16();
  if (version < 0) throw new BadFrame(`The consumer protocol has no version ${version}.`);
  return version;
}

function readCount(reader: Reader): number {
  const count = reader.int32();
  if (count < 0) throw new BadFrame("A list of the consumer protocol may not be null.");
  return count;
}

function readTopic(reader: Reader): string {
  const topic = reader.string(false);
  if (topic === null) throw new BadFrame("A topic name of the consumer protocol may not be null.");
  return topic;
}

function readUserData(reader: Reader): Uint8Array | null {
  const bytes = reader.bytes(false);
  return bytes && new Uint8Array(bytes);
}

function writeUserData(writer: Writer, bytes: Uint8Array | null): void {
  writer.int32(bytes?.length ?? -1);
  if (bytes) writer.raw(bytes);
}
