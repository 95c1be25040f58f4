import type { Reply, Request } from "../protocol/messages.ts";
import type { Clock, Link, LinkListener } from "../protocol/ports.ts";
import type { Coordinator } from "./coordinator.ts";

/** A client that sends more than this behind a parked request loses its connection. */
const MAX_QUEUED_REQUESTS = 10_000;

/** Serves one request at a time, as Kafka does: a parked one holds up all behind it. Closing evicts nobody. */
export class Connection implements LinkListener<Request> {
  readonly #queue: Request[] = [];
  #current: Request | null = null;
  #serving = false;
  #open = true;

  constructor(
    private readonly coordinator: Coordinator,
    private readonly clock: Clock,
    private readonly link: Link<Reply>,
  ) {}

  message(request: Request): void {
    if (!this.#open) return;
    if (this.#queue.push(request) > MAX_QUEUED_REQUESTS) this.#hangUp();
    else this.#serve();
  }

  closed(): void {
    this.#open = false;
    this.#queue.length = 0;
  }

  readonly #serve = (): void => {
    this.#serving = true;
    while (!this.#current && this.#queue.length > 0) {
      const request = this.#queue.shift() as Request;
      this.#current = request;
      if (this.coordinator.drops(request.member, request.api, "request")) this.#hangUp();
      else this.coordinator.handle(request, this.#respond);
    }
    this.#serving = false;
  };

  readonly #respond = (reply: Reply): void => {
    const { member, api } = this.#current as Request;
    this.#current = null;
    if (!this.#open) return;
    if (this.coordinator.drops(member, api, "reply")) this.#hangUp();
    else this.link.send(reply);
    // A parked request is released in the middle of a group's change of state, which the next one must not enter.
    if (!this.#serving && this.#queue.length > 0) this.clock.at(this.clock.nowMs(), this.#serve);
  };

  #hangUp(): void {
    this.closed();
    this.link.close();
  }
}
