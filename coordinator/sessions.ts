import type { RequestBody } from "../protocol/messages.ts";
import { CommitSession } from "./commit-session.ts";
import type { ParkedFetch } from "./parked-fetch.ts";

/** What a connection remembers, so that the cost of a fetch or a commit follows the partitions that changed. */
export class Sessions {
  fetch: ParkedFetch | null = null;
  #commit: CommitSession | null = null;

  /** Null for a commit that stands alone. */
  commit({ topics, opensSession, moves }: RequestBody<"OffsetCommit">): CommitSession | null {
    if (opensSession) this.#commit = new CommitSession(topics);
    else if (moves) this.#commit?.move(moves);
    else return null;
    return this.#commit;
  }
}
