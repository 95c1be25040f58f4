import type { Drop } from "../model/scenario.ts";
import type { Clock, Link, LinkListener, Timer } from "../ports/ports.ts";
import type { FetchSession } from "./fetch-session.ts";

interface Call {
  member: string;
  api: string;
}

/** What the handlers keep from one request of a connection to the next. */
export interface ConnectionState {
  fetchSession: FetchSession | null;
  /** How many failovers there had been at its last group request. */
  failoversSeen?: number;
}

/** The request handlers: the coordinator itself, or the Kafka listener's translation in front of it. */
export interface Handlers<In extends Call, Out> {
  /** Throws `BadFrame` for a request beyond the limits. */
  checkLimits(request: In): void;
  drops(member: string, api: string, lose: Drop["lose"], state: ConnectionState): boolean;
  /** The reply to a request that must not reach `handle`, or null for any other. */
  refusal?(request: In, state: ConnectionState): Out | null;
  /** For a parked fetch, returns a timer to cancel if the connection closes. */
  handle(request: In, respond: (reply: Out) => void, state: ConnectionState): Timer | undefined;
}

/** Backpressure on a real socket, so that neither requests nor replies accumulate in memory. */
export interface Flow {
  /** Whether the client has not yet read earlier replies. */
  congested(): boolean;
  onDrain(listener: () => void): void;
  setReading(reading: boolean): void;
}

export interface ServedLink<Out> extends Link<Out> {
  flow?: Flow;
}

/** Bounds a link without backpressure. A client that queues more requests than this loses its connection. */
const MAX_QUEUED_REQUESTS = 10_000;

/**
 * Serves one request at a time, as Kafka does, so a parked request delays all later ones. Closing a connection does not
 * remove its member from the group.
 */
export class Connection<In extends Call, Out> implements LinkListener<In> {
  readonly #queue: In[] = [];
  readonly state: ConnectionState = { fetchSession: null };
  #current: In | null = null;
  #parked: Timer | undefined;
  #reading = true;
  #serving = false;
  #open = true;

  constructor(
    private readonly handlers: Handlers<In, Out>,
    private readonly clock: Clock,
    private readonly link: ServedLink<Out>,
  ) {
    link.flow?.onDrain(this.#serve);
  }

  message(request: In): void {
    if (!this.#open) return;
    this.handlers.checkLimits(request);
    if (this.#queue.push(request) > MAX_QUEUED_REQUESTS) this.#hangUp();
    else this.#serve();
  }

  closed(): void {
    this.#open = false;
    this.#queue.length = 0;
    this.#parked?.cancel();
  }

  readonly #serve = (): void => {
    const { flow } = this.link;
    this.#serving = true;
    while (!this.#current && this.#queue.length > 0 && !flow?.congested()) {
      const request = this.#queue.shift() as In;
      this.#current = request;
      if (this.handlers.drops(request.member, request.api, "request", this.state)) this.#hangUp();
      else this.#answer(request);
    }
    this.#serving = false;
    // Keep reading while nothing is queued, so that a close is noticed even during a parked request.
    const reading = this.#queue.length === 0;
    if (reading !== this.#reading) flow?.setReading(reading);
    this.#reading = reading;
  };

  #answer(request: In): void {
    const refusal = this.handlers.refusal?.(request, this.state);
    if (refusal) this.#respond(refusal);
    else this.#parked = this.handlers.handle(request, this.#respond, this.state);
  }

  readonly #respond = (reply: Out): void => {
    const { member, api } = this.#current as In;
    this.#current = null;
    this.#parked = undefined;
    if (!this.#open) return;
    if (this.handlers.drops(member, api, "reply", this.state)) this.#hangUp();
    else this.link.send(reply);
    // A parked request is answered while its group is changing state. Serve the next one after that has ended.
    if (!this.#serving && this.#queue.length > 0) this.clock.at(this.clock.nowMs(), this.#serve);
  };

  #hangUp(): void {
    this.closed();
    this.link.close();
  }
}
