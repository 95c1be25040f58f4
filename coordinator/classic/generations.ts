import type { Contact, GroupMemberInfo, RemovalReason } from "../../model/events.ts";
import type { Cause } from "../../model/metrics.ts";
import { Deadline } from "../../ports/deadline.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { MemberAssignment, ReplyBody } from "../../protocol/messages.ts";
import type { GroupContext, Trigger } from "../group.ts";
import { assignedTo } from "./rejoin-cause.ts";
import { NO_ASSIGNMENT, refuseJoin, refuseSync } from "./replies.ts";
import { type ClassicMember, type MemberRecord, metadataFor, Roster } from "./roster.ts";

type ClassicState = "Empty" | "PreparingRebalance" | "CompletingRebalance" | "Stable";

export const CLASSIC_KEY = "classic";

/** Written with the assignment, on becoming Empty, and when a static member is replaced. */
export interface ClassicRecord {
  generation: number;
  protocolType: string | null;
  protocolName: string | null;
  leaderId: string | null;
  members: MemberRecord[];
}

export function memberInfo(record: MemberRecord): GroupMemberInfo {
  const { member, memberId, instanceId, sessionTimeoutMs, rebalanceTimeoutMs } = record;
  return { member, memberId, instanceId, protocol: "classic", sessionTimeoutMs, rebalanceTimeoutMs };
}

/** A classic group's states and timers: how it gets from one generation to the next. */
export class Generations {
  readonly roster = new Roster();
  /** Ids that were handed out and not yet used. They hold the barrier open. */
  readonly pending = new Map<string, Deadline>();
  state: ClassicState = "Empty";
  generation = 0;
  protocolType: string | null = null;
  protocolName: string | null = null;
  leaderId: string | null = null;

  readonly #barrier: Deadline;
  readonly #syncTimeout: Deadline;
  readonly #unsynced = new Set<ClassicMember>();
  /** Set for a rebalance out of Empty, which only its timer ends. */
  #initialDelay: { remainingMs: number; extend: boolean } | null = null;
  #absent: string[] = [];

  constructor(
    readonly groupId: string,
    private readonly context: GroupContext,
  ) {
    this.#barrier = new Deadline(context.clock, () => this.#barrierTimedOut());
    this.#syncTimeout = new Deadline(context.clock, () => this.#evictUnsynced());
  }

