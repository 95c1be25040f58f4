// What a member's two threads say to each other. The application thread knows nothing of the group protocol.
import type { MemberOrder } from "../ipc/child.ts";
import type { CommitFailure, OffsetRange } from "../model/events.ts";
import type { Move, TopicOffsets } from "../protocol/messages.ts";
import type { TopicPartitions } from "../protocol/partitions.ts";

export type CommitMode = "sync" | "async" | "auto";

/** Records that a client hands out one by one, each `recordMs` after the one before. */
export interface Run {
  startMs: number;
  recordMs: number;
  ranges: OffsetRange[];
}

/** All of the application's positions: in full, or by how they differ from the last ones. */
export type Positions = { all: TopicOffsets[] } | { moves: Move[] };

export type HeartbeatOutcome = "accepted" | "rebalancing" | "failed";

export type ToMembership =
  /** Restarts the poll timer. An `idle` application is waiting inside poll, where the timer cannot expire. */
  | { kind: "polled"; idle: boolean }
  /** Stands for one poll a record. It replaces what is left of the run before. */
  | { kind: "run"; run: Run }
  /** From a client that has no heartbeat thread. `heartbeat-ended` follows. */
  | { kind: "heartbeat" }
  /** Answers a summons, from inside poll. Callbacks follow, then `dismiss`. */
  | { kind: "attend"; positions: TopicOffsets[] }
  | { kind: "callback-done" }
  | { kind: "commit"; offsets: TopicOffsets[] | Positions; mode: CommitMode; timeoutMs: number }
  | { kind: "fetch-offsets"; partitions: TopicPartitions }
  /** Callbacks follow, then `dismiss` once the group has been left. */
  | { kind: "close" };

export interface Callback {
  kind: "callback";
  name: "assigned" | "revoked" | "lost";
  partitions: TopicPartitions;
}

export type ToApplication =
  /** The group needs the application's next poll. */
  | { kind: "summon" }
  | Callback
  | { kind: "dismiss" }
  | { kind: "stop-fetching"; partitions: TopicPartitions }
  | { kind: "sync-commit-ended"; failure: CommitFailure | null }
  /** An async commit threw, or an automatic one could not be sent and is due again. */
  | { kind: "async-commit-failed" | "auto-commit-deferred" }
  | { kind: "heartbeat-ended"; outcome: HeartbeatOutcome }
  | { kind: "offsets"; topics: TopicOffsets[] }
  | { kind: "fatal"; error: string };

/** Whether a main thread that blocks must be woken to read this. */
export function interruptsWork(message: MemberOrder | ToApplication): boolean {
  return !("kind" in message) || message.kind === "summon";
}

/** How long the Java client's `close()` waits. */
export const CLOSE_TIMEOUT_MS = 30_000;
