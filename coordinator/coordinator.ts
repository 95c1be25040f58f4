import type { CoordinatorCommand, CoordinatorReport, CoordinatorSpec } from "../model/control.ts";
import { isGroupApi } from "../model/refusals.ts";
import type { Drop } from "../model/scenario.ts";
import type { Clock, Timer } from "../ports/ports.ts";
import { seededUuid } from "../ports/random.ts";
import { Code, type ErrorCode } from "../protocol/errors.ts";
import {
  FetchEpoch,
  type Reply,
  type ReplyBody,
  type Request,
  type RequestBody,
  type RequestOf,
} from "../protocol/messages.ts";
import type { ConnectionState } from "./connection.ts";
import { errorReply } from "./error-replies.ts";
import { Failovers } from "./failovers.ts";
import { FetchPayloads } from "./fetch-payloads.ts";
import { FetchSession } from "./fetch-session.ts";
import type { Respond } from "./group.ts";
import { Groups } from "./groups.ts";
import { Observer } from "./observer.ts";
import { Offsets } from "./offsets.ts";
import { ParkedFetch } from "./parked-fetch.ts";
import { RequestFaults } from "./request-faults.ts";
import type { Store } from "./store.ts";
import { Topics } from "./topics.ts";

export interface CoordinatorPorts {
  clock: Clock;
  store: Store;
  report(report: CoordinatorReport): void;
}

const MAX_COUNTED_NAMES = 10_000;

/** One broker: the handlers behind every listener, live or virtual. */
export class Coordinator {
  readonly topics: Topics;
  readonly groups: Groups;
  readonly offsets: Offsets;
  readonly #observer: Observer;
  readonly #payloads: FetchPayloads;
  readonly #faults: RequestFaults;
  readonly #failovers: Failovers;

