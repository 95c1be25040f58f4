import type { Clock, Timer } from "../ports/ports.ts";
import type { ReplyBody, RequestBody } from "../protocol/messages.ts";
import type { FetchSession } from "./fetch-session.ts";
import type { TopicLog } from "./topic-log.ts";

/** A fetch that waits until there are records, and `minBytes` of them, or until `maxWaitMs` has passed. */
export class ParkedFetch implements Timer {
  readonly #deadlineMs: number;
  readonly #minBytes: number;
  #timer: Timer | null = null;
  /** The topics in whose `waiters` this fetch is listed. */
  #waitsOn: TopicLog[] = [];

  constructor(
    private readonly session: FetchSession,
    private readonly clock: Clock,
    { maxWaitMs, minBytes = 0 }: RequestBody<"Fetch">,
    private readonly respond: (reply: ReplyBody<"Fetch">) => void,
  ) {
    this.#deadlineMs = clock.nowMs() + maxWaitMs;
    this.#minBytes = minBytes;
  }

  /** Abandons the fetch without a reply. */
  cancel(): void {
    this.#timer?.cancel();
    for (const log of this.#waitsOn) log.waiters.delete(this);
  }

  /** Replies if it can. Otherwise it tries again when a log grows, or at the deadline. */
  attempt(): void {
    const responses = this.session.attempt(this.clock.nowMs(), this.#deadlineMs, this.#minBytes);
    if (responses) {
      this.cancel();
      this.respond({ responses });
      return;
    }
    if (this.#waitsOn.length === 0) {
      this.#waitsOn = this.session.writable;
      for (const log of this.#waitsOn) log.waiters.add(this);
    }
    this.#timer?.cancel();
    this.#timer = this.clock.at(this.session.nextAttemptMs, () => this.attempt());
  }
}
