// The messages between a member's two threads. The application thread knows nothing of the group protocol.
import type { MemberOrder } from "../ipc/child.ts";
import type { QuietPeriod } from "../model/control.ts";
import type { CommitFailure } from "../model/events.ts";
import type { RecordRun } from "../model/record-run.ts";
import type { TopicOffsets } from "../protocol/messages.ts";
import type { TopicPartitions } from "../protocol/partitions.ts";

export type CommitMode = "sync" | "async" | "auto";

export type HeartbeatOutcome = "accepted" | "rebalancing" | "failed";

export type ToMembership =
  /** Restarts the poll timer. An `idle` application is waiting inside poll, where the timer cannot expire. */
  | { kind: "polled"; idle: boolean }
  /** Counts as one poll for each record of the run. It replaces whatever is left of the previous run. */
  | { kind: "run"; run: RecordRun }
  /** Asks for a heartbeat, in a client that has no heartbeat thread. The answer is `heartbeat-ended`. */
  | { kind: "heartbeat" }
  /**
   * The poll that `poll-requested` asked for has begun. Callbacks follow, then `poll-done`. A poll that is not
   * `reported` only runs the callbacks that are waiting: see `reportsEverySecondPoll`.
   */
  | { kind: "poll-started"; positions: TopicOffsets[]; reported: boolean }
  | { kind: "callback-done" }
  /** Passes the runner's `drift` command on. */
  | { kind: "drift"; period: QuietPeriod }
  | { kind: "commit"; offsets: TopicOffsets[]; mode: CommitMode; timeoutMs: number }
  | { kind: "fetch-offsets"; partitions: TopicPartitions }
  /** Callbacks follow, then `poll-done` once the member has left the group. */
  | { kind: "close" };

export interface Callback {
  kind: "callback";
  name: "assigned" | "revoked" | "lost";
  partitions: TopicPartitions;
}

export type ToApplication =
  /** The group protocol has work to do inside the application's next poll. */
  | { kind: "poll-requested" }
  | Callback
  | { kind: "poll-done" }
  | { kind: "stop-fetching"; partitions: TopicPartitions }
  | { kind: "sync-commit-ended"; failure: CommitFailure | null }
  /** An async commit threw, or an automatic one could not be sent and is due again. */
  | { kind: "async-commit-failed" | "auto-commit-deferred" }
  | { kind: "heartbeat-ended"; outcome: HeartbeatOutcome }
  | { kind: "offsets"; topics: TopicOffsets[] }
  | { kind: "fatal"; error: string };

/** Whether the application thread must be woken to read this message while it is blocked on a record. */
export function interruptsWork(message: MemberOrder | ToApplication): boolean {
  return !("kind" in message) || message.kind === "poll-requested";
}

/** How long the Java client's `close()` waits. */
export const CLOSE_TIMEOUT_MS = 30_000;
