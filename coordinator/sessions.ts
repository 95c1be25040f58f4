import { FetchEpoch, type RequestBody } from "../protocol/messages.ts";
import { CommitSession } from "./commit-session.ts";
import { FetchSession } from "./fetch-session.ts";
import type { Topics } from "./topics.ts";

/** What a connection remembers, so that the cost of a fetch or a commit follows the partitions that changed. */
export class Sessions {
  #fetch: FetchSession | null = null;
  #commit: CommitSession | null = null;

  fetch(body: RequestBody<"Fetch">, topics: Topics): FetchSession {
    if (this.#fetch && body.sessionEpoch === FetchEpoch.INCREMENTAL) this.#fetch.move(body.topics);
    else this.#fetch = new FetchSession(topics, body.topics);
    return this.#fetch;
  }

  /** Null for a commit that stands alone. */
  commit({ topics, opensSession, moves }: RequestBody<"OffsetCommit">): CommitSession | null {
    if (opensSession) this.#commit = new CommitSession(topics);
    else if (moves) this.#commit?.move(moves);
    else return null;
    return this.#commit;
  }
}
