// The members and topics that the assignors work on. An assignor writes its result to each topic's `owners`.
import { append } from "../../util/collections.ts";
import { compareStrings, type TopicPartitions } from "../partitions.ts";

type Identity = Pick<Member, "memberId" | "groupInstanceId">;

export interface Member {
  memberId: string;
  groupInstanceId: string | null;
  topics: ReadonlySet<string>;
  /** Its place in the assignor's order of members, which breaks ties. */
  rank: number;
  /** How many partitions it has, over all topics. */
  load: number;
}

export interface Topic<M extends Member = Member> {
  name: string;
  /** By partition number. */
  owners: (M | null)[];
  /** Sorted by rank, and never empty. */
  subscribers: readonly M[];
}

export function setOwner<M extends Member>(topic: Topic<M>, partition: number, member: M | null): void {
  const previous = topic.owners[partition];
  if (previous) previous.load--;
  if (member) member.load++;
  topic.owners[partition] = member;
}

/** The assignors' result, seen from the members. A member without partitions is left out. */
export function heldByMember<M extends Member>(topics: readonly Topic<M>[]): Map<M, TopicPartitions> {
  const held = new Map<M, TopicPartitions>();
  for (const { name, owners } of topics) {
    owners.forEach((owner, partition) => {
      if (!owner) return;
      const last = held.get(owner)?.at(-1);
      if (last?.topic === name) last.partitions.push(partition);
      else append(held, owner, { topic: name, partitions: [partition] });
    });
  }
  return held;
}

export function byMemberId(a: Identity, b: Identity): number {
  return compareStrings(a.memberId, b.memberId);
}

/** Static members come first, by instance id, so that a restart keeps its place. */
export function staticFirst(a: Identity, b: Identity): number {
  if (a.groupInstanceId === null) return b.groupInstanceId === null ? byMemberId(a, b) : 1;
  return b.groupInstanceId === null ? -1 : compareStrings(a.groupInstanceId, b.groupInstanceId);
}

/** In an even split everyone has `low` partitions, and `extras` members have one more. */
export function evenSplit(partitions: number, members: number): { low: number; extras: number } {
  return { low: Math.floor(partitions / members), extras: partitions % members };
}

export function totalPartitions(topics: readonly Topic[]): number {
  return topics.reduce((sum, { owners }) => sum + owners.length, 0);
}

export interface Subscribed<M extends Member> {
  /** The subscribed topics that have partitions, by name. */
  topics: Topic<M>[];
  /** Every subscribed topic, sorted. */
  topicNames: string[];
  identicalSubscriptions: boolean;
}

/** Ranks the members in the given order, and lists their topics with every partition unowned. */
export function subscribedTopics<M extends Member>(
  ordered: readonly M[],
  partitionCounts: ReadonlyMap<string, number>,
): Subscribed<M> {
  const subscribers = new Map<string, M[]>();
  ordered.forEach((member, rank) => {
    member.rank = rank;
    for (const name of member.topics) append(subscribers, name, member);
  });
  const topicNames = [...subscribers.keys()].sort();
  const topics = topicNames
    .map((name) => ({
      name,
      owners: new Array<M | null>(partitionCounts.get(name) ?? 0).fill(null),
      subscribers: subscribers.get(name) ?? [],
    }))
    .filter(({ owners }) => owners.length > 0);
  const identicalSubscriptions = ordered.every((member) => member.topics.size === topicNames.length);
  return { topics, topicNames, identicalSubscriptions };
}
