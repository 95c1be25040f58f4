import type { ReplyBody, RequestBody } from "../protocol/messages.ts";
import type { Clock, Timer } from "../protocol/ports.ts";
import type { FetchSession } from "./fetch-session.ts";
import type { TopicLog } from "./topic-log.ts";
import type { Topics } from "./topics.ts";

const NOTHING: ReplyBody<"Fetch"> = { responses: [] };

/** A fetch that waits until there are records, and `minBytes` of them, or until `maxWaitMs` has passed. */
export class ParkedFetch implements Timer {
  readonly #deadlineMs: number;
  readonly #minBytes: number;
  #timer: Timer | null = null;
  /** The topics whose producers would wake it. */
  #listedIn: TopicLog[] | null = null;
  /** The topics' revision at which the last look found nothing, and nothing to come in time; otherwise -1. */
  #barrenAt = -1;

  constructor(
    private readonly topics: Topics,
    private readonly clock: Clock,
    private readonly session: FetchSession,
    { maxWaitMs, minBytes = 0 }: RequestBody<"Fetch">,
    private readonly respond: (reply: ReplyBody<"Fetch">) => void,
  ) {
    this.#deadlineMs = clock.nowMs() + maxWaitMs;
    this.#minBytes = minBytes;
    this.attempt();
  }

  cancel(): void {
    this.#timer?.cancel();
    if (this.#listedIn) for (const log of this.#listedIn) log.waiters.delete(this);
  }

  attempt(): void {
    const nowMs = this.clock.nowMs();
    const { responses, bytes, growsAtMs } = this.session.look(nowMs);
    if ((responses.length > 0 && bytes >= this.#minBytes) || nowMs >= this.#deadlineMs) {
      this.#answer({ responses });
      return;
    }
    if (!this.#listedIn && this.session.writable.length > 0) {
      this.#listedIn = this.session.writable;
      for (const log of this.#listedIn) log.waiters.add(this);
    }
    this.#barrenAt = responses.length === 0 && growsAtMs > this.#deadlineMs ? this.topics.revision : -1;
    this.#wakeAt(Math.min(growsAtMs, this.#deadlineMs));
  }

  #wakeAt(timeMs: number): void {
    this.#timer?.cancel();
    this.#timer = this.clock.at(timeMs, () =>
      this.#barrenAt === this.topics.revision ? this.#answer(NOTHING) : this.attempt(),
    );
  }

  #answer(reply: ReplyBody<"Fetch">): void {
    this.cancel();
    this.respond(reply);
  }
}
