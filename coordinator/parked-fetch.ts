import type { Clock, Timer } from "../ports/ports.ts";
import { FetchEpoch, type ReplyBody, type RequestBody } from "../protocol/messages.ts";
import { FetchSession } from "./fetch-session.ts";
import type { TopicLog } from "./topic-log.ts";
import type { Topics } from "./topics.ts";

type Respond = (reply: ReplyBody<"Fetch">) => void;

const NOTHING: ReplyBody<"Fetch"> = { responses: [] };

/**
 * A fetch that waits until there are records, and `minBytes` of them, or until `maxWaitMs` has passed.
 * One object serves a connection's fetches in turn: what lives as long as a wait is dear to collect.
 */
export class ParkedFetch implements Timer {
  #session: FetchSession;
  #respond: Respond = () => {};
  #deadlineMs = 0;
  #minBytes = 0;
  #timer: Timer | null = null;
  /** The topics whose producers would wake it. */
  #listedIn: TopicLog[] | null = null;
  /** The topics' revision at which the last look found nothing, and nothing to come in time; otherwise -1. */
  #barrenAt = -1;

  constructor(
    private readonly topics: Topics,
    private readonly clock: Clock,
  ) {
    this.#session = new FetchSession(topics, []);
  }

  park({ topics, sessionEpoch, maxWaitMs, minBytes = 0 }: RequestBody<"Fetch">, respond: Respond): this {
    if (sessionEpoch === FetchEpoch.INCREMENTAL) this.#session.move(topics);
    else this.#session = new FetchSession(this.topics, topics);
    this.#respond = respond;
    this.#deadlineMs = this.clock.nowMs() + maxWaitMs;
    this.#minBytes = minBytes;
    this.attempt();
    return this;
  }

  cancel(): void {
    this.#timer?.cancel();
    if (this.#listedIn) for (const log of this.#listedIn) log.waiters.delete(this);
    this.#timer = this.#listedIn = null;
  }

  attempt(): void {
    const nowMs = this.clock.nowMs();
    const { responses, bytes, growsAtMs } = this.#session.look(nowMs);
    if ((responses.length > 0 && bytes >= this.#minBytes) || nowMs >= this.#deadlineMs) {
      this.#answer({ responses });
      return;
    }
    if (!this.#listedIn && this.#session.writable.length > 0) {
      this.#listedIn = this.#session.writable;
      for (const log of this.#listedIn) log.waiters.add(this);
    }
    this.#barrenAt = responses.length === 0 && growsAtMs > this.#deadlineMs ? this.topics.revision : -1;
    this.#timer?.cancel();
    this.#timer = this.clock.at(Math.min(growsAtMs, this.#deadlineMs), this.#wake);
  }

  readonly #wake = (): void => {
    if (this.#barrenAt === this.topics.revision) this.#answer(NOTHING);
    else this.attempt();
  };

  #answer(reply: ReplyBody<"Fetch">): void {
    this.cancel();
    this.#respond(reply);
  }
}
