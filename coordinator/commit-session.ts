import type { Move, ReplyBody, RequestOf, TopicOffsets } from "../protocol/messages.ts";
import { applyMove, copyOffsets, payloadFor } from "../protocol/positions.ts";

/** What a group keeps of a session that wrote to it. It outlives the connection, so it must not hold the session. */
export interface WriterMark {
  /** The group in which all but `moved` is stored as the session has it. Null after a refusal, or another's write. */
  storedIn: string | null;
}

/** A member's positions, kept from one commit to the next. Each commit in a session counts as naming them all. */
export class CommitSession {
  readonly topics: TopicOffsets[];
  readonly accepted: ReplyBody<"OffsetCommit">;
  readonly mark: WriterMark = { storedIn: null };
  /** What the commit in hand changed. */
  moved: TopicOffsets[] = [];

  constructor(topics: TopicOffsets[]) {
    this.topics = copyOffsets(topics);
    this.accepted = { topics: [], payload: payloadFor(topics, "reply") };
  }

  /** The request as Kafka would have got it. */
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
