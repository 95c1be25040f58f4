import { isDeepStrictEqual } from "node:util";
import { CLIENTS, commitsInBackground } from "../../model/clients.ts";
import type { MemberSpec, QuietPeriod } from "../../model/control.ts";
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
import { type CallbackSequence, Membership, type MembershipPorts } from "./membership.ts";
import { MetadataCache } from "./metadata-cache.ts";

const NO_PARTITIONS: TopicIdPartitions = [];

/**
 * The work of moving to one target assignment. A newer target waits until this one is acknowledged. In the Java client
 * each stage needs its own poll, so a busy member takes three polls to give up a partition: one stops fetching it, one
 * revokes it, and one acknowledges. Without a rebalance listener it takes two, and librdkafka takes one.
 */
interface Reconciliation {
  target: TopicIdPartitions;
  partitions: TopicPartitions;
  committing: boolean;
}

/** The Java client under `group.protocol=consumer` (KIP-848). Its assignments arrive in heartbeat replies. */
export class ConsumerMembership extends Membership {
  readonly #heartbeats: ConsumerHeartbeats;
  readonly #metadata: MetadataCache;
  readonly #memberId: string;
  /** librdkafka's poll returns no record until a reconciliation has ended. */
  readonly #reconcilesInOnePoll: boolean;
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
    this.#reconcilesInOnePoll = CLIENTS[spec.client].joinsInBackground;
    this.#metadata = new MetadataCache(spec, ports.clock, this.coordinator, {
      blocked: () => false,
      refreshed: () => this.#requestPollIfBehind(),
    });
    this.#heartbeats = new ConsumerHeartbeats(spec, ports, this.coordinator, {
      identity: () => (this.#state === "active" ? { memberId: this.#memberId, generation: this.#epoch } : null),
      reconciled: () => this.#reconciled ?? NO_PARTITIONS,
      isReconciled: () => this.#target === this.#reconciled,
      pollDeadlineMs: () => (this.closing ? Infinity : this.pollDeadlineMs),
      pollExpired: () => {
        this.reportPollExpired();
        this.#heartbeats.leave(this.#memberId, () => {});
        this.#loseMembership("stale", "consumer poll timeout has expired");
      },
      answered: (reply) => this.#answered(reply),
    });
  }

  override message(message: ToMembership): void {
    super.message(message);
    // A commit wakes the background thread, which then checks the poll timer. An auto-commit needs no check: it is sent
    // from inside poll, which has just restarted that timer.
    if (message.kind === "commit" && message.mode !== "auto") this.#heartbeats.runOnce();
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
    else this.#heartbeats.runOnce();
  }

  protected pollTimerChanged(): void {}

  protected driftHeartbeats(period: QuietPeriod): void {
    this.#heartbeats.drift(period);
  }

  protected skipsAutoCommit(): boolean {
    return this.#reconciliation?.committing === true;
  }

  protected override offsetFetchIdentity(): Pick<RequestBody<"OffsetFetch">, "memberId" | "memberEpoch"> {
    return this.#epoch > 0 ? { memberId: this.#memberId, memberEpoch: this.#epoch } : {};
  }

  protected *onPoll(positions: TopicOffsets[], reported: boolean): CallbackSequence {
    if (this.#state === "active") {
      const reconciliation = this.#reconciliation ?? this.#beginReconciliation(positions, reported);
      if (reconciliation?.committing === false) yield* this.#runCallbacks(reconciliation);
    }
    if (this.#state === "fenced" || this.#state === "stale") {
      yield* this.giveUp("lost", this.owned);
      // With no partitions left, the poll goes on waiting, and reports that.
      if (!reported) this.polled(false);
      this.#state = "active";
      this.#join();
    }
  }

  protected *giveUpAll(): CallbackSequence {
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
      if (this.#withTopicNames(this.#target) === null) this.#metadata.refresh();
      this.#requestPollIfBehind();
      return;
    }
    if (errorCode === Code.COORDINATOR_LOAD_IN_PROGRESS) return;
    const error = errorName(errorCode);
    const rejoins = errorCode === Code.UNKNOWN_MEMBER_ID || errorCode === Code.FENCED_MEMBER_EPOCH;
    if (rejoins || errorCode === Code.FENCED_INSTANCE_ID) {
      this.ports.report({ type: "fenced", api: "ConsumerGroupHeartbeat", error });
    }
    this.#loseMembership(rejoins ? "fenced" : "gone", `encountered ${error} from ConsumerGroupHeartbeat`);
    if (!rejoins) this.fail(error);
  }

  #loseMembership(state: "fenced" | "stale" | "gone", reason: string): void {
    this.#epoch = MemberEpoch.JOIN;
    this.#target = this.#reconciled = this.#reconciliation = null;
    this.#joinReason = reason;
    // A fenced member that owns no partitions has no callback to run, so it rejoins without waiting for a poll.
    this.#state = state === "fenced" && this.owned.length === 0 && !this.closing ? "active" : state;
    if (this.#state === "active") this.#join();
    else if (state !== "gone") this.requestPoll();
  }

  #requestPollIfBehind(): void {
    if (this.#target === this.#reconciled || this.#reconciliation) return;
    if (isDeepStrictEqual(this.#target, this.#reconciled)) this.#acknowledge(this.#target);
    else this.requestPoll();
  }

  #acknowledge(target: TopicIdPartitions | null): void {
    this.#reconciled = target;
    this.#heartbeats.sendNow();
  }

  /** Null until the metadata knows every topic. */
  #withTopicNames(set: TopicIdPartitions): TopicPartitions | null {
    const names = new Map(this.#metadata.topics.map(({ topicId, name }) => [topicId, name]));
    const named = set.map(({ topicId, partitions }) => ({ topic: names.get(topicId) ?? "", partitions }));
    return named.some(({ topic }) => topic === "") ? null : named;
  }

  /** Starts to reconcile a new target, if there is one. Returns the reconciliation if it can continue in this poll. */
  #beginReconciliation(positions: TopicOffsets[], reported: boolean): Reconciliation | null {
    const { clock, post } = this.ports;
    const target = this.#target;
    const partitions = target && target !== this.#reconciled && this.#withTopicNames(target);
    if (!partitions) return null;
    const outgoing = subtract(this.owned, partitions);
    const commits = this.spec.app.commit === "auto" && !commitsInBackground(this.spec) && positions.length > 0;
    if (!reported && (commits || outgoing.length > 0)) {
      this.requestPoll();
      return null;
    }
    const reconciliation = { target, partitions, committing: commits };
    this.#reconciliation = reconciliation;
    if (outgoing.length > 0) post({ kind: "stop-fetching", partitions: outgoing });
    if (commits)
      this.#commitFirst(reconciliation, positions, clock.nowMs() + this.spec.settings["max.poll.interval.ms"]);
    else if (outgoing.length > 0 && !this.#reconcilesInOnePoll) this.requestPoll();
    else return reconciliation;
    return null;
  }

  /** Sends the auto-commit that precedes a reconciliation. The application keeps polling meanwhile. */
  #commitFirst(reconciliation: Reconciliation, positions: TopicOffsets[], deadlineMs: number): void {
    const { clock } = this.ports;
    this.coordinator.whenKnown(() => {
      if (this.#reconciliation !== reconciliation || this.closing) return;
      this.committer.send(positions, (outcome) => {
        const retries = outcome === "retriable" || (outcome !== null && this.#commitWasStale);
        if (retries && clock.nowMs() < deadlineMs) {
          const retryMs = clock.nowMs() + Math.max(1, this.spec.settings["retry.backoff.ms"]);
          clock.at(retryMs, () => this.#commitFirst(reconciliation, positions, deadlineMs));
        } else {
          reconciliation.committing = false;
          this.requestPoll();
        }
      });
    });
  }

  /** The member can be fenced during either callback. */
  *#runCallbacks(reconciliation: Reconciliation): CallbackSequence {
    const { target, partitions } = reconciliation;
    const outgoing = subtract(this.owned, partitions);
    if (outgoing.length > 0) {
      yield* this.giveUp("revoked", outgoing);
      if (this.#reconciliation !== reconciliation) return;
      if (this.spec.app.rebalanceListener && !this.#reconcilesInOnePoll) return this.requestPoll();
    }
    const added = subtract(partitions, this.owned);
    this.owned = partitions;
    yield { kind: "callback", name: "assigned", partitions: added };
    if (this.#reconciliation !== reconciliation) return;
    this.#reconciliation = null;
    this.#acknowledge(target);
    this.#requestPollIfBehind();
  }
}
