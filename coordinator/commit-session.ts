import type { Move, ReplyBody, RequestOf, TopicOffsets } from "../protocol/messages.ts";
import { applyMove, copyOffsets, payloadFor } from "../protocol/positions.ts";

/** Kept for each partition that a session wrote. It outlives the connection, so it must not refer to the session. */
export interface WriterMark {
  /**
   * The group whose stored offsets equal the session's, apart from `moved`. Null after a refused commit, or after
   * another client has overwritten one of them. The next commit then stores them all.
   */
  storedIn: string | null;
}

/** The coordinator's end of a commit session, which protocol/positions.ts explains. */
export class CommitSession {
  readonly topics: TopicOffsets[];
  readonly accepted: ReplyBody<"OffsetCommit">;
  readonly mark: WriterMark = { storedIn: null };
  /** The offsets that the current commit changed. */
  moved: TopicOffsets[] = [];

  constructor(topics: TopicOffsets[]) {
    this.topics = copyOffsets(topics);
    this.accepted = { topics: [], payload: payloadFor(topics, "reply") };
  }

  /** Returns the request with every partition named, as Kafka would have received it. */
  inFull({ api, clientId, member, body }: RequestOf<"OffsetCommit">): RequestOf<"OffsetCommit"> {
    const { groupId, memberId, groupInstanceId, generationIdOrMemberEpoch } = body;
    const { topics } = this;
    return { api, body: { groupId, memberId, groupInstanceId, generationIdOrMemberEpoch, topics }, clientId, member };
  }

  move(moves: Move[]): void {
    this.moved = [];
    for (const move of moves) {
      const offset = applyMove(this.topics, move);
      if (offset) this.moved.push(offset);
    }
  }
}
