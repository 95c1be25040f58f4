// The states of a classic member, named as `MemberState` in the Java client's AbstractCoordinator.
import type { CommitFailure } from "../../model/events.ts";

export type MemberState = "UNJOINED" | "PREPARING_REBALANCE" | "COMPLETING_REBALANCE" | "STABLE";

/** Each event stands for one place where AbstractCoordinator assigns its `state`. */
export type MemberStateEvent =
  /** `initiateJoinGroup`: a JoinGroup is sent. */
  | "join-sent"
  /** `JoinGroupResponseHandler`: the reply has no error. */
  | "join-succeeded"
  /** `SyncGroupResponseHandler`: the reply has no error. */
  | "sync-succeeded"
  /** `resetStateAndGeneration`: the member leaves, or learns that its generation or member id is no longer valid. */
  | "generation-reset";

interface StateRules {
  sendsHeartbeats: boolean;
  /** The exception with which the client refuses a commit without sending it, or null if it sends the commit. */
  commitFailure: CommitFailure | null;
  /** An event that is not listed is a reply from before a reset. The member discards that reply and joins again. */
  next: Partial<Record<MemberStateEvent, MemberState>>;
}

export const MEMBER_STATES: Record<MemberState, StateRules> = {
  UNJOINED: {
    sendsHeartbeats: false,
    commitFailure: "CommitFailedException",
    next: { "join-sent": "PREPARING_REBALANCE", "generation-reset": "UNJOINED" },
  },
  PREPARING_REBALANCE: {
    sendsHeartbeats: false,
    commitFailure: "RebalanceInProgressException",
    next: {
      "join-sent": "PREPARING_REBALANCE",
      "join-succeeded": "COMPLETING_REBALANCE",
      "generation-reset": "UNJOINED",
    },
  },
  COMPLETING_REBALANCE: {
    sendsHeartbeats: true,
    commitFailure: "RebalanceInProgressException",
    next: { "join-sent": "PREPARING_REBALANCE", "sync-succeeded": "STABLE", "generation-reset": "UNJOINED" },
  },
  // A member that has heard of a rebalance stays STABLE, and can still commit, until it sends its JoinGroup.
  STABLE: {
    sendsHeartbeats: true,
    commitFailure: null,
    next: { "join-sent": "PREPARING_REBALANCE", "generation-reset": "UNJOINED" },
  },
};
