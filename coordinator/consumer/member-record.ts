import type { MemberRef } from "../../model/events.ts";
import type { JoinProtocol } from "../../protocol/messages.ts";

/** A partition that a member holds, with the epoch at which it was granted. */
export interface Held {
  topic: string;
  partition: number;
  epoch: number;
}

/** How far a member has come towards its target. */
export interface Progress {
  state: "stable" | "unrevoked-partitions" | "unreleased-partitions";
  epoch: number;
  previousEpoch: number;
  assigned: Held[];
  revoking: Held[];
}

/** What is stored of a member. It is replaced, never changed, since the store shares it. */
export interface MemberRecord extends MemberRef, Progress {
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

export function isReconciled({ state, epoch }: Progress, assignmentEpoch: number): boolean {
  return state === "stable" && epoch === assignmentEpoch;
}
