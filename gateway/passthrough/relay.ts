import type { Handlers } from "../../coordinator/connection.ts";
import { isGroupRequest, wireErrorReply } from "../../coordinator/error-replies.ts";
import type { RequestFaults } from "../../coordinator/request-faults.ts";
import type { Deliveries } from "../../coordinator/wire/deliveries.ts";
import { NO_SASL } from "../../coordinator/wire/lab-refusals.ts";
import type { RefusalLog } from "../../coordinator/wire/refusal-log.ts";
import type { OffsetRange } from "../../model/events.ts";
import type { Drop, LinkName } from "../../model/scenario.ts";
import { Code, errorName } from "../../protocol/errors.ts";
import type { KafkaApi, PartialReply, WireReplyBody } from "../../protocol/wire/apis.ts";
import { decodeReply, encodeReply, encodeRequest, isKnown, SIZE_BYTES } from "../../protocol/wire/frames.ts";
import { type GroupObserver, type MemberRequest, OBSERVED_APIS, type ObservedApi } from "../context.ts";
import type { Decision, Guard } from "../guard/guard.ts";
import { type Router, withRoutedAddresses } from "./addresses.ts";
import type { Call } from "./call.ts";
import type { ClientEvents } from "./client-events.ts";
import type { AnyRequest, Exchange } from "./exchange.ts";
import { Fetches } from "./fetches.ts";
import type { KnownTopics } from "./known-topics.ts";
import type { Upstream } from "./upstream.ts";
import { API_VERSIONS_RANGE, passingVersions } from "./versions.ts";

/** What all connections share. */
export interface RelayParts {
  faults: RequestFaults;
  guard: Guard;
  groups: GroupObserver;
  events: ClientEvents;
  topics: KnownTopics;
  deliveries: Deliveries;
  refusals: RefusalLog;
}

/** What is particular to one connection. */
export interface RelayEnds {
  upstream: Pick<Upstream, "exchange" | "send">;
  router: Router;
  link: LinkName;
  /** The request could not be relayed, so the connection must close. */
  failed(error: unknown): void;
}

/** A frame is without its size. A Produce with `acks=0` gets no reply, and closes the connection if it is refused. */
export type Outcome = { member: string; frame: Buffer; delivered?: OffsetRange[] } | "no-reply" | "disconnect";

const OBSERVED: ReadonlySet<string> = new Set(OBSERVED_APIS);
/** In a reply to ApiVersions, the error follows the correlation id. */
const API_VERSIONS_ERROR_AT = 4;

function isObserved(request: MemberRequest): request is MemberRequest<ObservedApi> {
  return OBSERVED.has(request.api);
}

function madeUp(request: MemberRequest, body: PartialReply<KafkaApi>): Outcome & object {
  return { member: request.member, frame: encodeReply(request, body).subarray(SIZE_BYTES) };
}

/** Adds the items of the refused part to the lists of the broker's reply. */
function merged(reply: object, refused: object): PartialReply<KafkaApi> {
  const lists = reply as Record<string, unknown[]>;
  const longer = Object.entries(refused).map(([name, items]) => [name, [...(lists[name] ?? []), ...items]]);
  return { ...reply, ...Object.fromEntries(longer) };
}

/** Answers the requests of one connection, nearly always with the broker's own bytes. */
export class Relay implements Handlers<Call, Outcome> {
  /** Whether a request is being relayed. */
  isBusy = false;
  readonly #fetches: Fetches;

  constructor(
    private readonly parts: RelayParts,
    private readonly ends: RelayEnds,
  ) {
    this.#fetches = new Fetches(parts.topics);
  }

  /** The broker has its own limits. */
  checkLimits(): void {}

  drops(member: string, api: string, lose: Drop["lose"]): boolean {
    return this.parts.faults.drops(member, api, lose);
  }

  refusal({ request }: Call): Outcome | null {
    if (!request || !isGroupRequest(request)) return null;
    const errorCode = this.parts.faults.refusal(request.member, request.api);
    return errorCode === null ? null : madeUp(request, wireErrorReply(request, errorCode));
  }

  handle(call: Call, respond: (outcome: Outcome) => void): undefined {
    this.isBusy = true;
    const done = (outcome: Outcome): void => {
      this.isBusy = false;
      respond(outcome);
    };
    this.#relay(call).then(done, this.ends.failed);
  }

