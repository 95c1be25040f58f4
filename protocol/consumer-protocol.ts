// The subscriptions and assignments that JoinGroup and SyncGroup carry as bytes.
import {
  nullableBytesSection,
  partitionsSection,
  readCount,
  readerOf,
  readPartitions,
  stringsSection,
  writeNullableBytes,
  writePartitions,
  written,
} from "./consumer-bytes.ts";
import { sortPartitions, type TopicPartitions } from "./partitions.ts";
import type { Reader } from "./wire/bytes.ts";
import { BadFrame } from "./wire/limits.ts";

/** The version that is written. A newer one only adds fields, so it is read as this one. */
export const CONSUMER_PROTOCOL_VERSION = 3;
export const NO_GENERATION = -1;

interface Subscription {
  topics: string[];
  userData: Uint8Array | null;
  owned: TopicPartitions;
  generation: number;
}

interface Assignment {
  partitions: TopicPartitions;
  userData: Uint8Array | null;
}

/** A subscription that is checked but not yet decoded: a leader reads thousands, and most of their bytes repeat. */
export interface SubscriptionSections {
  topics: Reader;
  userData: Reader | null;
  owned: Reader | null;
  generation: number;
}

export function encodeSubscription({ topics, userData, owned, generation }: Subscription): Uint8Array {
  return written((writer) => {
    writer.int16(CONSUMER_PROTOCOL_VERSION);
    writer.int32(topics.length);
    for (const topic of topics.toSorted()) writer.string(topic, false);
    writeNullableBytes(writer, userData);
    writePartitions(writer, sortPartitions(owned));
    writer.int32(generation);
    const rack = null;
    writer.string(rack, false);
  });
}

export function splitSubscription(bytes: Uint8Array): SubscriptionSections {
  const reader = readerOf(bytes);
  const version = readVersion(reader);
  const topics = stringsSection(reader);
  const userData = nullableBytesSection(reader);
  const owned = version >= 1 ? partitionsSection(reader) : null;
  const generation = version >= 2 ? Math.max(reader.int32(), NO_GENERATION) : NO_GENERATION;
  const rackLength = version >= 3 ? reader.int16() : 0;
  reader.skip(Math.max(rackLength, 0));
  return { topics, userData, owned, generation };
}

/** Throws a BadFrame on malformed bytes. */
export function decodeSubscription(bytes: Uint8Array): Subscription {
  const { topics, userData, owned, generation } = splitSubscription(bytes);
  return {
    topics: Array.from({ length: readCount(topics) }, () => topics.text(topics.int16())),
    userData: userData && new Uint8Array(userData.raw(userData.remaining)),
    owned: owned ? readPartitions(owned) : [],
    generation,
  };
}

export function encodeAssignment(partitions: TopicPartitions): Uint8Array {
  return written((writer) => {
    writer.int16(CONSUMER_PROTOCOL_VERSION);
    writePartitions(writer, partitions);
    writeNullableBytes(writer, null);
  });
}

/** Throws a BadFrame on malformed bytes. No bytes at all is what a member gets when the leader left it out. */
export function decodeAssignment(bytes: Uint8Array): Assignment {
  if (bytes.length === 0) return { partitions: [], userData: null };
  const reader = readerOf(bytes);
  readVersion(reader);
  const partitions = readPartitions(reader);
  const userData = nullableBytesSection(reader);
  return { partitions, userData: userData && new Uint8Array(userData.raw(userData.remaining)) };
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

function readVersion(reader: Reader): number {
  const version = reader.int16();
  if (version < 0) throw new BadFrame(`The consumer protocol has no version ${version}.`);
  return version;
}
