// The subscriptions and assignments that JoinGroup and SyncGroup carry as bytes.
import { FieldReader, FieldWriter } from "./consumer-bytes.ts";
import { sortPartitions, type TopicPartitions } from "./partitions.ts";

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
  topics: FieldReader;
  userData: FieldReader | null;
  owned: FieldReader | null;
  generation: number;
}

export function encodeSubscription({ topics, userData, owned, generation }: Subscription): Uint8Array {
  const writer = new FieldWriter().int16(CONSUMER_PROTOCOL_VERSION).int32(topics.length);
  for (const topic of topics.toSorted()) writer.string(topic);
  const noRack = -1;
  return writer.nullableBytes(userData).partitions(sortPartitions(owned)).int32(generation).int16(noRack).finish();
}

export function splitSubscription(bytes: Uint8Array): SubscriptionSections {
  const reader = FieldReader.of(bytes);
  const version = readVersion(reader);
  const topics = reader.stringsSection();
  const userData = reader.nullableBytesSection();
  const owned = version >= 1 ? reader.partitionsSection() : null;
  const generation = version >= 2 ? Math.max(reader.int32(), NO_GENERATION) : NO_GENERATION;
  const rackLength = version >= 3 ? reader.int16() : 0;
  reader.skip(Math.max(rackLength, 0));
  return { topics, userData, owned, generation };
}

/** Throws a RangeError on malformed bytes. */
export function decodeSubscription(bytes: Uint8Array): Subscription {
  const { topics, userData, owned, generation } = splitSubscription(bytes);
  return {
    topics: Array.from({ length: topics.count() }, () => topics.string()),
    userData: userData?.bytes(userData.remaining) ?? null,
    owned: owned?.partitions() ?? [],
    generation,
  };
}

export function encodeAssignment(partitions: TopicPartitions): Uint8Array {
  return new FieldWriter().int16(CONSUMER_PROTOCOL_VERSION).partitions(partitions).nullableBytes(null).finish();
}

/** Throws a RangeError on malformed bytes. No bytes at all is what a member gets when the leader left it out. */
export function decodeAssignment(bytes: Uint8Array): Assignment {
  if (bytes.length === 0) return { partitions: [], userData: null };
  const reader = FieldReader.of(bytes);
  readVersion(reader);
  const partitions = reader.partitions();
  const userData = reader.nullableBytesSection();
  return { partitions, userData: userData?.bytes(userData.remaining) ?? null };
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
    if (error instanceof RangeError) return null;
    throw error;
  }
}

function readVersion(reader: FieldReader): number {
  const version = reader.int16();
  if (version < 0) throw new RangeError(`Malformed consumer protocol: version ${version}`);
  return version;
}
