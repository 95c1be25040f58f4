import type { CoordinatorCommand, CoordinatorReport, CoordinatorSpec } from "../model/control.ts";
import { type Drop, sameMessage } from "../model/scenario.ts";
import type { Clock, Timer } from "../ports/ports.ts";
import { seededUuid } from "../ports/random.ts";
import { Code } from "../protocol/errors.ts";
import type { Reply, Request, RequestOf } from "../protocol/messages.ts";
import type { CommitSession } from "./commit-session.ts";
import { Groups } from "./groups.ts";
import { exchangeOf, Observer } from "./observer.ts";
import { Offsets } from "./offsets.ts";
import { Payloads } from "./payloads.ts";
import type { Sessions } from "./sessions.ts";
import type { Store } from "./store.ts";
import { Topics } from "./topics.ts";

interface CoordinatorPorts {
  clock: Clock;
  store: Store;
  report(report: CoordinatorReport): void;
  /** For a host that gains by reporting several at once. `then` runs when the report is safe from a kill. */
  reportThen?(report: CoordinatorReport, then: () => void): void;
}

const MAX_COUNTED_NAMES = 10_000;
const OK = { errorCode: Code.NONE };

/** One broker: the handlers behind every listener, live or virtual. */
export class Coordinator {
  readonly topics: Topics;
  readonly groups: Groups;
  readonly offsets: Offsets;
  readonly #observer: Observer;
  readonly #payloads: Payloads;
  readonly #drops = new Set<Drop & { member: string }>();

  constructor(
    readonly spec: CoordinatorSpec,
    private readonly ports: CoordinatorPorts,
  ) {
    const { clock, store, report } = ports;
    this.topics = new Topics(spec, clock, store);
    this.#payloads = new Payloads(this.topics);
    this.offsets = new Offsets(spec, store, this.topics);
    this.#observer = new Observer(clock, this.offsets, report);

    const minted = new Map<string, number>();
    let floor = 0;
    let total = 0;
    const newUuid = (member: string): string => {
      // Client ids may all differ. Once their counts are forgotten, counting goes on above any that was used.
      if (minted.size >= MAX_COUNTED_NAMES) {
        minted.clear();
        floor = total;
      }
      total++;
      const count = minted.get(member) ?? floor;
      minted.set(member, count + 1);
      return seededUuid(spec.seed, "member-id", member, spec.incarnation, count);
    };
    const { settings, sampleEveryMs } = spec;
    this.groups = new Groups({ clock, settings, store, topics: this.topics, emit: this.#observer.emit, newUuid });
    report({ type: "coordinator-started", incarnation: spec.incarnation });
    this.groups.load(spec.freshGroup ? [] : spec.groups.map(({ groupId }) => groupId));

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
        break;
      case "drop":
        this.#drops.add({ ...command });
        break;
      case "send-payloads":
        this.#payloads.members[command.on ? "add" : "delete"](command.member);
        break;
      case "sample":
        this.#observer.sample(true);
        this.ports.report({ type: "sampled" });
    }
  }

  screen({ api, body }: Request): void {
    if (api === "Fetch" || (api === "OffsetCommit" && body.opensSession)) this.topics.screen(body.topics);
    else if (api === "OffsetCommit" && body.moves) this.topics.screen([{ partitions: body.moves }]);
  }

  /** Whether a `drop` step takes this message. The listener then closes the connection. */
  drops(member: string, api: string, lose: Drop["lose"]): boolean {
    if (this.#drops.size === 0) return false;
    for (const drop of this.#drops) {
      if (!sameMessage(drop, { member, api, lose })) continue;
      if (--drop.count === 0) this.#drops.delete(drop);
      this.ports.report({ type: "message-dropped", member, api: drop.api, lose });
      return true;
    }
    return false;
  }

  /** `respond` runs once: at once, or when a parked request is released. It must not call `handle` before it returns. */
  handle(request: Request, respond: (reply: Reply) => void, sessions?: Sessions): Timer | undefined {
    const observer = this.#observer;
    switch (request.api) {
      case "Fetch":
        return this.topics.fetch(request.body, this.#payloads.around(request.member, respond), sessions);
      case "Heartbeat": {
        const { memberId, generationId: generation } = request.body;
        const errorCode = this.groups.heartbeat(request.body);
        if (errorCode !== Code.NONE) observer.exchange(request, { memberId, generation, errorCode });
        respond(errorCode === Code.NONE ? OK : { errorCode });
        break;
      }
      case "OffsetCommit":
        respond(this.#commit(request, sessions?.commit(request.body) ?? null));
        break;
      case "JoinGroup": {
        const receivedMs = this.ports.clock.nowMs();
        this.groups.join(request, (reply) => {
          const { errorCode, generationId } = reply;
          const memberId = reply.memberId || request.body.memberId;
          const outcome = { memberId, generation: generationId < 0 ? null : generationId, errorCode };
          this.#reportThen(exchangeOf(request, outcome, receivedMs), () => respond(reply));
        });
        break;
      }
      case "SyncGroup": {
        const receivedMs = this.ports.clock.nowMs();
        const { memberId, generationId: generation } = request.body;
        this.groups.sync(request, (reply) => {
          const outcome = { memberId, generation, errorCode: reply.errorCode };
          this.#reportThen(exchangeOf(request, outcome, receivedMs), () => respond(reply));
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
        respond(OK);
        break;
      case "ConsumerGroupHeartbeat": {
        const { body } = request;
        const receivedMs = this.ports.clock.nowMs();
        const reply = this.groups.consumerHeartbeat(request);
        const { errorCode, memberId } = reply;
        const routine = errorCode === Code.NONE && body.memberEpoch > 0 && !body.topicPartitions && !reply.assignment;
        if (!routine) {
          const outcome = { memberId: memberId ?? body.memberId, generation: body.memberEpoch, errorCode };
          observer.exchange(request, outcome, receivedMs);
        }
        respond(reply);
      }
    }
  }

  #commit(sent: RequestOf<"OffsetCommit">, session: CommitSession | null): Reply {
    const request = session ? session.inFull(sent) : sent;
    const { memberId, generationIdOrMemberEpoch: generation } = request.body;
    // Kafka does not ask the group about a commit to no known partition, which so creates none and renews nobody.
    const known = Boolean(session?.mark.storedIn) || this.offsets.namesKnownPartition(request.body);
    const errorCode = known ? this.groups.admitCommit(request) : Code.NONE;
    const reply = this.offsets.commit(request.body, errorCode, session);
    if (errorCode !== Code.NONE) this.#observer.exchange(request, { memberId, generation, errorCode });
    else if (known) this.#observer.commitAccepted(request);
    return reply;
  }

  #reportThen(report: CoordinatorReport, then: () => void): void {
    if (this.ports.reportThen) {
      this.ports.reportThen(report, then);
    } else {
      this.ports.report(report);
      then();
    }
  }
}
