// What a member's two threads say to each other. The application thread knows nothing of the group protocol.
import type { CommitFailure } from "../protocol/events.ts";
import type { TopicOffsets } from "../protocol/messages.ts";
import type { TopicPartitions } from "../protocol/partitions.ts";

export type CommitMode = "sync" | "async" | "auto";

export type ToMembership =
  /** Restarts the poll timer. An `idle` application is waiting inside poll, where the timer cannot expire. */
  | { kind: "polled"; idle: boolean }
  /** Answers a summons, from inside poll. Callbacks follow, then `dismiss`. */
  | { kind: "attend"; positions: TopicOffsets[] }
  | { kind: "callback-done" }
  | { kind: "commit"; offsets: TopicOffsets[]; mode: CommitMode; timeoutMs: number }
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
  | { kind: "offsets"; topics: TopicOffsets[] }
  | { kind: "fatal"; error: string };

/** How long the Java client's `close()` waits. */
export const CLOSE_TIMEOUT_MS = 30_000;
