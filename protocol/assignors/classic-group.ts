// The leader's view of a classic group: read from the members' subscriptions, and written to their assignments.
import { decodeSubscription, encodeAssignment, NO_GENERATION, type Subscription } from "../consumer-protocol.ts";
import type { JoinedMember, MemberAssignment } from "../messages.ts";
import { heldByMember, type Member, type Subscribed, subscribedTopics, type Topic } from "./group.ts";

export interface ClassicMember extends Member {
  subscription: Subscription;
  /** The generation in which it had the partitions that it claims. */
  generation: number;
}

export type ClassicTopic = Topic<ClassicMember>;

export interface ClassicGroup extends Subscribed<ClassicMember> {
  /** In the order of the JoinGroup reply. */
  members: ClassicMember[];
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
  return { members, ...subscribedTopics(members.toSorted(order), partitionCounts) };
}

export function writeAssignments({ members, topics }: ClassicGroup): MemberAssignment[] {
  const held = heldByMember(topics);
  return members.map((member) => ({ memberId: member.memberId, assignment: encodeAssignment(held.get(member) ?? []) }));
}
