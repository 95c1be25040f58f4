import { isDeepStrictEqual } from "node:util";
import { commitsInBackground } from "../../model/clients.ts";
import type { MemberSpec } from "../../model/control.ts";
import { seededUuid } from "../../ports/random.ts";
import { Code, type ErrorCode, errorName } from "../../protocol/errors.ts";
import {
  MemberEpoch,
  type ReplyBody,
  type RequestBody,
  type TopicIdPartitions,
  type TopicOffsets,
} from "../../protocol/messages.ts";
import { subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import type { ToMembership } from "../thread-messages.ts";
import type { Identity } from "./committer.ts";
import { ConsumerHeartbeats } from "./consumer-heartbeats.ts";
import { type Attendance, Membership, type MembershipPorts } from "./membership.ts";
import { MetadataCache } from "./metadata-cache.ts";

const NOTHING: TopicIdPartitions = [];

/**
 * The way to one assignment; a newer one waits until this one is acknowledged. Each stage needs a poll of its own,
 * so a busy member takes three to give a partition up: one stops fetching it, one revokes it, and one acknowledges.
 */
interface Reconciliation {
  target: TopicIdPartitions;
  partitions: TopicPartitions;
  committing: boolean;
}

/** The Java client under `group.protocol=consumer`: it takes in what the coordinator's heartbeat replies assign. */
export class ConsumerMembership extends Membership {
  readonly #heartbeats: ConsumerHeartbeats;
  readonly #metadata: MetadataCache;
  readonly #memberId: string;
  /** A fenced or stale member has lost its partitions, and joins again once the application has been told. */
  #state: "active" | "fenced" | "stale" | "gone" = "active";
  #epoch: number = MemberEpoch.JOIN;
  #target: TopicIdPartitions | null = null;
  #reconciled: TopicIdPartitions | null = null;
  #reconciliation: Reconciliation | null = null;
  #joinReason: string | null = "the consumer started";
  #commitWasStale = false;

  constructor(spec: MemberSpec, ports: MembershipPorts) {
    super(spec, ports);
    this.#memberId = seededUuid(spec.seed, "consumer-member-id", spec.name, spec.incarnation);
    this.#metadata = new MetadataCache(spec, ports.clock, this.coordinator, {
      blocked: () => false,
      refreshed: () => this.#summonIfBehind(),
    });
    this.#heartbeats = new ConsumerHeartbeats(spec, ports, this.coordinator, {
      identity: () => (this.#state === "active" ? { memberId: this.#memberId, generation: this.#epoch } : null),
      reconciled: () => this.#reconciled ?? NOTHING,
      pollDeadlineMs: () => (this.closing ? Infinity : this.pollDeadlineMs),
      pollExpired: () => {
        this.reportPollExpired();
        this.#heartbeats.leave(this.#memberId, () => {});
        this.#dropOut("stale", "consumer poll timeout has expired");
      },
      answered: (reply) => this.#answered(reply),
    });
  }

  override message(message: ToMembership): void {
    super.message(message);
    // A commit wakes the thread. An automatic one comes from inside poll, which has just restarted the timer.
    if (message.kind === "commit" && message.mode !== "auto") this.#heartbeats.pass();
  }

  /** Unlike the classic client, this one never refuses a commit by itself. */
  commitIdentity(): Identity {
    return { memberId: this.#memberId, generation: this.#epoch > 0 ? this.#epoch : -1 };
  }

  commitRefused(errorCode: ErrorCode): "CommitFailedException" {
    this.#commitWasStale = errorCode === Code.STALE_MEMBER_EPOCH;
    return "CommitFailedException";
  }

  protected coordinatorFound(): void {
    this.#metadata.refresh();
    if (this.#epoch === MemberEpoch.JOIN) this.#join();
    else this.#heartbeats.pass();
  }

  protected pollTimerChanged(): void {}

  protected skipsAutoCommit(): boolean {
    return this.#reconciliation?.committing === true;
  }

  protected override offsetFetchIdentity(): Pick<RequestBody<"OffsetFetch">, "memberId" | "memberEpoch"> {
    return this.#epoch > 0 ? { memberId: this.#memberId, memberEpoch: this.#epoch } : {};
  }

  protected *attend(positions: TopicOffsets[]): Attendance {
    if (this.#state === "active") {
      const reconciliation = this.#reconciliation ?? this.#begin(positions);
      if (reconciliation?.committing === false) yield* this.#callBack(reconciliation);
    }
    if (this.#state === "fenced" || this.#state === "stale") {
      yield* this.giveUp("lost", this.owned);
      this.#state = "active";
      this.#join();
    }
  }

  protected *giveUpAll(): Attendance {
    yield* this.giveUp(this.#epoch > 0 ? "revoked" : "lost", this.owned);
  }

  protected leave(done: () => void): void {
    const sends = (this.#state === "active" || this.#state === "fenced") && this.coordinator.known;
    this.#state = "gone";
    if (sends) this.#heartbeats.leave(this.#memberId, done);
    else done();
  }

  #join(): void {
    if (this.#state !== "active") return;
    if (this.#joinReason !== null) this.ports.report({ type: "joining", reason: this.#joinReason });
    this.#joinReason = null;
    this.#heartbeats.sendNow();
  }

  #answered({ errorCode, memberEpoch, assignment }: ReplyBody<"ConsumerGroupHeartbeat">): void {
    if (errorCode === Code.NONE) {
      this.#epoch = memberEpoch;
      if (!assignment || isDeepStrictEqual(assignment.topicPartitions, this.#target)) return;
      this.#target = assignment.topicPartitions;
      if (this.#byName(this.#target) === null) this.#metadata.refresh();
      this.#summonIfBehind();
      return;
    }
    const error = errorName(errorCode);
    const rejoins = errorCode === Code.UNKNOWN_MEMBER_ID || errorCode === Code.FENCED_MEMBER_EPOCH;
    if (rejoins || errorCode === Code.FENCED_INSTANCE_ID) {
      this.ports.report({ type: "fenced", api: "ConsumerGroupHeartbeat", error });
    }
    this.#dropOut(rejoins ? "fenced" : "gone", `encountered ${error} from ConsumerGroupHeartbeat`);
    if (!rejoins) this.fail(error);
  }

  #dropOut(state: "fenced" | "stale" | "gone", reason: string): void {
    this.#epoch = MemberEpoch.JOIN;
    this.#target = this.#reconciled = this.#reconciliation = null;
    this.#joinReason = reason;
    // With nothing to lose, a fenced member has no need of the application.
    this.#state = state === "fenced" && this.owned.length === 0 && !this.closing ? "active" : state;
    if (this.#state === "active") this.#join();
    else if (state !== "gone") this.summon();
  }

  #summonIfBehind(): void {
    if (this.#target === this.#reconciled || this.#reconciliation) return;
    if (isDeepStrictEqual(this.#target, this.#reconciled)) this.#acknowledge(this.#target);
    else this.summon();
  }

  #acknowledge(target: TopicIdPartitions | null): void {
    this.#reconciled = target;
    this.#heartbeats.sendNow();
  }

  /** Null until the metadata knows every topic. */
  #byName(set: TopicIdPartitions): TopicPartitions | null {
    const names = new Map(this.#metadata.topics.map(({ topicId, name }) => [topicId, name]));
    const named = set.map(({ topicId, partitions }) => ({ topic: names.get(topicId) ?? "", partitions }));
    return named.some(({ topic }) => topic === "") ? null : named;
  }

  /** Returns the reconciliation if it can go on in this poll. */
  #begin(positions: TopicOffsets[]): Reconciliation | null {
    const { clock, post } = this.ports;
    const target = this.#target;
    const partitions = target && target !== this.#reconciled && this.#byName(target);
    if (!partitions) return null;
    const outgoing = subtract(this.owned, partitions);
    const commits = this.spec.app.commit === "auto" && !commitsInBackground(this.spec) && positions.length > 0;
    const reconciliation = { target, partitions, committing: commits };
    this.#reconciliation = reconciliation;
    if (outgoing.length > 0) post({ kind: "stop-fetching", partitions: outgoing });
    if (commits)
      this.#commitFirst(reconciliation, positions, clock.nowMs() + this.spec.settings["max.poll.interval.ms"]);
    else if (outgoing.length > 0) this.summon();
    else return reconciliation;
    return null;
  }

  /** The auto-commit before a reconciliation. Polls go on while it is out. */
  #commitFirst(reconciliation: Reconciliation, positions: TopicOffsets[], giveUpMs: number): void {
    const { clock } = this.ports;
    this.coordinator.whenKnown(() => {
      if (this.#reconciliation !== reconciliation || this.closing) return;
      this.committer.send(positions, (outcome) => {
        const retries = outcome === "retriable" || (outcome !== null && this.#commitWasStale);
        if (retries && clock.nowMs() < giveUpMs) {
          const retryMs = clock.nowMs() + Math.max(1, this.spec.settings["retry.backoff.ms"]);
          clock.at(retryMs, () => this.#commitFirst(reconciliation, positions, giveUpMs));
        } else {
          reconciliation.committing = false;
          this.summon();
        }
      });
    });
  }

  /** The member can be fenced during either callback. */
  *#callBack(reconciliation: Reconciliation): Attendance {
    const { target, partitions } = reconciliation;
    const outgoing = subtract(this.owned, partitions);
    if (outgoing.length > 0) {
      yield* this.giveUp("revoked", outgoing);
      this.summon();
      return;
    }
    const added = subtract(partitions, this.owned);
    this.owned = partitions;
    yield { kind: "callback", name: "assigned", partitions: added };
    if (this.#reconciliation !== reconciliation) return;
    this.#reconciliation = null;
    this.#acknowledge(target);
    this.#summonIfBehind();
  }
}
