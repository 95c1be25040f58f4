import type { Contact, GroupMemberInfo, RemovalReason } from "../../model/events.ts";
import type { Cause } from "../../model/metrics.ts";
import { Deadline } from "../../ports/deadline.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { MemberAssignment, ReplyBody } from "../../protocol/messages.ts";
import type { GroupContext, Trigger } from "../group.ts";
import { type ClassicMember, ClassicMemberRegistry, type MemberRecord, metadataFor } from "./member-registry.ts";
import { assignedTo } from "./rejoin-cause.ts";
import { NO_ASSIGNMENT, refuseJoin, refuseSync } from "./replies.ts";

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

/**
 * A classic group's states and timers, which take it from one generation to the next. The barrier is the wait, in
 * PreparingRebalance, for every member's JoinGroup.
 */
export class Generations {
  readonly registry = new ClassicMemberRegistry();
  /** Member ids that were sent with MEMBER_ID_REQUIRED and have not joined yet. The barrier waits for them too. */
  readonly pending = new Map<string, Deadline>();
  state: ClassicState = "Empty";
  generation = 0;
  protocolType: string | null = null;
  protocolName: string | null = null;
  leaderId: string | null = null;

  readonly #barrier: Deadline;
  readonly #syncTimeout: Deadline;
  readonly #unsynced = new Set<ClassicMember>();
  /** Set during the first rebalance of an Empty group, whose barrier waits for the delay even if all have joined. */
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
    for (const record of members) this.renew(this.#register(record), "reload");
    this.context.emit({ type: "group-loaded", group: this.groupId, generation, members: members.map(memberInfo) });
    this.grant(members);
    this.#enter(members.length > 0 ? "Stable" : "Empty");
  }

