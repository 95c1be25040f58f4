// The leader's view of a classic group: read from the members' subscriptions, and written to their assignments.
import { decodeSubscription, encodeAssignment, NO_GENERATION, type Subscription } from "../consumer-protocol.ts";
import type { JoinedMember, MemberAssignment } from "../messages.ts";
import type { TopicPartitions } from "../partitions.ts";
import { type Member, rankInOrder, subscribersByTopic, type Topic } from "./group.ts";

export interface ClassicMember extends Member {
  subscription: Subscription;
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
  const members = joined.map(({ memberId, groupInstanceId, metadata }): ClassicMember => {
    const subscription = decodeSubscription(metadata);
    const topics = new Set(subscription.topics);
    return {
      memberId,
      groupInstanceId,
      rank: 0,
      load: 0,
      subscription,
      topics,
      generation: NO_GENERATION,
    };
  });
  const ranked = members.toSorted(order);
  rankInOrder(ranked);

  const union = new Set(members.flatMap(({ subscription }) => subscription.topics));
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

export function writeAssignments({ members, topics }: ClassicGroup): MemberAssignment[] {
  const assigned = new Map(members.map((member): [ClassicMember, TopicPartitions] => [member, []]));
  for (const { name, owners } of topics) {
    owners.forEach((owner, partition) => {
      const set = owner && assigned.get(owner);
      const last = set?.at(-1);
      if (last?.topic === name) last.partitions.push(partition);
      else set?.push({ topic: name, partitions: [partition] });
    });
  }
  return Array.from(assigned, ([{ memberId }, set]) => ({ memberId, assignment: encodeAssignment(set) }));
}
