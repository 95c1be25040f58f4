import type { MemberReport, MemberSpec } from "../model/control.ts";
import type { DisconnectReason } from "../model/events.ts";
import type { LinkName } from "../model/scenario.ts";
import { Deadline } from "../ports/deadline.ts";
import type { Clock, Dial, Link, LinkListener, Random } from "../ports/ports.ts";
import { seededRandom } from "../ports/random.ts";
import { Code, coordinatorMoved, type ErrorCode } from "../protocol/errors.ts";
import type { Api, Reply, ReplyBody, Request, RequestBody } from "../protocol/messages.ts";
import type { Shortcuts } from "./app/shortcuts.ts";

/** What either of a member's threads gets from its host. */
export interface ThreadPorts {
  clock: Clock;
  dial: Dial;
  report(report: MemberReport): void;
  shortcuts?: Shortcuts;
}

interface InFlight {
  request: Request;
  deadlineMs: number;
  done(reply: Reply | null): void;
}

/** A thread that wakes this late reads its socket before it times a request out, as the Java client does. */
const OVERSLEPT_MS = 20;

/** Kafka's exponential backoff, with its 20% jitter. */
export function backoffMs(initialMs: number, maxMs: number, attempts: number, random: Random): number {
  return Math.min(initialMs * 2 ** Math.min(attempts, 30) * (0.8 + 0.4 * random()), maxMs);
}

/** One connection to the broker: made on demand, with backoff, and dropped when a request times out. */
export class BrokerClient implements LinkListener<Reply> {
  readonly random: Random;
  readonly #clientId: string;
  readonly #timeout: Deadline;
  readonly #reconnect: Deadline;
  #link: Link<Request> | null = null;
  #inFlight: InFlight[] = [];
  #timeoutAtMs = Infinity;
  #failures = 0;
  #reconnectAtMs = 0;

  constructor(
    private readonly linkName: LinkName,
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly disconnected: (errorCode: ErrorCode) => void = () => {},
  ) {
    const { settings } = spec;
    this.random = seededRandom(spec.seed, spec.name, spec.incarnation, linkName);
    this.#clientId = settings["client.id"] ?? `consumer-${settings["group.id"]}-${settings["group.instance.id"] ?? 1}`;
    this.#timeout = new Deadline(ports.clock, () => this.#checkTimeouts());
    this.#reconnect = new Deadline(ports.clock, () => this.#connect());
  }

  /** `done` gets null when the connection is lost first, or the coordinator has moved. It never runs before this returns. */
  send<A extends Api>(
    api: A,
    body: RequestBody<A>,
    done: (reply: ReplyBody<A> | null) => void,
    timeoutMs = this.spec.settings["request.timeout.ms"],
  ): void {
    const nowMs = this.ports.clock.nowMs();
    const request = { api, body, clientId: this.#clientId, member: this.spec.name } as Request;
    const deadlineMs = Math.max(nowMs, this.#reconnectAtMs) + timeoutMs;
    if (deadlineMs < this.#timeoutAtMs) this.#checkTimeoutsAt(deadlineMs);
    // A simulation's link may first send a fetch that it had held back, whose reply then comes before this one's.
    this.#link?.send(request);
    this.#inFlight.push({ request, deadlineMs, done } as InFlight);
    if (this.#link) return;
    if (nowMs >= this.#reconnectAtMs) this.#connect();
    else this.#reconnect.set(this.#reconnectAtMs);
  }

  disconnect(reason: DisconnectReason, errorCode: ErrorCode = Code.NONE): void {
    const { settings } = this.spec;
    this.#link?.close();
    this.#link = null;
    // Report only the first of several failed attempts in a row, because they are one outage.
    if (this.#failures === 0) this.ports.report({ type: "disconnected", link: this.linkName, reason });
    this.#reconnectAtMs =
      this.ports.clock.nowMs() +
      backoffMs(settings["reconnect.backoff.ms"], settings["reconnect.backoff.max.ms"], this.#failures++, this.random);
    const lost = this.#inFlight;
    this.#inFlight = [];
    this.disconnected(errorCode);
    for (const { done } of lost) done(null);
  }

  message(reply: Reply): void {
    this.#failures = 0;
    const errorCode = "errorCode" in reply ? reply.errorCode : Code.NONE;
    // Any broker answers FindCoordinator, so an error there says nothing about this connection.
    if (coordinatorMoved(errorCode) && this.#inFlight[0]?.request.api !== "FindCoordinator")
      this.disconnect("coordinator-moved", errorCode);
    else this.#inFlight.shift()?.done(reply);
  }

  closed(): void {
    this.disconnect("closed");
  }

  #connect(): void {
    this.#reconnect.cancel();
    this.#link = this.ports.dial(this);
    for (const { request } of this.#inFlight) this.#link.send(request);
  }

  #checkTimeoutsAt(timeMs: number): void {
    this.#timeoutAtMs = timeMs;
    this.#timeout.set(timeMs);
  }

  #checkTimeouts(): void {
    const nowMs = this.ports.clock.nowMs();
    const firstMs = this.#inFlight.reduce((first, { deadlineMs }) => Math.min(first, deadlineMs), Infinity);
    if (firstMs > nowMs) {
      this.#checkTimeoutsAt(firstMs);
    } else if (nowMs - this.#timeoutAtMs > OVERSLEPT_MS) {
      this.#checkTimeoutsAt(nowMs + 1);
    } else {
      this.#checkTimeoutsAt(Infinity);
      this.disconnect("request-timeout");
    }
  }
}
