import type { RequestBody } from "../protocol/messages.ts";
import { CommitSession } from "./commit-session.ts";
import type { FetchSession } from "./fetch-session.ts";

/** A connection's fetch session and commit session. They let a request name only the partitions that changed. */
export class Sessions {
  fetch: FetchSession | null = null;
  #commit: CommitSession | null = null;

  /** Applies a commit to the session. Returns null for a commit that is not part of one. */
  commit({ topics, opensSession, moves }: RequestBody<"OffsetCommit">): CommitSession | null {
    if (opensSession) this.#commit = new CommitSession(topics);
    else if (moves) this.#commit?.move(moves);
    else return null;
    return this.#commit;
  }
}