  /** Replaces a consumer group, and deletes its records in the same write. */
  takeOver({ members, generation }: Pick<ClassicRecord, "members" | "generation">, trigger: Trigger | null): void {
    for (const record of members) this.renew(this.#register(record), "migration");
    this.generation = generation;
    this.protocolType = members.length > 0 ? "consumer" : null;
    this.protocolName = this.registry.vote();
    this.leaderId = members[0]?.memberId ?? null;
    this.save([...(this.context.store.groups.get(this.groupId)?.entries.keys() ?? [])]);
    if (members.length > 0) this.grant(members);
    this.state = members.length > 0 ? "Stable" : "Empty";
    if (trigger) this.rebalance(trigger.cause, trigger.by);
    else this.#enter(this.state);
  }

  /** Before an upgrade, answers every parked JoinGroup and SyncGroup with REBALANCE_IN_PROGRESS. */
  refuseParkedRequests(): void {
    const joins = [...this.registry.awaitingJoin];
    this.registry.awaitingJoin.clear();
    for (const [{ record }, respond] of joins) respond(refuseJoin(Code.REBALANCE_IN_PROGRESS, record.memberId));
    for (const [member] of joins) if (!member.isNew) this.renew(member, "join");
    this.#releaseSyncs(Code.REBALANCE_IN_PROGRESS);
  }

  save(obsoleteKeys: string[] = []): void {
    const { groupId, generation, protocolType, protocolName, leaderId } = this;
    const record: ClassicRecord = {
      generation,
      protocolType,
      protocolName,
      leaderId,
      members: this.registry.records(),
    };
    const deletions = obsoleteKeys.map((key): [string, null] => [key, null]);
    this.context.store.write({ groupId, entries: [...deletions, [CLASSIC_KEY, record]] });
  }

  /** Stops every timer, when another kind of group takes this one's place. */
  dispose(): void {
    for (const { session } of this.registry.members.values()) session.cancel();
    for (const timer of [this.#barrier, this.#syncTimeout, ...this.pending.values()]) timer.cancel();
  }

  add(record: MemberRecord): ClassicMember {
    this.leaderId ??= record.memberId;
    this.context.emit({ type: "member-added", group: this.groupId, ...memberInfo(record) });
    return this.#register(record);
  }

  extendInitialDelay(): void {
    if (this.#initialDelay) this.#initialDelay.extend = true;
  }

  remove(member: ClassicMember, reason: RemovalReason, refusal: ErrorCode = Code.UNKNOWN_MEMBER_ID): void {
    const { registry } = this;
    const { record, lastContactMs, lastContact } = member;
    const [join, sync] = [registry.awaitingJoin.get(member), registry.awaitingSync.get(member)];
    const wentMissing = this.state === "PreparingRebalance" && !join && reason.endsWith("timeout");
    if (wentMissing) this.#absent.push(record.member);
    registry.delete(member);
    // Kafka goes on waiting for a replaced id's SyncGroup, and rebalances when it does not come.
    if (reason !== "replaced") this.markSynced(member);
    if (this.leaderId === record.memberId) this.leaderId = registry.members.keys().next().value ?? null;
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

  addPendingId(memberId: string, timeoutMs: number): void {
    const expiry = new Deadline(this.context.clock, () => {
      this.removePendingId(memberId);
      if (this.state === "PreparingRebalance" && this.#allJoined()) this.#closeBarrier();
    });
    expiry.setAfter(timeoutMs);
    this.pending.set(memberId, expiry);
  }

  removePendingId(memberId: string): boolean {
    this.pending.get(memberId)?.cancel();
    return this.pending.delete(memberId);
  }

  /** Starts a rebalance unless one is being prepared, and closes the barrier if every member has joined. */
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
      members: (memberId === this.leaderId ? this.registry.records() : []).map((record) => ({
        memberId: record.memberId,
        groupInstanceId: record.instanceId,
        metadata: metadataFor(record, protocolName),
      })),
    };
  }

  markSynced(member: ClassicMember): void {
    if (this.#unsynced.delete(member) && this.#unsynced.size === 0) this.#syncTimeout.cancel();
  }

  /** Stores the leader's assignment, and answers the parked SyncGroup requests. */
  stabilize(assignments: MemberAssignment[]): void {
    const byMemberId = new Map(assignments.map(({ memberId, assignment }) => [memberId, assignment]));
    for (const [memberId, member] of this.registry.members) {
      member.record = { ...member.record, assignment: byMemberId.get(memberId) ?? NO_ASSIGNMENT };
    }
    this.save();
    this.grant(this.registry.records());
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

  #register(record: MemberRecord): ClassicMember {
    const session = new Deadline(this.context.clock, () => this.#sessionExpired(member));
    const member: ClassicMember = { record, isNew: false, session, lastContactMs: 0, lastContact: "join" };
    this.registry.add(member);
    return member;
  }

  #enter(state: ClassicState): void {
    this.state = state;
    this.context.emit({ type: "group-state", group: this.groupId, state, protocol: "classic" });
  }

  #allJoined(): boolean {
    return this.registry.awaitingJoin.size === this.registry.members.size && this.pending.size === 0;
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
      for (const member of this.registry.members.values())
        member.record = { ...member.record, assignment: NO_ASSIGNMENT };
      this.#releaseSyncs(Code.REBALANCE_IN_PROGRESS);
    }
    const timeoutMs = this.registry.rebalanceTimeoutMs();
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
    const { registry } = this;
    this.#barrier.cancel();
    const missing = [...registry.members.values()].filter((member) => !registry.awaitingJoin.has(member));
    for (const member of missing) if (member.record.instanceId === null) this.remove(member, "rebalance-timeout");
    const joined = [...registry.awaitingJoin];
    if (joined.length === 0 && registry.members.size > 0) {
      // Only absent static members are left, and none of them can lead.
      this.#barrier.setAfter(registry.rebalanceTimeoutMs());
      return;
    }
    if (!joined.some(([{ record }]) => record.memberId === this.leaderId)) {
      this.leaderId = joined[0]?.[0].record.memberId ?? null;
    }

    this.generation++;
    this.protocolName = registry.vote();
    this.#initialDelay = null;
    const absentStatic = missing.filter(({ record }) => record.instanceId !== null).map(({ record }) => record.member);
    this.context.emit({
      type: "generation-reached",
      group: this.groupId,
      generation: this.generation,
      members: registry.members.size,
      leader: registry.members.get(this.leaderId ?? "")?.record.member ?? null,
      assignor: this.protocolName,
      waitedFor: joined.at(-1)?.[0].record.member ?? null,
      absent: [...this.#absent.splice(0), ...absentStatic],
    });
    if (registry.members.size === 0) {
      this.save();
      this.#enter("Empty");
      return;
    }

    this.#enter("CompletingRebalance");
    for (const member of registry.members.values()) {
      member.isNew = false;
      this.renew(member, "join");
      this.#unsynced.add(member);
    }
    this.#syncTimeout.setAfter(registry.rebalanceTimeoutMs());
    registry.awaitingJoin.clear();
    for (const [{ record }, respond] of joined) respond(this.joinReply(record.memberId));
  }

  #releaseSyncs(errorCode: ErrorCode): void {
    const parked = [...this.registry.awaitingSync];
    this.registry.awaitingSync.clear();
    for (const [member, respond] of parked) {
      this.renew(member, "sync");
      respond(errorCode === Code.NONE ? { errorCode, assignment: member.record.assignment } : refuseSync(errorCode));
    }
  }

  #sessionExpired(member: ClassicMember): void {
    const parked = this.registry.awaitingJoin.has(member) || this.registry.awaitingSync.has(member);
    if (parked && !member.isNew) return;
    this.remove(member, "session-timeout");
    this.rebalance("session-timeout", member.record);
  }

  #evictUnsynced(): void {
    const late = [...this.#unsynced];
    for (const member of late)
      if (this.registry.members.has(member.record.memberId)) this.remove(member, "sync-timeout");
    this.rebalance("rebalance-timeout", late[0]?.record ?? null);
  }
}
