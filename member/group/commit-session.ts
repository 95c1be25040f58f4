import type { Move, RequestBody, TopicOffsets } from "../../protocol/messages.ts";
import { applyMove, copyOffsets, payloadFor } from "../../protocol/positions.ts";
import type { Positions } from "../thread-messages.ts";

type Offsets = Pick<RequestBody<"OffsetCommit">, "topics" | "opensSession" | "moves" | "payload">;

/** The fields of a commit that names its own partitions and leaves the session unchanged. */
export function withoutSession(topics: TopicOffsets[]): Offsets {
  return { topics, opensSession: false, moves: null, payload: undefined };
}

/** The member's end of a commit session, which protocol/positions.ts explains. */
export class CommitSession {
  #topics: TopicOffsets[] = [];
  #payload: Uint8Array | undefined;
  /** The changes that the coordinator has not been sent. Null when it needs the whole list. */
  #unsent: Move[] | null = null;
  #connection = -1;

  update(positions: Positions): this {
    if ("all" in positions) {
      this.#topics = positions.all;
      this.#payload = payloadFor(positions.all, "request");
      this.#unsent = null;
    } else {
      for (const move of positions.moves) applyMove(this.#topics, move);
      // If the previous changes were never sent, the next commit sends the whole list.
      this.#unsent = this.#unsent?.length === 0 ? positions.moves : null;
    }
    return this;
  }

  /** Returns the fields of the next commit. A new connection has no session yet, so it gets the whole list. */
  take(connection: number): Offsets {
    const moves = connection === this.#connection ? this.#unsent : null;
    this.#connection = connection;
    this.#unsent = [];
    if (moves) return { topics: [], opensSession: false, moves, payload: this.#payload };
    return { topics: copyOffsets(this.#topics), opensSession: true, moves: null, payload: undefined };
  }
}
