import { CLIENTS, type ClientProfile } from "../../model/clients.ts";
import type { MemberSpec } from "../../model/control.ts";
import type { CommitFailure } from "../../model/events.ts";
import { assignGroup, joinProtocols } from "../../protocol/assignors/classic.ts";
import { decodeAssignment } from "../../protocol/consumer-protocol.ts";
import { Code, type ErrorCode, errorName } from "../../protocol/errors.ts";
import type { Api, MemberAssignment, ReplyBody, TopicOffsets } from "../../protocol/messages.ts";
import { subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import type { AssignorName } from "../../protocol/settings.ts";
import type { HeartbeatOutcome, ToMembership } from "../thread-messages.ts";
import { ClassicHeartbeats } from "./classic-heartbeats.ts";
import type { CommitOutcome, Identity } from "./committer.ts";
import { type Attendance, Membership, type MembershipPorts } from "./membership.ts";
import { MetadataCache } from "./metadata-cache.ts";

const NO_IDENTITY: Identity = { memberId: "", generation: -1 };
/** A JoinGroup may wait this much longer than the rebalance timeout. */
const JOIN_TIMEOUT_LAPSE_MS = 5_000;

/** A join and its sync. Only a poll takes it to the next stage, unless the client joins in the background. */
type Round =
  | { stage: "waiting" }
  | { stage: "joined"; reply: ReplyBody<"JoinGroup"> | null; sent: Identity }
  | { stage: "synced"; assignment: Uint8Array; assignor: string | null }
  | { stage: "failed" };

/** The classic group protocol: join, sync, and the callbacks around them. */
export class ClassicMembership extends Membership {
  readonly #heartbeats: ClassicHeartbeats;
  readonly #metadata: MetadataCache;
  readonly #cooperative: boolean;
  readonly #profile: ClientProfile;
  /** While the application is in a pass, which will see whatever changes meanwhile. */
  #attending = false;
  #state: "unjoined" | "preparing" | "completing" | "stable" = "unjoined";
  #identity = NO_IDENTITY;
  #round: Round | null = null;
  /** Null when no rejoin is needed. */
  #rejoinReason: string | null = "the consumer started";
  #needsPrepare = true;
  #lastCommit: { state: "due" | "sent" | "done"; giveUpMs: number } | null = null;
  #lastAssignment: { partitions: TopicPartitions; generation: number } | null = null;
  /** The partition counts that this member assigned from, while it leads. */
  #assignedFrom: Map<string, number | undefined> | null = null;

  constructor(spec: MemberSpec, ports: MembershipPorts) {
    super(spec, ports);
    this.#profile = CLIENTS[spec.client];
    this.#cooperative = spec.settings["partition.assignment.strategy"].every((name) => name === "cooperative-sticky");
    this.#metadata = new MetadataCache(spec, ports.clock, this.coordinator, {
      blocked: () => this.#round?.stage === "waiting",
      refreshed: () => this.#checkMetadata(),
    });
    this.#heartbeats = new ClassicHeartbeats(spec, ports, this.coordinator, {
      identity: () =>
        !this.closing && (this.#state === "completing" || this.#state === "stable") ? this.#identity : null,
      pollDeadlineMs: () => this.pollDeadlineMs,
      pollExpired: () => {
        this.reportPollExpired();
        this.leave(() => {}, "consumer poll timeout has expired");
      },
      sessionLapsed: () => this.#reset("the session timed out without a heartbeat reply", ""),
      refused: (errorCode, sent) => {
        if (errorCode !== Code.REBALANCE_IN_PROGRESS) this.#fenced("Heartbeat", errorCode, sent);
        else if (this.#state === "stable") this.#rejoin("group is already rebalancing");
      },
    });
  }

  override message(message: ToMembership): void {
    super.message(message);
    if (message.kind !== "heartbeat") return;
    const done = (outcome: HeartbeatOutcome): void => this.ports.post({ kind: "heartbeat-ended", outcome });
    if (this.#state === "stable") this.#heartbeats.sendFor(this.#identity, done);
    else done("failed");
  }

  commitIdentity(): Identity | CommitFailure {
    if (this.#state === "stable") return this.#identity;
    return this.#state === "unjoined" ? "CommitFailedException" : "RebalanceInProgressException";
  }

  commitRefused(errorCode: ErrorCode, sent: Identity): Exclude<CommitOutcome, null> {
    if (errorCode === Code.REBALANCE_IN_PROGRESS) {
      this.#rejoin("offset commit failed since group is already rebalancing");
      return "RebalanceInProgressException";
    }
    if (sent !== this.#identity && this.#state === "preparing") return "RebalanceInProgressException";
    // Unlike a heartbeat's, a commit's refusal resets the member even when it was meant for an earlier generation.
    this.#fenced("OffsetCommit", errorCode, errorCode === Code.FENCED_INSTANCE_ID ? sent : this.#identity);
    return "CommitFailedException";
  }

  protected coordinatorFound(): void {
    this.#metadata.refresh();
    if (this.#profile.stopsWhenSessionLapses) this.#heartbeats.schedule();
    else this.#heartbeats.renewSession();
    if (this.#rejoinReason !== null || this.#round) this.summon();
  }

  protected pollTimerChanged(): void {
    this.#heartbeats.schedule();
  }

  protected skipsAutoCommit(): boolean {
    return this.#rejoinReason !== null || this.#round !== null;
  }

  protected override summon(): void {
    const mayJoin = this.#profile.joinsInBackground && !this.#attending && !this.closing;
    // After its poll timer has expired, a member stays out until the application is back.
    if (!mayJoin || this.pollDeadlineMs <= this.ports.clock.nowMs() || this.#runRounds()) super.summon();
  }

  protected *attend(positions: TopicOffsets[]): Attendance {
    this.#attending = true;
    while (this.#runRounds(positions)) {
      const round = this.#round;
      if (round?.stage === "synced" && !this.#needsPrepare) {
        this.#round = null;
        yield* this.#takeAssignment(round.assignment, round.assignor);
      } else {
        this.#prepared();
        yield* this.giveUp(this.#identity.generation < 0 ? "lost" : "revoked", this.owned);
      }
    }
    this.#attending = false;
  }

  /** Goes on until it must wait for the coordinator or, if it returns true, for a callback. */
  #runRounds(positions: TopicOffsets[] = []): boolean {
    while (this.#rejoinReason !== null || this.#round) {
      const round = this.#round;
      if (!this.coordinator.known && !(this.#needsPrepare && this.#profile.stopsWhenSessionLapses)) break;
      if (this.#needsPrepare) {
        if (!this.#hasCommittedBeforeJoin(positions)) break;
        if (this.owned.length > 0 && (this.#identity.generation < 0 || !this.#cooperative)) return true;
        this.#prepared();
      } else if (round?.stage === "waiting" || round?.stage === "synced") {
        return round.stage === "synced";
      } else {
        this.#round = null;
        if (!round) this.#join();
        else if (round.stage === "joined") this.#readJoin(round.reply, round.sent);
      }
    }
    return false;
  }

  #prepared(): void {
    this.#needsPrepare = false;
    this.#assignedFrom = null;
  }

  protected *giveUpAll(): Attendance {
    yield* this.giveUp(this.#state === "stable" ? "revoked" : "lost", this.owned);
  }

  protected leave(done: () => void, reason = "the consumer is being closed"): void {
    const { settings } = this.spec;
    const { memberId } = this.#identity;
    // A static member says nothing, so that it keeps its place until its session ends.
    const sends = settings["group.instance.id"] === null && memberId !== "" && this.#state !== "unjoined";
    if (sends && this.coordinator.known) {
      const body = { groupId: settings["group.id"], members: [{ memberId, groupInstanceId: null, reason }] };
      this.coordinator.broker.send("LeaveGroup", body, done);
    } else {
      done();
    }
    this.#reset("consumer pro-actively leaving the group", "");
  }

  #rejoin(reason: string): void {
    const known = this.#rejoinReason !== null;
    this.#rejoinReason = reason;
    if (!known || this.#round?.stage !== "waiting") this.summon();
  }

  #reset(reason: string, memberId: string): void {
    this.#state = "unjoined";
    this.#identity = { memberId, generation: -1 };
    this.#needsPrepare = true;
    this.#rejoinReason = reason;
    this.summon();
  }

  /** A refusal that was meant for a generation already left is ignored. */
  #fenced(api: Api, errorCode: ErrorCode, sent: Identity): void {
    if (sent !== this.#identity) return;
    const error = errorName(errorCode);
    this.ports.report({ type: "fenced", api, error });
    if (errorCode !== Code.ILLEGAL_GENERATION && errorCode !== Code.UNKNOWN_MEMBER_ID) this.#die(errorCode);
    this.#reset(`encountered ${error} from ${api}`, errorCode === Code.ILLEGAL_GENERATION ? sent.memberId : "");
  }

  #die(errorCode: ErrorCode): void {
    this.#round = { stage: "waiting" };
    this.fail(errorName(errorCode));
  }

  /** The auto-commit before a join. Polls go on while it is out, and an eager member has stopped fetching by then. */
  #hasCommittedBeforeJoin(positions: TopicOffsets[]): boolean {
    if (this.spec.app.commit !== "auto" || this.#profile.autoCommit !== "in-poll") return true;
    const { clock, post } = this.ports;
    if (!this.#lastCommit && !this.#cooperative && this.owned.length > 0)
      post({ kind: "stop-fetching", partitions: this.owned });
    this.#lastCommit ??= { state: "due", giveUpMs: clock.nowMs() + this.spec.settings["max.poll.interval.ms"] };
    const commit = this.#lastCommit;
    if (commit.state === "due") {
      commit.state = "sent";
      this.committer.send(this.stillOwned(positions), (outcome) => {
        commit.state = outcome === "retriable" ? "due" : "done";
        this.summon();
      });
    }
    if (commit.state !== "done" && clock.nowMs() < commit.giveUpMs) return false;
    this.#lastCommit = null;
    return true;
  }

  #join(): void {
    const { settings, subscribe } = this.spec;
    const sent = this.#identity;
    const reason = this.#rejoinReason ?? "";
    const rebalanceTimeoutMs = settings["rebalance.timeout.ms"] ?? settings["max.poll.interval.ms"];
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
        generation: sent.generation,
        lastAssignment: this.#lastAssignment,
      }).map(({ name, metadata }) => ({ name: this.#profile.ownProtocolName ?? name, metadata })),
      reason,
    };
    this.#state = "preparing";
    this.#round = { stage: "waiting" };
    this.ports.report({ type: "joining", reason });
    const timeoutMs = Math.max(settings["request.timeout.ms"], rebalanceTimeoutMs + JOIN_TIMEOUT_LAPSE_MS);
    // Heartbeats are off, so the reply lies unread until the next poll.
    this.coordinator.broker.send(
      "JoinGroup",
      body,
      (reply) => this.#advance({ stage: "joined", reply, sent }),
      timeoutMs,
    );
  }

  #advance(round: Round): void {
    this.#round = round;
    this.summon();
  }

  #readJoin(reply: ReplyBody<"JoinGroup"> | null, sent: Identity): void {
    if (!reply || reply.errorCode === Code.REBALANCE_IN_PROGRESS) return;
    if (reply.errorCode === Code.MEMBER_ID_REQUIRED) {
      this.#identity = { memberId: reply.memberId, generation: -1 };
    } else if (reply.errorCode === Code.UNKNOWN_MEMBER_ID) {
      this.#fenced("JoinGroup", reply.errorCode, sent);
    } else if (reply.errorCode !== Code.NONE) {
      this.#die(reply.errorCode);
    } else if (this.#state === "preparing") {
      this.#state = "completing";
      this.#identity = { memberId: reply.memberId, generation: reply.generationId };
      this.#heartbeats.start();
      this.#sync(reply.protocolName, reply.leader === reply.memberId ? this.#lead(reply) : []);
    }
  }

  #lead({ protocolName, members, skipAssignment }: ReplyBody<"JoinGroup">): MemberAssignment[] {
    const counts = this.#metadata.partitionCounts();
    const assignor = this.#profile.ownProtocolName ? this.#profile.assignors[0] : protocolName;
    const { assignments, topics } = assignGroup(assignor as AssignorName, members, counts);
    this.#assignedFrom = new Map(topics.map((topic) => [topic, counts.get(topic)]));
    return skipAssignment ? [] : assignments;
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
    this.#round = { stage: "waiting" };
    this.coordinator.broker.send("SyncGroup", body, (reply) => {
      if (reply?.errorCode === Code.NONE && this.#state === "completing") {
        this.#state = "stable";
        this.#rejoinReason = null;
        this.#advance({ stage: "synced", assignment: reply.assignment, assignor: protocolName });
        return;
      }
      this.#rejoinReason = `SyncGroup failed: ${reply ? errorName(reply.errorCode) : "disconnected"}`;
      this.#round = { stage: "failed" };
      const fenced = reply && reply.errorCode !== Code.NONE && reply.errorCode !== Code.REBALANCE_IN_PROGRESS;
      if (fenced) this.#fenced("SyncGroup", reply.errorCode, sent);
      this.summon();
    });
  }

  *#takeAssignment(bytes: Uint8Array, assignor: string | null): Attendance {
    if (this.#state !== "stable") {
      this.#reset("the generation was reset before the assignment was taken", "");
      return;
    }
    const { partitions } = decodeAssignment(bytes);
    const { generation } = this.#identity;
    if (partitions.some(({ topic }) => !this.spec.subscribe.topics.includes(topic))) {
      this.#rejoinReason = "received assignment does not match the current subscription";
    } else {
      const revoked = subtract(this.owned, partitions);
      const added = subtract(partitions, this.owned);
      yield* this.giveUp("revoked", revoked);
      if (revoked.length > 0) this.#rejoinReason = "need to revoke partitions and re-join";
      if (assignor?.endsWith("sticky")) this.#lastAssignment = { partitions, generation };
      this.owned = partitions;
      yield { kind: "callback", name: "assigned", partitions: added };
    }
    this.#needsPrepare = true;
    this.#checkMetadata();
  }

  #checkMetadata(): void {
    if (!this.#assignedFrom || this.#rejoinReason !== null) return;
    const counts = this.#metadata.partitionCounts();
    const changed = [...this.#assignedFrom].some(([topic, count]) => counts.get(topic) !== count);
    if (changed) this.#rejoin("cached metadata has changed");
  }
}