  async #relay({ member, request, frame }: Call): Promise<Outcome> {
    const { upstream } = this.ends;
    if (!request) return { member, frame: await upstream.exchange(frame) };
    const own = this.#ownReply(request);
    if (own) return madeUp(request, own);

    this.parts.events.requested(request);
    const decision = await this.parts.guard.decide(request);
    this.#logRefusals(request, decision);
    const { verdict } = decision;
    const isUnanswered = request.api === "Produce" && request.body.acks === 0;
    if (verdict && !verdict.rest) return isUnanswered ? "disconnect" : madeUp(request, verdict.reply);

    const allowed = verdict ? ({ ...request, body: verdict.rest } as AnyRequest) : request;
    const sent = verdict ? encodeRequest(allowed, allowed.body).subarray(SIZE_BYTES) : frame;
    this.parts.events.sent(allowed, decision.newTopics);
    if (isUnanswered) {
      await upstream.send(sent);
      return verdict ? "disconnect" : "no-reply";
    }
    if (allowed.api === "ApiVersions") return this.#withPassingVersions(allowed, await upstream.exchange(sent));
    if (allowed.api === "Fetch") this.#noteFetch(allowed);

    const { exchange, replyFrame } = await this.#exchange(allowed, sent);
    if (exchange.api === "CreateTopics" && !exchange.body.validateOnly) {
      this.parts.guard.topicsCreated(exchange.reply, decision.newTopics);
    }
    this.parts.events.answered(exchange);
    this.parts.refusals.replied(exchange, exchange.reply);
    const routed = await withRoutedAddresses(exchange, this.ends.router);
    const changed = verdict ? merged(routed ?? exchange.reply, verdict.reply) : routed;
    const outcome = changed ? madeUp(request, changed) : { member, frame: replyFrame };
    return exchange.api === "Fetch" ? { ...outcome, delivered: this.#fetches.deliveredBy(exchange.reply) } : outcome;
  }

  /** The reply to a request that the gateway answers itself. */
  #ownReply(request: AnyRequest): PartialReply<KafkaApi> | null {
    switch (request.api) {
      case "ApiVersions":
        if (isKnown(request.api, request.apiVersion)) return null;
        return { errorCode: Code.UNSUPPORTED_VERSION, apiKeys: [API_VERSIONS_RANGE] };
      case "SaslHandshake":
        this.parts.refusals.replied(request, NO_SASL);
        return NO_SASL;
      // An admin client asks every node, and a broker is listed once for each link.
      case "ListGroups":
      case "ListTransactions":
        return this.ends.link === "coordinator" ? {} : null;
      default:
        return null;
    }
  }

  async #exchange(request: AnyRequest, frame: Buffer): Promise<{ exchange: Exchange; replyFrame: Buffer }> {
    const answered = isObserved(request) ? this.parts.groups.sent(request) : null;
    let reply: WireReplyBody<KafkaApi> | null = null;
    try {
      const replyFrame = await this.ends.upstream.exchange(frame);
      reply = decodeReply<KafkaApi>(request, replyFrame, true);
      return { exchange: { ...request, reply } as Exchange, replyFrame };
    } finally {
      answered?.(reply as WireReplyBody<ObservedApi> | null);
    }
  }

  #withPassingVersions(request: MemberRequest<"ApiVersions">, frame: Buffer): Outcome {
    // A broker that lacks this version answers in version 0, and the client asks again.
    const failed = frame.length > API_VERSIONS_ERROR_AT + 1 && frame.readInt16BE(API_VERSIONS_ERROR_AT) !== Code.NONE;
    if (failed) return { member: request.member, frame };
    // The tagged fields hold the cluster's features, from which a producer learns the transaction protocol.
    const reply = decodeReply(request, frame, true);
    return madeUp(request, { ...reply, apiKeys: passingVersions(reply.apiKeys) });
  }

  #noteFetch({ member, body }: MemberRequest<"Fetch">): void {
    const { deliveries, groups } = this.parts;
    this.#fetches.requested(body);
    if (!deliveries.awaitsFetch(member)) return;
    deliveries.fetching(member, this.#fetches.positions(), (...partition) => groups.committed(...partition));
  }

  #logRefusals({ member, api, apiVersion }: AnyRequest, { refusals }: Decision): void {
    for (const { subject, errorCode, errorMessage: message } of refusals) {
      this.parts.refusals.add({ member, api, apiVersion, error: errorName(errorCode), subject, byLab: true, message });
    }
  }
}
