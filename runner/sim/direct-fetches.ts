import type { FetchSession } from "../../coordinator/fetch-session.ts";
import type { DirectFetch } from "../../member/app/shortcuts.ts";
import type { VirtualClock } from "../../netsim/virtual-clock.ts";
import { BASE_DELAY_MS } from "../../netsim/virtual-network.ts";
import type { LinkListener } from "../../ports/ports.ts";
import type { FetchedPartition, Reply, Request } from "../../protocol/messages.ts";
import { type DialBroker, WatchedLink } from "./watched-link.ts";

/**
 * A data link. While its member is deferred, a fetch reads the connection's fetch session directly, at the times at
 * which the broker would, and needs neither a request nor a timer.
 */
export class DirectFetches extends WatchedLink {
  /** When the reply to the direct fetch reaches the member. Infinity until the broker has answered. */
  replyAtMs = Infinity;
  #fetch: DirectFetch | null = null;
  #session!: FetchSession;
  #responses: FetchedPartition[] | null = null;
  #sentMs = -Infinity;
  /** When the broker next reads the session. */
  #attemptAtMs = Infinity;
  #isHandingOver = false;

  constructor(
    client: LinkListener<Reply>,
    dial: DialBroker,
    private readonly clock: VirtualClock,
    private readonly maxWaitMs: number,
    private readonly beforeRequest: () => void,
  ) {
    super(client, dial);
  }

  get isSteady(): boolean {
    return this.connection.isClear && this.unanswered.every(({ api }) => api === "Fetch");
  }

  begin(fetch: DirectFetch): void {
    this.#fetch = fetch;
    this.#session = this.broker.state.fetchSession as FetchSession;
    // Nothing else reads the session, so it can have the offsets before the fetch would arrive.
    this.#session.moveEach(fetch.moved);
    this.#sentMs = this.clock.nowMs();
    this.#attemptAtMs = this.#sentMs + BASE_DELAY_MS;
    this.serve();
  }

  /** Does what the broker would have done about the direct fetch before the present. */
  serve(): void {
    const { presentMs } = this.clock;
    while (this.#attemptAtMs < presentMs) {
      this.#responses = this.#session.attempt(this.#attemptAtMs, this.#sentMs + BASE_DELAY_MS + this.maxWaitMs, 0);
      if (this.#responses) this.replyAtMs = this.#attemptAtMs + BASE_DELAY_MS;
      this.#attemptAtMs = this.#responses ? Infinity : this.#session.nextAttemptMs;
    }
  }

  /** Call this at `replyAtMs`. */
  deliver(): void {
    const fetch = this.#fetch as DirectFetch;
    const responses = this.#responses as FetchedPartition[];
    this.#forget();
    fetch.answered(responses);
  }

  /** Puts the direct fetch where an ordinary one would be now: on its way to the broker, parked, or on its way back. */
  handOver(): void {
    const fetch = this.#fetch;
    if (!fetch) return;
    this.#isHandingOver = true;
    this.clock.asOf(this.#sentMs, fetch.send);
    this.#isHandingOver = false;
    this.#forget();
  }

  override send(request: Request): void {
    if (!this.#isHandingOver) {
      this.beforeRequest();
      super.send(request);
      return;
    }
    this.unanswered.push(request);
    if (this.#responses) this.connection.arriveAtClient({ responses: this.#responses }, this.replyAtMs);
    else this.connection.arriveAtBroker(request, this.#sentMs + BASE_DELAY_MS);
  }

  #forget(): void {
    this.#fetch = this.#responses = null;
    this.replyAtMs = this.#attemptAtMs = Infinity;
  }
}
