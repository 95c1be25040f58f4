import type { Move, RequestBody, TopicOffsets } from "../../protocol/messages.ts";
import { applyMove, copyOffsets, payloadFor } from "../../protocol/positions.ts";
import type { Positions } from "../thread-messages.ts";

type Offsets = Pick<RequestBody<"OffsetCommit">, "topics" | "opensSession" | "moves" | "payload">;

const NO_MOVES: Move[] = [];
const NO_TOPICS: TopicOffsets[] = [];

/** A commit outside the session. */
export function alone(topics: TopicOffsets[]): Offsets {
  return { topics, opensSession: false, moves: null, payload: undefined };
}

/** All of the application's positions, and how much of them the coordinator has heard. */
export class CommitSession {
  #topics = NO_TOPICS;
  #payload: Uint8Array | undefined;
  /** Null when the coordinator needs the whole list. */
  #unsent: Move[] | null = null;
  #connection = -1;

  update(positions: Positions): this {
    if ("all" in positions) {
      this.#topics = positions.all;
      this.#payload = payloadFor(positions.all, "request");
      this.#unsent = null;
    } else {
      for (const move of positions.moves) applyMove(this.#topics, move);
      // The moves of commits that were never sent are not piled up.
      this.#unsent = this.#unsent?.length === 0 ? positions.moves : null;
    }
    return this;
  }

  /** What to send now. The coordinator's end of a session goes with the connection. */
  take(connection: number): Offsets {
    const moves = connection === this.#connection ? this.#unsent : null;
    this.#connection = connection;
    this.#unsent = NO_MOVES;
    if (moves) return { topics: NO_TOPICS, opensSession: false, moves, payload: this.#payload };
    return { topics: copyOffsets(this.#topics), opensSession: true, moves: null, payload: undefined };
  }
}
