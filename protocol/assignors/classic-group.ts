// The leader's view of a classic group: read from the members' subscriptions, and written to their assignments.
import { readCount, written } from "../consumer-bytes.ts";
import {
  CONSUMER_PROTOCOL_VERSION,
  NO_GENERATION,
  type SubscriptionSections,
  splitSubscription,
} from "../consumer-protocol.ts";
import type { JoinedMember, MemberAssignment } from "../messages.ts";
import { BytesCache } from "./bytes-cache.ts";
import { type Member, rankInOrder, subscribersByTopic, type Topic } from "./group.ts";

export interface ClassicMember extends Member {
  subscription: SubscriptionSections;
  /** One set serves all members that sent the same list. */
  topics: ReadonlySet<string>;
  /** The generation in which it had the partitions that it claims. */
  generation: number;
}

export type ClassicTopic = Topic<ClassicMember>;

export interface ClassicGroup {
  /** In the order of the JoinGroup reply. */
  members: ClassicMember[];
  /** The subscribed topics that have partitions, by name. */
  topics: ClassicTopic[];
  /** Every subscribed topic, sorted. */
  topicNames: string[];
  identicalSubscriptions: boolean;
}

export function readGroup(
  joined: readonly JoinedMember[],
  partitionCounts: ReadonlyMap<string, number>,
  order: (a: Member, b: Member) => number,
): ClassicGroup {
  const union = new Set<string>();
  const names = new BytesCache((reader) => reader.text(reader.remaining));
  const lists = new BytesCache((reader) => {
    const list = new Set<string>();
    for (let count = readCount(reader); count > 0; count--) list.add(names.read(reader, reader.int16()));
    for (const name of list) union.add(name);
    return list;
  });
  const members = joined.map(({ memberId, groupInstanceId, metadata }): ClassicMember => {
    const subscription = splitSubscription(metadata);
    const topics = lists.read(subscription.topics, subscription.topics.remaining);
    return {
      memberId,
      groupInstanceId,
      rank: 0,
      load: 0,
      heapIndex: 0,
      subscription,
      topics,
      generation: NO_GENERATION,
    };
  });
  const ranked = members.toSorted(order);
  rankInOrder(ranked);

  const identicalSubscriptions = members.every(({ topics }) => topics.size === union.size);
  const topicNames = [...union].sort();
  const subscribers = identicalSubscriptions ? null : subscribersByTopic(ranked);
  const topics = topicNames
    .map((name) => ({
      name,
      owners: new Array<ClassicMember | null>(partitionCounts.get(name) ?? 0).fill(null),
      subscribers: subscribers?.get(name) ?? ranked,
    }))
    .filter(({ owners }) => owners.length > 0);
  return { members, topics, topicNames, identicalSubscriptions };
}

/** The version, the number of topics and the null user data. */
const EMPTY_ASSIGNMENT_BYTES = 2 + 4 + 4;

/** Where one member's assignment stands in the shared buffer. */
interface Draft {
  start: number;
  size: number;
  offset: number;
  topics: number;
  /** The topic being written, where its number of partitions goes, and that number so far. */
  topic: Topic | null;
  countOffset: number;
  count: number;
}

/** Gives the bytes of `encodeAssignment`, for all members at once and with no list per member and topic in between. */
export function writeAssignments({ members, topics }: ClassicGroup): MemberAssignment[] {
  const drafts = members.map(
    (): Draft => ({
      start: 0,
      size: EMPTY_ASSIGNMENT_BYTES,
      offset: 0,
      topics: 0,
      topic: null,
      countOffset: 0,
      count: 0,
    }),
  );
  rankInOrder(members);
  const named = topics.map((topic) => ({ topic, name: written((writer) => writer.string(topic.name, false)) }));
  for (const { topic, name } of named) measureTopic(topic, name, drafts);

  const bytes = new Uint8Array(drafts.reduce((sum, { size }) => sum + size, 0));
  const view = new DataView(bytes.buffer);
  let start = 0;
  for (const draft of drafts) {
    view.setInt16(start, CONSUMER_PROTOCOL_VERSION);
    view.setInt32(start + 2, draft.topics);
    view.setInt32(start + draft.size - 4, -1);
    draft.start = start;
    draft.offset = start + 6;
    draft.topic = null;
    start += draft.size;
  }
  for (const { topic, name } of named) writeTopic(topic, name, drafts, view);
  return members.map(({ memberId, rank }) => {
    const { start = 0, size = 0 } = drafts[rank] ?? {};
    return { memberId, assignment: new Uint8Array(view.buffer, start, size) };
  });
}

function measureTopic(topic: Topic, name: Uint8Array, drafts: Draft[]): void {
  for (const owner of topic.owners) {
    const draft = owner && drafts[owner.rank];
    if (!draft) continue;
    if (draft.topic !== topic) {
      draft.topic = topic;
      draft.topics++;
      draft.size += name.length + 4;
    }
    draft.size += 4;
  }
}

function writeTopic(topic: Topic, name: Uint8Array, drafts: Draft[], view: DataView): void {
  // The name is copied four bytes at a time. Up to three spill into the count behind it, which is written next.
  const padded = Buffer.concat([name], name.length + 3);
  const words = Int32Array.from({ length: Math.ceil(name.length / 4) }, (_, index) => padded.readInt32BE(4 * index));
  for (let partition = 0; partition < topic.owners.length; partition++) {
    const owner = topic.owners[partition];
    const draft = owner && drafts[owner.rank];
    if (!draft) continue;
    if (draft.topic !== topic) {
      for (let i = 0; i < words.length; i++) view.setInt32(draft.offset + 4 * i, words[i] ?? 0);
      draft.topic = topic;
      draft.countOffset = draft.offset + name.length;
      draft.count = 0;
      draft.offset = draft.countOffset + 4;
    }
    view.setInt32(draft.countOffset, ++draft.count);
    view.setInt32(draft.offset, partition);
    draft.offset += 4;
  }
}
