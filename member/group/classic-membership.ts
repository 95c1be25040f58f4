import { CLIENTS, type ClientProfile, groupRequestTimeoutMs } from "../../model/clients.ts";
import type { MemberSpec, QuietPeriod } from "../../model/control.ts";
import type { CommitFailure } from "../../model/events.ts";
import { Deadline } from "../../ports/deadline.ts";
import { joinProtocols } from "../../protocol/assignors/classic.ts";
import { NO_GENERATION } from "../../protocol/consumer-protocol.ts";
import { Code, type ErrorCode, errorName } from "../../protocol/errors.ts";
import type { Api, MemberAssignment, ReplyBody, TopicOffsets } from "../../protocol/messages.ts";
import { subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import { isEagerStrategy } from "../../protocol/rebalance-protocol.ts";
import type { HeartbeatOutcome, ToMembership } from "../thread-messages.ts";
import { ClassicAssignment } from "./classic-assignment.ts";
import { ClassicHeartbeats } from "./classic-heartbeats.ts";
import { MEMBER_STATES, type MemberState, type MemberStateEvent } from "./classic-member-state.ts";
import type { CommitOutcome, Identity } from "./committer.ts";
import { type CallbackSequence, Membership, type MembershipPorts } from "./membership.ts";
import { MetadataCache } from "./metadata-cache.ts";

const NO_IDENTITY: Identity = { memberId: "", generation: -1 };

/**
 * A JoinGroup and the SyncGroup that follows it: the Java client's `joinFuture`. A reply is kept here until the
 * application next polls, unless the client joins in the background.
 */
type PendingJoin =
  | { stage: "waiting" }
  | { stage: "joined"; reply: ReplyBody<"JoinGroup"> | null; sent: Identity }
  | { stage: "synced"; assignment: Uint8Array; assignor: string | null }
  | { stage: "failed" };

/** A member under the classic protocol: it joins, syncs, and has the application run the rebalance callbacks. */
export class ClassicMembership extends Membership {
  readonly #heartbeats: ClassicHeartbeats;
  readonly #metadata: MetadataCache;
  readonly #assignment: ClassicAssignment;
  readonly #joinBackoff: Deadline;
  readonly #eager: boolean;
  readonly #profile: ClientProfile;
  /** True while `onPoll` runs. Its loop sees any change that is made meanwhile. */
  #inPoll = false;
  /** Only `#transition` changes this. */
  #state: MemberState = "UNJOINED";
  #identity = NO_IDENTITY;
  #pendingJoin: PendingJoin | null = null;
  /** Null when no rejoin is needed. */
  #rejoinReason: string | null = "the consumer started";
  /** Whether the steps before a join are still to do: the last auto-commit, and giving up partitions. */
  #needsJoinPrepare = true;
  #commitBeforeJoin: { state: "due" | "sent" | "done"; deadlineMs: number } | null = null;
  #lastAssignment: { partitions: TopicPartitions; generation: number } | null = null;
  /** The earliest time for the next JoinGroup. See `joinIntervalMs` in the profile. */
  #nextJoinAtMs = 0;
  #lastJoinError: ErrorCode = Code.NONE;

  constructor(spec: MemberSpec, ports: MembershipPorts) {
    super(spec, ports);
    this.#profile = CLIENTS[spec.client];
    this.#eager = isEagerStrategy(spec.settings["partition.assignment.strategy"]);
    this.#metadata = new MetadataCache(spec, ports.clock, this.coordinator, {
      blocked: () => this.#pendingJoin?.stage === "waiting",
      refreshed: () => this.#checkMetadata(),
    });
    this.#assignment = new ClassicAssignment(spec, this.#metadata, ports.report);
    this.#joinBackoff = new Deadline(ports.clock, () => this.requestPoll());
    this.#heartbeats = new ClassicHeartbeats(spec, ports, this.coordinator, {
      identity: () => (!this.closing && MEMBER_STATES[this.#state].sendsHeartbeats ? this.#identity : null),
      phase: () => {
        if (this.#state === "COMPLETING_REBALANCE") return "syncing";
        return this.#rejoinReason === null && !this.#pendingJoin && !this.#inPoll ? "steady" : "rebalancing";
      },
      pollDeadlineMs: () => this.pollDeadlineMs,
      pollExpired: () => {
        this.reportPollExpired();
        this.leave(() => {}, "consumer poll timeout has expired");
      },
      sessionTimedOut: () => this.#resetGeneration("the session timed out without a heartbeat reply", ""),
      refused: (errorCode, sent) => {
        if (errorCode !== Code.REBALANCE_IN_PROGRESS) this.#onFenced("Heartbeat", errorCode, sent);
        else if (this.#state === "STABLE") this.#requestRejoin("group is already rebalancing");
      },
    });
  }

  override message(message: ToMembership): void {
    super.message(message);
    if (message.kind === "commit" && message.mode === "sync") this.#heartbeats.readReplies();
    if (message.kind !== "heartbeat") return;
    const done = (outcome: HeartbeatOutcome): void => this.ports.post({ kind: "heartbeat-ended", outcome });
    if (this.#state === "STABLE") this.#heartbeats.sendFor(this.#identity, done);
    else done("failed");
  }

  override get steadyUntilMs(): number {
    return this.#heartbeats.hasUnreadRefusal ? -Infinity : super.steadyUntilMs;
  }

  override get awaitsPoll(): boolean {
    return super.awaitsPoll || this.#heartbeats.isDue;
  }

  commitIdentity(): Identity | CommitFailure {
    return MEMBER_STATES[this.#state].commitFailure ?? this.#identity;
  }

  commitRefused(errorCode: ErrorCode, sent: Identity): Exclude<CommitOutcome, null> {
    if (errorCode === Code.REBALANCE_IN_PROGRESS) {
      this.#requestRejoin("offset commit failed since group is already rebalancing");
      return "RebalanceInProgressException";
    }
    if (sent !== this.#identity && this.#state === "PREPARING_REBALANCE") return "RebalanceInProgressException";
    // A refused commit resets the member even if it was sent in an earlier generation. A refused heartbeat does not.
    this.#onFenced("OffsetCommit", errorCode, errorCode === Code.FENCED_INSTANCE_ID ? sent : this.#identity);
    return "CommitFailedException";
  }

  protected coordinatorFound(): void {
    this.#metadata.refresh();
    if (this.#profile.stopsOnSessionTimeout) this.#heartbeats.schedule();
    else this.#heartbeats.renewSession();
    if (this.#rejoinReason !== null || this.#pendingJoin) this.requestPoll();
  }

  protected override coordinatorMoved(): void {
    if (!this.#profile.rejoinsWhenCoordinatorMoves) return;
    // The real client sends its JoinGroup and keeps its positions. This member gives up its partitions before it joins,
    // so it first uses an empty OffsetFetch to find out whether the coordinator is loading.
    this.coordinator.whenKnown(() =>
      this.coordinator.broker.send("OffsetFetch", { groupId: this.spec.settings["group.id"], topics: [] }, (reply) => {
        if (reply?.errorCode === Code.NONE && this.#state === "STABLE")
          this.#requestRejoin("the coordinator has moved");
      }),
    );
  }

  protected pollTimerChanged(): void {
    this.#heartbeats.polled(this.appIsIdle);
  }

  protected driftHeartbeats(period: QuietPeriod): void {
    this.#heartbeats.drift(period);
  }

  protected skipsAutoCommit(): boolean {
    return this.#rejoinReason !== null || this.#pendingJoin !== null;
  }

  protected override requestPoll(): void {
    const mayJoin = this.#profile.joinsInBackground && !this.#inPoll && !this.closing;
    // A member whose poll timer has expired does not rejoin until the application polls again.
    if (!mayJoin || this.pollDeadlineMs <= this.ports.clock.nowMs() || this.#joinIfNeeded()) super.requestPoll();
  }

  protected *onPoll(positions: TopicOffsets[]): CallbackSequence {
    this.#inPoll = true;
    while (this.#joinIfNeeded(positions)) {
      const pending = this.#pendingJoin;
      if (pending?.stage === "synced" && !this.#needsJoinPrepare) {
        this.#pendingJoin = null;
        yield* this.#onJoinComplete(pending.assignment, pending.assignor);
      } else {
        this.#needsJoinPrepare = false;
        this.#nextJoinAtMs = 0;
        yield* this.giveUp(this.#identity.generation < 0 ? "lost" : "revoked", this.owned);
      }
    }
    this.#inPoll = false;
    this.#heartbeats.schedule();
  }

  /**
   * The Java client's `joinGroupIfNeeded`. It advances the join until it has to wait. It returns true if it waits for
   * the application to run a callback, and false if it waits for the coordinator or has nothing to do.
   */
  #joinIfNeeded(positions: TopicOffsets[] = []): boolean {
    while (this.#rejoinReason !== null || this.#pendingJoin) {
      const pending = this.#pendingJoin;
      if (!this.coordinator.known && !(this.#needsJoinPrepare && this.#profile.stopsOnSessionTimeout)) break;
      if (this.#needsJoinPrepare) {
        if (!this.#hasCommittedBeforeJoin(positions)) break;
        if (this.owned.length > 0 && (this.#identity.generation < 0 || this.#eager)) return true;
        this.#needsJoinPrepare = false;
      } else if (pending?.stage === "waiting" || pending?.stage === "synced") {
        return pending.stage === "synced";
      } else if (!pending && this.ports.clock.nowMs() < this.#nextJoinAtMs) {
        this.#joinBackoff.set(this.#nextJoinAtMs);
        break;
      } else {
        this.#pendingJoin = null;
        if (!pending) this.#join();
        else if (pending.stage === "joined") this.#onJoinReply(pending.reply, pending.sent);
      }
    }
    return false;
  }

  /** Returns false, and changes nothing, if the current state does not accept the event. */
  #transition(event: MemberStateEvent): boolean {
    const next = MEMBER_STATES[this.#state].next[event];
    if (next) this.#state = next;
    return next !== undefined;
  }

  protected *giveUpAll(): CallbackSequence {
    yield* this.giveUp(this.#state === "STABLE" ? "revoked" : "lost", this.owned);
  }

  protected leave(done: () => void, reason = "the consumer is being closed"): void {
    const { settings } = this.spec;
    const { memberId } = this.#identity;
    // A static member sends no LeaveGroup, so it keeps its partitions until its session times out.
    const sends = settings["group.instance.id"] === null && memberId !== "" && this.#state !== "UNJOINED";
    if (sends && this.coordinator.known) {
      const body = { groupId: settings["group.id"], members: [{ memberId, groupInstanceId: null, reason }] };
      this.coordinator.broker.send("LeaveGroup", body, done);
    } else {
      done();
    }
    this.#resetGeneration("consumer pro-actively leaving the group", "");
  }

  #requestRejoin(reason: string): void {
    const alreadyNeeded = this.#rejoinReason !== null;
    this.#rejoinReason = reason;
    if (!alreadyNeeded || this.#pendingJoin?.stage !== "waiting") this.requestPoll();
  }

  #resetGeneration(reason: string, memberId: string): void {
    this.#transition("generation-reset");
    this.#identity = { memberId, generation: -1 };
    this.#needsJoinPrepare = true;
    this.#rejoinReason = reason;
    this.requestPoll();
  }

  /**
   * Handles an error that rejects the member's identity. It is ignored if the identity has changed since the request.
   */
  #onFenced(api: Api, errorCode: ErrorCode, sent: Identity): void {
    if (sent !== this.#identity) return;
    const error = errorName(errorCode);
    this.ports.report({ type: "fenced", api, error });
    if (errorCode !== Code.ILLEGAL_GENERATION && errorCode !== Code.UNKNOWN_MEMBER_ID) {
      if (!this.#isFatal(errorCode)) return;
      this.#failFatally(errorCode);
    }
    this.#resetGeneration(
      `encountered ${error} from ${api}`,
      errorCode === Code.ILLEGAL_GENERATION ? sent.memberId : "",
    );
  }

  #isFatal(errorCode: ErrorCode): boolean {
    return errorCode === Code.FENCED_INSTANCE_ID || !this.#profile.retriesRefusedJoin;
  }

  #failFatally(errorCode: ErrorCode): void {
    // No reply will end this wait, so the member never joins again.
    this.#pendingJoin = { stage: "waiting" };
    this.fail(errorName(errorCode));
  }

  /**
   * Sends the auto-commit that precedes a join, and returns whether it has ended. The application keeps polling
   * meanwhile, but an eager member no longer fetches.
   */
  #hasCommittedBeforeJoin(positions: TopicOffsets[]): boolean {
    if (this.spec.app.commit !== "auto" || this.#profile.autoCommit !== "in-poll") return true;
    const { clock, post } = this.ports;
    if (!this.#commitBeforeJoin && this.#eager && this.owned.length > 0)
      post({ kind: "stop-fetching", partitions: this.owned });
    this.#commitBeforeJoin ??= { state: "due", deadlineMs: clock.nowMs() + this.spec.settings["max.poll.interval.ms"] };
    const commit = this.#commitBeforeJoin;
    if (commit.state === "due") {
      commit.state = "sent";
      this.committer.send(this.stillOwned(positions), (outcome) => {
        commit.state = outcome === "retriable" ? "due" : "done";
        this.requestPoll();
      });
    }
    if (commit.state !== "done" && clock.nowMs() < commit.deadlineMs) return false;
    this.#commitBeforeJoin = null;
    return true;
  }

  #join(): void {
    const { settings, subscribe } = this.spec;
    const sent = this.#identity;
    const reason = this.#rejoinReason ?? "";
    const rebalanceTimeoutMs = settings["rebalance.timeout.ms"] ?? settings["max.poll.interval.ms"];
    const namesGeneration = !this.#eager || this.#profile.eagerSubscriptionHasGeneration;
    const body = {
      groupId: settings["group.id"],
      memberId: sent.memberId,
      groupInstanceId: settings["group.instance.id"],
      sessionTimeoutMs: settings["session.timeout.ms"],
      rebalanceTimeoutMs,
      protocolType: "consumer",
      protocols: joinProtocols(settings["partition.assignment.strategy"], {
        topics: subscribe.topics,
        owned: this.owned,
        generation: namesGeneration ? sent.generation : NO_GENERATION,
        lastAssignment: this.#lastAssignment,
      }).map(({ name, metadata }) => ({ name: this.#profile.ownProtocolName ?? name, metadata })),
      reason,
    };
    this.#transition("join-sent");
    this.#pendingJoin = { stage: "waiting" };
    this.ports.report({ type: "joining", reason });
    this.#nextJoinAtMs = this.ports.clock.nowMs() + this.#profile.joinIntervalMs;
    // The Java client's heartbeat thread is disabled during a join, so nothing reads the reply before the next poll.
    this.coordinator.broker.send(
      "JoinGroup",
      body,
      (reply) => this.#setPendingJoin({ stage: "joined", reply, sent }),
      groupRequestTimeoutMs(this.spec, "JoinGroup"),
    );
  }

  #setPendingJoin(pending: PendingJoin): void {
    this.#pendingJoin = pending;
    this.requestPoll();
  }

  #onJoinReply(reply: ReplyBody<"JoinGroup"> | null, sent: Identity): void {
    if (!reply) return;
    if (reply.errorCode === Code.MEMBER_ID_REQUIRED) {
      this.#identity = { memberId: reply.memberId, generation: -1 };
      this.#nextJoinAtMs = 0;
    } else if (reply.errorCode !== Code.NONE) {
      this.#onJoinError(reply.errorCode, sent);
    } else if (this.#transition("join-succeeded")) {
      this.#identity = { memberId: reply.memberId, generation: reply.generationId };
      this.#heartbeats.start();
      this.#pendingJoin = { stage: "waiting" };
      const joined = this.#identity;
      this.#assignment.compute(reply, (assignments) => {
        if (assignments && joined === this.#identity) this.#sync(reply.protocolName, assignments);
        else this.#setPendingJoin({ stage: "failed" });
      });
    }
    this.#lastJoinError = reply.errorCode;
  }

  #onJoinError(errorCode: ErrorCode, sent: Identity): void {
    this.#nextJoinAtMs += this.#profile.joinIntervalMs;
    if (errorCode === Code.REBALANCE_IN_PROGRESS) return;
    if (errorCode === Code.COORDINATOR_LOAD_IN_PROGRESS) this.#joinOnceLoaded();
    else if (errorCode === Code.UNKNOWN_MEMBER_ID) this.#onFenced("JoinGroup", errorCode, sent);
    else if (this.#isFatal(errorCode)) this.#failFatally(errorCode);
    else if (errorCode !== this.#lastJoinError)
      this.ports.report({ type: "join-refused", error: errorName(errorCode) });
  }

  #joinOnceLoaded(): void {
    const retryAtMs = this.ports.clock.nowMs() + Math.max(1, this.spec.settings["retry.backoff.ms"]);
    this.#nextJoinAtMs = Math.max(this.#nextJoinAtMs, retryAtMs);
  }

  #sync(protocolName: string | null, assignments: MemberAssignment[]): void {
    const { settings } = this.spec;
    const sent = this.#identity;
    const body = {
      groupId: settings["group.id"],
      memberId: sent.memberId,
      groupInstanceId: settings["group.instance.id"],
      generationId: sent.generation,
      protocolType: "consumer",
      protocolName,
      assignments,
    };
    const onReply = (reply: ReplyBody<"SyncGroup"> | null): void => {
      if (reply?.errorCode === Code.NONE && this.#transition("sync-succeeded")) {
        this.#rejoinReason = null;
        if (!this.#profile.heartbeatsDuringSync) this.#heartbeats.renewSession();
        this.#setPendingJoin({ stage: "synced", assignment: reply.assignment, assignor: protocolName });
        return;
      }
      this.#rejoinReason = `SyncGroup failed: ${reply ? errorName(reply.errorCode) : "disconnected"}`;
      this.#pendingJoin = { stage: "failed" };
      const fenced = reply && reply.errorCode !== Code.NONE && reply.errorCode !== Code.REBALANCE_IN_PROGRESS;
      if (fenced) this.#onFenced("SyncGroup", reply.errorCode, sent);
      this.requestPoll();
    };
    this.coordinator.broker.send("SyncGroup", body, onReply, groupRequestTimeoutMs(this.spec, "SyncGroup"));
  }

  *#onJoinComplete(bytes: Uint8Array, assignor: string | null): CallbackSequence {
    if (this.#state !== "STABLE") {
      this.#resetGeneration("the generation was reset before the assignment was taken", "");
      return;
    }
    const partitions = this.#assignment.read(bytes);
    const { generation } = this.#identity;
    if (!partitions) {
      this.#rejoinReason = "received assignment does not match the current subscription";
    } else {
      const revoked = subtract(this.owned, partitions);
      const added = subtract(partitions, this.owned);
      yield* this.giveUp("revoked", revoked);
      if (revoked.length > 0) this.#rejoinReason = "need to revoke partitions and re-join";
      // An eager member revokes before every join, even if it has no partitions.
      if (revoked.length > 0 || this.#eager) this.#nextJoinAtMs = 0;
      if (assignor?.endsWith("sticky") || this.spec.assignors?.[assignor ?? ""])
        this.#lastAssignment = { partitions, generation };
      this.owned = partitions;
      yield { kind: "callback", name: "assigned", partitions: added };
    }
    this.#needsJoinPrepare = true;
    this.#checkMetadata();
  }

  #checkMetadata(): void {
    if (this.#rejoinReason === null && this.#assignment.isOutdated())
      this.#requestRejoin("cached metadata has changed");
  }
}
