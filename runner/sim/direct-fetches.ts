import type { FetchSession } from "../../coordinator/fetch-session.ts";
import type { VirtualClock } from "../../netsim/virtual-clock.ts";
import { BASE_DELAY_MS } from "../../netsim/virtual-network.ts";
import type { LinkListener } from "../../ports/ports.ts";
import { FetchEpoch, type Reply, type Request, type RequestOf } from "../../protocol/messages.ts";
import { type DialBroker, WatchedLink } from "./watched-link.ts";

/**
 * A data link. While its member is deferred, a fetch reads the connection's fetch session directly, at the times at
 * which the broker would, and needs no timer.
 */
export class DirectFetches extends WatchedLink {
  /** When the reply to the direct fetch reaches the member. Infinity until the broker has answered. */
  replyAtMs = Infinity;
  #fetch: RequestOf<"Fetch"> | null = null;
  #reply: Reply | null = null;
  #arrivesAtMs = 0;
  #hasArrived = false;
  /** When the broker next reads the session. */
  #attemptAtMs = Infinity;

  constructor(
    client: LinkListener<Reply>,
    dial: DialBroker,
    private readonly clock: VirtualClock,
    private readonly member: { readonly isDeferred: boolean; stopDeferring(): void },
  ) {
    super(client, dial);
  }

  get isSteady(): boolean {
    return this.connection.isClear && this.unanswered.every(({ api }) => api === "Fetch");
  }

  override send(request: Request): void {
    const continuesSession = request.api === "Fetch" && request.body.sessionEpoch === FetchEpoch.INCREMENTAL;
    if (continuesSession && this.member.isDeferred && this.unanswered.length === 0) {
      this.#fetch = request;
      this.#hasArrived = false;
      this.#arrivesAtMs = this.#attemptAtMs = this.clock.nowMs() + BASE_DELAY_MS;
      this.serve();
      return;
    }
    this.member.stopDeferring();
    super.send(request);
  }

  /** Does what the broker would have done about the direct fetch before the present. */
  serve(): void {
    const { presentMs } = this.clock;
    while (this.#attemptAtMs < presentMs) {
      const { topics, maxWaitMs } = (this.#fetch as RequestOf<"Fetch">).body;
      const session = this.broker.state.fetchSession as FetchSession;
      if (!this.#hasArrived) session.move(topics);
      this.#hasArrived = true;
      const responses = session.attempt(this.#attemptAtMs, this.#arrivesAtMs + maxWaitMs, 0);
      if (responses) {
        this.#reply = { responses };
        this.replyAtMs = this.#attemptAtMs + BASE_DELAY_MS;
      }
      this.#attemptAtMs = responses ? Infinity : session.nextAttemptMs;
    }
  }

  /** Call this at `replyAtMs`. */
  deliver(): void {
    const reply = this.#reply as Reply;
    this.#forget();
    this.client.message(reply);
  }

  /** Puts the direct fetch where an ordinary one would be now: on its way to the broker, parked, or on its way back. */
  handOver(): void {
    const fetch = this.#fetch;
    if (!fetch) return;
    this.unanswered.push(fetch);
    if (this.#reply) this.connection.arriveAtClient(this.#reply, this.replyAtMs);
    else {
      // Once the fetch has arrived, the session has its offsets already.
      const request = this.#hasArrived ? { ...fetch, body: { ...fetch.body, topics: [] } } : fetch;
      this.connection.arriveAtBroker(request, this.#arrivesAtMs);
    }
    this.#forget();
  }

  #forget(): void {
    this.#fetch = this.#reply = null;
    this.replyAtMs = this.#attemptAtMs = Infinity;
  }
}
