// The members and topics that the assignors work on. An assignor writes its result to each topic's `owners`.
import { compareStrings } from "../partitions.ts";

type Identity = Pick<Member, "memberId" | "groupInstanceId">;

export interface Member {
  memberId: string;
  groupInstanceId: string | null;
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

/** `setOwner`, or a wrapper that also updates the caller's own state. */
export type SetOwner<M extends Member> = (topic: Topic<M>, partition: number, member: M | null) => void;

export function setOwner<M extends Member>(topic: Topic<M>, partition: number, member: M | null): void {
  const previous = topic.owners[partition];
  if (previous) previous.load--;
  if (member) member.load++;
  topic.owners[partition] = member;
}

export function byMemberId(a: Identity, b: Identity): number {
  return compareStrings(a.memberId, b.memberId);
}

/** Static members come first, by instance id, so that a restart keeps its place. */
export function staticFirst(a: Identity, b: Identity): number {
  if (a.groupInstanceId === null) return b.groupInstanceId === null ? byMemberId(a, b) : 1;
  return b.groupInstanceId === null ? -1 : compareStrings(a.groupInstanceId, b.groupInstanceId);
}

export function rankInOrder(members: readonly Member[]): void {
  members.forEach((member, rank) => {
    member.rank = rank;
  });
}

/** In an even split everyone has `low` partitions, and `extras` members have one more. */
export function evenSplit(partitions: number, members: number): { low: number; extras: number } {
  return { low: Math.floor(partitions / members), extras: partitions % members };
}

export function totalPartitions(topics: readonly Topic[]): number {
  return topics.reduce((sum, { owners }) => sum + owners.length, 0);
}

export function subscribersByTopic<M extends { topics: Iterable<string> }>(members: Iterable<M>): Map<string, M[]> {
  const byTopic = new Map<string, M[]>();
  for (const member of members) {
    for (const name of member.topics) {
      const subscribers = byTopic.get(name);
      if (subscribers) subscribers.push(member);
      else byTopic.set(name, [member]);
    }
  }
  return byTopic;
}
