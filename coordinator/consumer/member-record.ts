import type { MemberRef } from "../../model/events.ts";
import type { JoinProtocol } from "../../protocol/messages.ts";

/** A partition that a member holds, with the epoch at which it was granted. */
export interface HeldPartition {
  topic: string;
  partition: number;
  epoch: number;
}

/** A member's current assignment: how far it has come towards its target. */
export interface CurrentAssignment {
  state: "stable" | "unrevoked-partitions" | "unreleased-partitions";
  epoch: number;
  previousEpoch: number;
  assigned: HeldPartition[];
  revoking: HeldPartition[];
}

/** What is stored of a member. Replace it rather than change it, because the store holds the same object. */
export interface MemberRecord extends MemberRef, CurrentAssignment {
  instanceId: string | null;
  rackId: string | null;
  clientId: string;
  rebalanceTimeoutMs: number;
  /** Sorted. */
  topics: string[];
  /** Empty for none. */
  regex: string;
  serverAssignor: string | null;
  /** Set for a member that speaks the classic protocol. */
  classic: { sessionTimeoutMs: number; protocols: JoinProtocol[] } | null;
}

export function blankRecord({ member, memberId }: MemberRef): MemberRecord {
  return {
    member,
    memberId,
    instanceId: null,
    rackId: null,
    clientId: "",
    rebalanceTimeoutMs: -1,
    topics: [],
    regex: "",
    serverAssignor: null,
    classic: null,
    state: "stable",
    epoch: 0,
    previousEpoch: -1,
    assigned: [],
    revoking: [],
  };
}

export function topicSet(names: string[]): string[] {
  return [...new Set(names)].sort();
}

export function isReconciled({ state, epoch }: CurrentAssignment, assignmentEpoch: number): boolean {
  return state === "stable" && epoch === assignmentEpoch;
}