  load({ members, generation, protocolType, protocolName, leaderId }: ClassicRecord): void {
    Object.assign(this, { generation, protocolType, protocolName, leaderId });
    for (const record of members) this.renew(this.#enrol(record), "reload");
    this.context.emit({ type: "group-loaded", group: this.groupId, generation, members: members.map(memberInfo) });
    this.grant(members);
    this.#enter(members.length > 0 ? "Stable" : "Empty");
  }

  /** In the place of a consumer group, whose records go in the same write. */
  takeOver({ members, generation }: Pick<ClassicRecord, "members" | "generation">, trigger: Trigger | null): void {
    for (const record of members) this.renew(this.#enrol(record), "migration");
    this.generation = generation;
    this.protocolType = members.length > 0 ? "consumer" : null;
    this.protocolName = this.roster.vote();
    this.leaderId = members[0]?.memberId ?? null;
    this.save([...(this.context.store.groups.get(this.groupId)?.entries.keys() ?? [])]);
    if (members.length > 0) this.grant(members);
    this.state = members.length > 0 ? "Stable" : "Empty";
    if (trigger) this.rebalance(trigger.cause, trigger.by);
    else this.#enter(this.state);
  }

  /** Before an upgrade: whoever waits for a barrier or a leader is told to join again. */
  turnAwayParked(): void {
    const joins = [...this.roster.awaitingJoin];
    this.roster.awaitingJoin.clear();
    for (const [{ record }, respond] of joins) respond(refuseJoin(Code.REBALANCE_IN_PROGRESS, record.memberId));
    for (const [member] of joins) if (!member.isNew) this.renew(member, "join");
    this.#releaseSyncs(Code.REBALANCE_IN_PROGRESS);
  }

  save(obsoleteKeys: string[] = []): void {
    const { groupId, generation, protocolType, protocolName, leaderId } = this;
    const record: ClassicRecord = { generation, protocolType, protocolName, leaderId, members: this.roster.records() };
    const deletions = obsoleteKeys.map((key): [string, null] => [key, null]);
    this.context.store.write({ groupId, entries: [...deletions, [CLASSIC_KEY, record]] });
  }

  /** Stops every timer, when another kind of group takes this one's place. */
  dispose(): void {
    for (const { session } of this.roster.members.values()) session.cancel();
    for (const timer of [this.#barrier, this.#syncTimeout, ...this.pending.values()]) timer.cancel();
  }

  add(record: MemberRecord): ClassicMember {
    this.leaderId ??= record.memberId;
    this.context.emit({ type: "member-added", group: this.groupId, ...memberInfo(record) });
    return this.#enrol(record);
  }

  noteNewcomer(): void {
    if (this.#initialDelay) this.#initialDelay.extend = true;
  }

  remove(member: ClassicMember, reason: RemovalReason, refusal: ErrorCode = Code.UNKNOWN_MEMBER_ID): void {
    const { roster } = this;
    const { record, lastContactMs, lastContact } = member;
    const [join, sync] = [roster.awaitingJoin.get(member), roster.awaitingSync.get(member)];
    const wentMissing = this.state === "PreparingRebalance" && !join && reason.endsWith("timeout");
    if (wentMissing) this.#absent.push(record.member);
    roster.delete(member);
    // Kafka goes on waiting for a replaced id's SyncGroup, and rebalances when it does not come.
    if (reason !== "replaced") this.markSynced(member);
    if (this.leaderId === record.memberId) this.leaderId = roster.members.keys().next().value ?? null;
    const { member: name, memberId } = record;
    this.context.emit({
      type: "member-removed",
      group: this.groupId,
      member: name,
      memberId,
      reason,
      lastContactMs,
      lastContact,
    });
    join?.(refuseJoin(refusal, refusal === Code.UNKNOWN_MEMBER_ID ? "" : memberId));
    // Kafka never answers the SyncGroup of a member that leaves meanwhile.
    if (reason === "replaced") sync?.(refuseSync(refusal));
  }

  renew(member: ClassicMember, contact: Contact, timeoutMs = member.record.sessionTimeoutMs): void {
    member.lastContactMs = this.context.clock.nowMs();
    member.lastContact = contact;
    member.session.set(member.lastContactMs + timeoutMs);
  }

  holdId(memberId: string, timeoutMs: number): void {
    const lapse = new Deadline(this.context.clock, () => {
      this.releaseId(memberId);
      if (this.state === "PreparingRebalance" && this.#allJoined()) this.#closeBarrier();
    });
    lapse.setAfter(timeoutMs);
    this.pending.set(memberId, lapse);
  }

  releaseId(memberId: string): boolean {
    this.pending.get(memberId)?.cancel();
    return this.pending.delete(memberId);
  }

  /** Starts a rebalance or, during one, looks at the barrier again. */
  rebalance(cause: Cause, by: Pick<MemberRecord, "member" | "memberId"> | null): void {
    if (this.state !== "PreparingRebalance") this.#prepare(cause, by);
    if (!this.#initialDelay && this.#allJoined()) this.#closeBarrier();
  }

  joinReply(memberId: string): ReplyBody<"JoinGroup"> {
    const { protocolName } = this;
    return {
      errorCode: Code.NONE,
      generationId: this.generation,
      protocolName,
      leader: this.leaderId ?? "",
      skipAssignment: false,
      memberId,
      members: (memberId === this.leaderId ? this.roster.records() : []).map((record) => ({
        memberId: record.memberId,
        groupInstanceId: record.instanceId,
        metadata: metadataFor(record, protocolName),
      })),
    };
  }

  markSynced(member: ClassicMember): void {
    if (this.#unsynced.delete(member) && this.#unsynced.size === 0) this.#syncTimeout.cancel();
  }

  /** Takes the leader's assignment. */
  stabilize(assignments: MemberAssignment[]): void {
    const byMemberId = new Map(assignments.map(({ memberId, assignment }) => [memberId, assignment]));
    for (const [memberId, member] of this.roster.members) {
      member.record = { ...member.record, assignment: byMemberId.get(memberId) ?? NO_ASSIGNMENT };
    }
    this.save();
    this.grant(this.roster.records());
    this.#enter("Stable");
    this.#releaseSyncs(Code.NONE);
  }

  grant(records: MemberRecord[]): void {
    const grants = records.map((record) => ({
      member: record.member,
      memberId: record.memberId,
      epoch: this.generation,
      partitions: this.protocolType === "consumer" ? assignedTo(record) : [],
    }));
    this.context.emit({ type: "granted", group: this.groupId, grants });
  }

  #enrol(record: MemberRecord): ClassicMember {
    const session = new Deadline(this.context.clock, () => this.#sessionExpired(member));
    const member: ClassicMember = { record, isNew: false, session, lastContactMs: 0, lastContact: "join" };
    this.roster.add(member);
    return member;
  }

  #enter(state: ClassicState): void {
    this.state = state;
    this.context.emit({ type: "group-state", group: this.groupId, state, protocol: "classic" });
  }

  #allJoined(): boolean {
    return this.roster.awaitingJoin.size === this.roster.members.size && this.pending.size === 0;
  }

  #prepare(cause: Cause, by: Pick<MemberRecord, "member" | "memberId"> | null): void {
    const { emit, settings } = this.context;
    const previous = this.state;
    emit({
      type: "rebalance-triggered",
      group: this.groupId,
      cause,
      member: by?.member ?? null,
      memberId: by?.memberId ?? null,
    });
    this.#enter("PreparingRebalance");
    this.#unsynced.clear();
    this.#syncTimeout.cancel();
    if (previous === "CompletingRebalance") {
      for (const member of this.roster.members.values())
        member.record = { ...member.record, assignment: NO_ASSIGNMENT };
      this.#releaseSyncs(Code.REBALANCE_IN_PROGRESS);
    }
    const timeoutMs = this.roster.rebalanceTimeoutMs();
    const delayMs = settings["group.initial.rebalance.delay.ms"];
    if (previous === "Empty") this.#initialDelay = { remainingMs: Math.max(timeoutMs - delayMs, 0), extend: false };
    this.#barrier.setAfter(previous === "Empty" ? delayMs : timeoutMs);
  }

  #barrierTimedOut(): void {
    const delay = this.#initialDelay;
    if (!delay?.extend || delay.remainingMs === 0) {
      this.#closeBarrier();
      return;
    }
    const windowMs = Math.min(this.context.settings["group.initial.rebalance.delay.ms"], delay.remainingMs);
    this.#initialDelay = { remainingMs: delay.remainingMs - windowMs, extend: false };
    this.#barrier.setAfter(windowMs);
  }

  #closeBarrier(): void {
    const { roster } = this;
    this.#barrier.cancel();
    const missing = [...roster.members.values()].filter((member) => !roster.awaitingJoin.has(member));
    for (const member of missing) if (member.record.instanceId === null) this.remove(member, "rebalance-timeout");
    const joined = [...roster.awaitingJoin];
    if (joined.length === 0 && roster.members.size > 0) {
      // Only absent static members are left, and none of them can lead.
      this.#barrier.setAfter(roster.rebalanceTimeoutMs());
      return;
    }
    if (!joined.some(([{ record }]) => record.memberId === this.leaderId)) {
      this.leaderId = joined[0]?.[0].record.memberId ?? null;
    }

    this.generation++;
    this.protocolName = roster.vote();
    this.#initialDelay = null;
    const absentStatic = missing.filter(({ record }) => record.instanceId !== null).map(({ record }) => record.member);
    this.context.emit({
      type: "generation-reached",
      group: this.groupId,
      generation: this.generation,
      members: roster.members.size,
      leader: roster.members.get(this.leaderId ?? "")?.record.member ?? null,
      assignor: this.protocolName,
      waitedFor: joined.at(-1)?.[0].record.member ?? null,
      absent: [...this.#absent.splice(0), ...absentStatic],
    });
    if (roster.members.size === 0) {
      this.save();
      this.#enter("Empty");
      return;
    }

    this.#enter("CompletingRebalance");
    for (const member of roster.members.values()) {
      member.isNew = false;
      this.renew(member, "join");
      this.#unsynced.add(member);
    }
    this.#syncTimeout.setAfter(roster.rebalanceTimeoutMs());
    roster.awaitingJoin.clear();
    for (const [{ record }, respond] of joined) respond(this.joinReply(record.memberId));
  }

  #releaseSyncs(errorCode: ErrorCode): void {
    const parked = [...this.roster.awaitingSync];
    this.roster.awaitingSync.clear();
    for (const [member, respond] of parked) {
      this.renew(member, "sync");
      respond(errorCode === Code.NONE ? { errorCode, assignment: member.record.assignment } : refuseSync(errorCode));
    }
  }

  #sessionExpired(member: ClassicMember): void {
    const parked = this.roster.awaitingJoin.has(member) || this.roster.awaitingSync.has(member);
    if (parked && !member.isNew) return;
    this.remove(member, "session-timeout");
    this.rebalance("session-timeout", member.record);
  }

  #evictUnsynced(): void {
    const late = [...this.#unsynced];
    for (const member of late) if (this.roster.members.has(member.record.memberId)) this.remove(member, "sync-timeout");
    this.rebalance("rebalance-timeout", late[0]?.record ?? null);
  }
}