  constructor(
    readonly spec: CoordinatorSpec,
    private readonly ports: CoordinatorPorts,
  ) {
    const { clock, store, report } = ports;
    this.topics = new Topics(spec, clock, store);
    this.#faults = new RequestFaults(report);
    this.#payloads = new FetchPayloads(this.topics);
    this.offsets = new Offsets(spec, store, this.topics);
    this.#observer = new Observer(clock, this.offsets, report);

    const idsIssued = new Map<string, number>();
    let floor = 0;
    let total = 0;
    const newUuid = (member: string): string => {
      // Bound the map, since every client may have a new name. Counts then restart above any that was used.
      if (idsIssued.size >= MAX_COUNTED_NAMES) {
        idsIssued.clear();
        floor = total;
      }
      total++;
      const count = idsIssued.get(member) ?? floor;
      idsIssued.set(member, count + 1);
      return seededUuid(spec.seed, "member-id", member, spec.incarnation, count);
    };
    const { settings, sampleEveryMs } = spec;
    this.groups = new Groups({ clock, settings, store, topics: this.topics, emit: this.#observer.emit, newUuid });
    report({ type: "coordinator-started", incarnation: spec.incarnation });
    const load = (): void => this.groups.load(spec.freshGroup ? [] : spec.groups.map(({ groupId }) => groupId));
    this.#failovers = new Failovers(clock, { load, unload: () => this.groups.unload() });
    load();

    const sampleLater = (): void => {
      clock.at((Math.floor(clock.nowMs() / sampleEveryMs) + 1) * sampleEveryMs, () => {
        this.#observer.sample(false);
        sampleLater();
      });
    };
    sampleLater();
  }

  command(command: CoordinatorCommand): void {
    switch (command.do) {
      case "change-topic":
        this.topics.change(command);
        if (this.ports.clock.nowMs() > command.atMs)
          this.ports.report({ type: "topic-change-delayed", topic: command.topic, dueMs: command.atMs });
        break;
      case "drop":
      case "refuse":
        this.#faults.add(command);
        break;
      case "failover":
        this.#failovers.begin(command);
        break;
      case "send-payloads":
        this.#payloads.members[command.on ? "add" : "delete"](command.member);
        break;
      case "sample":
        this.#observer.sample(true);
        this.ports.report({ type: "sampled" });
    }
  }

  checkLimits({ api, body }: Request): void {
    if (api === "Fetch") this.topics.checkLimits(body.topics);
  }

  /** Whether a `drop` step or a killed broker discards this message. The listener then closes the connection. */
  drops(member: string, api: string, lose: Drop["lose"], connection?: ConnectionState): boolean {
    return (
      (connection !== undefined && this.#failovers.closes(api, connection)) || this.#faults.drops(member, api, lose)
    );
  }

  /** The code that answers a group request in place of its handler, if there is one. */
  errorFor(member: string, api: string, connection: ConnectionState): ErrorCode | null {
    return this.#failovers.answer(api, connection) ?? this.#faults.refusal(member, api);
  }

  refusal(request: Request, connection: ConnectionState): Reply | null {
    const errorCode = isGroupApi(request.api) ? this.errorFor(request.member, request.api, connection) : null;
    return errorCode === null ? null : errorReply(request, errorCode);
  }

  /**
   * `respond` runs once, either at once or when a parked request is released. It must not call `handle` before it
   * returns. Events are reported before the reply, so that a kill cannot leave a reply out of the event log.
   */
  handle(request: Request, respond: (reply: Reply) => void, connection?: ConnectionState): Timer | undefined {
    const observer = this.#observer;
    switch (request.api) {
      case "Fetch":
        this.topics.noteLabMemberFetch(request.body);
        return this.fetch(request.body, this.#payloads.wrap(request.member, respond), connection);
      case "Heartbeat": {
        const { memberId, generationId: generation } = request.body;
        const errorCode = this.groups.heartbeat(request.body);
        if (errorCode !== Code.NONE) observer.exchange(request, { memberId, generation, errorCode });
        respond({ errorCode });
        break;
      }
      case "OffsetCommit":
        respond(this.commit(request));
        break;
      case "JoinGroup": {
        const receivedMs = this.ports.clock.nowMs();
        this.groups.join(request, (reply) => {
          const { errorCode, generationId } = reply;
          const memberId = reply.memberId || request.body.memberId;
          const generation = generationId < 0 ? null : generationId;
          if (!this.#failovers.losesReplies)
            observer.exchange(request, { memberId, generation, errorCode }, receivedMs);
          respond(reply);
        });
        break;
      }
      case "SyncGroup": {
        const receivedMs = this.ports.clock.nowMs();
        const { memberId, generationId: generation } = request.body;
        this.groups.sync(request, (reply) => {
          if (!this.#failovers.losesReplies)
            observer.exchange(request, { memberId, generation, errorCode: reply.errorCode }, receivedMs);
          respond(reply);
        });
        break;
      }
      case "LeaveGroup": {
        const receivedMs = this.ports.clock.nowMs();
        const reply = this.groups.leave(request.body);
        for (const [index, { memberId, errorCode }] of reply.members.entries()) {
          const reason = request.body.members[index]?.reason;
          observer.exchange(request, { memberId, generation: null, errorCode, reason }, receivedMs);
        }
        respond(reply);
        break;
      }
      case "OffsetFetch": {
        const errorCode = this.groups.admitOffsetFetch(request.body);
        const { memberId, memberEpoch: generation = null } = request.body;
        if (errorCode !== Code.NONE) observer.exchange(request, { memberId: memberId ?? "", generation, errorCode });
        respond(errorCode === Code.NONE ? this.offsets.fetch(request.body) : { errorCode, topics: [] });
        break;
      }
      case "ListOffsets":
        respond(this.topics.listOffsets(request.body));
        break;
      case "Metadata":
        respond(this.topics.metadata(request.body));
        break;
      case "FindCoordinator":
        respond({ errorCode: Code.NONE });
        break;
      case "ConsumerGroupHeartbeat": {
        const { body } = request;
        const receivedMs = this.ports.clock.nowMs();
        const reply = this.groups.consumerHeartbeat(request);
        const { errorCode, memberId } = reply;
        const routine = errorCode === Code.NONE && body.memberEpoch > 0 && !body.topicPartitions && !reply.assignment;
        if (!routine) {
          const result = { memberId: memberId ?? body.memberId, generation: body.memberEpoch, errorCode };
          observer.exchange(request, result, receivedMs);
        }
        respond(reply);
      }
    }
  }

  /** Cancelling the returned timer abandons the fetch. A fetch is a full one unless the connection has a session. */
  fetch(request: RequestBody<"Fetch">, respond: Respond<"Fetch">, connection?: ConnectionState): Timer {
    let session = request.sessionEpoch === FetchEpoch.INCREMENTAL ? connection?.fetchSession : null;
    if (session) session.move(request.topics);
    else session = new FetchSession(this.topics, request.topics);
    if (connection) connection.fetchSession = session;
    const fetch = new ParkedFetch(session, this.ports.clock, request, respond);
    fetch.attempt();
    return fetch;
  }

  /** In a simulation, one request can stand for `count` commits of its member. */
  commit(request: RequestOf<"OffsetCommit">, count = 1): ReplyBody<"OffsetCommit"> {
    const { memberId, generationIdOrMemberEpoch: generation } = request.body;
    // Kafka does not consult the group about a commit that names no known partition. Such a commit therefore creates no
    // group and renews no session.
    const known = this.offsets.namesKnownPartition(request.body);
    const errorCode = known ? this.groups.admitCommit(request) : Code.NONE;
    const reply = this.offsets.commit(request.body, errorCode);
    if (errorCode !== Code.NONE) this.#observer.exchange(request, { memberId, generation, errorCode });
    else if (known) this.#observer.commitAccepted(request, count);
    return reply;
  }
}
