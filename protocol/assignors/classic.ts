// The classic protocol's assignors, as the Java client runs them. Racks are not modelled.
import { encodeSubscription } from "../consumer-protocol.ts";
import type { JoinedMember, JoinProtocol, MemberAssignment } from "../messages.ts";
import type { TopicPartitions } from "../partitions.ts";
import { type AssignorName, isKafkaAssignor } from "../settings.ts";
import { cooperativeUserData, type LastAssignment, stickyUserData } from "./claims.ts";
import { type ClassicGroup, readGroup, writeAssignments } from "./classic-group.ts";
import { byMemberId, type Member, staticFirst } from "./group.ts";
import { assignRanges } from "./range.ts";
import { assignRoundRobin } from "./round-robin.ts";
import { assignCooperativeSticky, assignSticky } from "./sticky.ts";

interface JoinState {
  topics: string[];
  owned: TopicPartitions;
  generation: number;
  /** What the assignor's onAssignment last saw. */
  lastAssignment: LastAssignment | null;
}

interface Assignor {
  order(a: Member, b: Member): number;
  assign(group: ClassicGroup): void;
  userData?(last: LastAssignment | null): Uint8Array | null;
}

const ASSIGNORS: Record<AssignorName, Assignor> = {
  range: {
    order: staticFirst,
    assign: ({ topics }) => {
      for (const topic of topics) assignRanges(topic);
    },
  },
  roundrobin: { order: staticFirst, assign: ({ topics }) => assignRoundRobin(topics) },
  sticky: { order: byMemberId, assign: assignSticky, userData: stickyUserData },
  "cooperative-sticky": { order: byMemberId, assign: assignCooperativeSticky, userData: cooperativeUserData },
};

/** The protocols of a JoinGroup request. */
export function joinProtocols(assignors: readonly string[], state: JoinState): JoinProtocol[] {
  const { topics, owned, generation, lastAssignment } = state;
  return assignors.map((name) => {
    // A user's assignor is told what each member had, so an eager member says that as it does for `sticky`.
    const userData = ASSIGNORS[isKafkaAssignor(name) ? name : "sticky"].userData?.(lastAssignment) ?? null;
    return { name, metadata: encodeSubscription({ topics, userData, owned, generation }) };
  });
}

/**
 * Computes the assignment, as the group's leader does. The returned `topics` is the union of the subscriptions. Topics
 * missing from `partitionCounts` are not assigned. A malformed subscription throws a BadFrame; the Java leader fails on
 * it too.
 */
export function assignGroup(
  assignor: AssignorName,
  members: readonly JoinedMember[],
  partitionCounts: ReadonlyMap<string, number>,
): { assignments: MemberAssignment[]; topics: string[] } {
  const { order, assign } = ASSIGNORS[assignor];
  const group = readGroup(members, partitionCounts, order);
  assign(group);
  return { assignments: writeAssignments(group), topics: group.topicNames };
}
