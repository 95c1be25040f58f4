import { isDeepStrictEqual } from "node:util";
import type { Contact, Grant, GroupMemberInfo, GroupState, MemberRef, RemovalReason } from "../../model/events.ts";
import type { Cause } from "../../model/metrics.ts";
import { Deadline } from "../../ports/deadline.ts";
import { groupByTopic, sortPartitions, type TopicPartitions } from "../../protocol/partitions.ts";
import type { ServerAssignorName } from "../../protocol/settings.ts";
import type { GroupContext, Trigger } from "../group.ts";
import { isReconciled, type MemberRecord } from "./member-record.ts";
import { type ConsumerMember, ConsumerMemberRegistry } from "./member-registry.ts";
import { type ReconcileInput, reconcile } from "./reconcile.ts";
import { GROUP_KEY, type GroupImage, type GroupRecord, memberKey, targetKey } from "./stored-group.ts";

/** Hands the group over to the classic protocol, which rebalances if there is a trigger. */
type Downgrade = (trigger: Trigger | null) => void;

const REMOVAL_CAUSES = {
  left: "member-left",
  "session-timeout": "session-timeout",
  "rebalance-timeout": "rebalance-timeout",
  "sync-timeout": "rebalance-timeout",
} satisfies Partial<Record<RemovalReason, Cause>>;

function grantOf({ member, memberId, epoch, assigned, revoking }: MemberRecord): Grant {
  const grant = { member, memberId, epoch, partitions: sortPartitions(groupByTopic(assigned)) };
  return revoking.length > 0 ? { ...grant, revoking: sortPartitions(groupByTopic(revoking)) } : grant;
}

/**
 * A consumer group's epochs and timers, which take it from one target assignment to the next. Every request ends by
 * calling `commit`.
 */
export class Epochs {
  readonly registry: ConsumerMemberRegistry;
  groupEpoch: number;
  assignmentEpoch: number;
  #assignedAtMs: number | null;
  #partitionCounts: Map<string, number>;
  #topicsVersion = -1;
  /** A new member whose join did not raise the group epoch, so that Kafka has not compared the subscriptions again. */
  #overlooked: string | null = null;
  #reportedState: GroupState | null = null;
  readonly #unwritten = new Map<string, unknown>();
  readonly #regexResolution: Deadline;

  constructor(
    readonly groupId: string,
    private readonly context: GroupContext,
    readonly downgrade: Downgrade,
    { group, members }: GroupImage,
  ) {
    this.registry = new ConsumerMemberRegistry(context.topics);
    const { subscriptions } = this.registry;
    this.groupEpoch = group.groupEpoch;
    this.assignmentEpoch = group.assignmentEpoch;
    this.#assignedAtMs = group.assignedAtMs;
    this.#regexResolution = new Deadline(context.clock, () => this.#resolveRegexes());
    if (group.regexes) subscriptions.stored = group.regexes;
    for (const { record, target } of members) this.add(record, target);
    this.#partitionCounts = new Map(group.partitionCounts ?? subscriptions.partitionCounts());
    this.#saveGroup();
  }

  get state(): GroupState {
    const { members } = this.registry;
    if (members.size === 0) return "Empty";
    if (this.groupEpoch > this.assignmentEpoch) return "Assigning";
    for (const { record } of members.values()) if (!isReconciled(record, this.assignmentEpoch)) return "Reconciling";
    return "Stable";
  }

  assignor(sender?: MemberRecord): ServerAssignorName {
    const named = this.registry.preferredAssignor(sender) as ServerAssignorName | null;
    return named ?? this.context.settings["group.consumer.assignors"][0] ?? "uniform";
  }

  canDowngrade(): boolean {
    const records = this.registry.records();
    const { "group.consumer.migration.policy": policy, "group.max.size": maxSize } = this.context.settings;
    const allowed = policy === "bidirectional" || policy === "downgrade";
    return allowed && records.length > 0 && records.length <= maxSize && records.every(({ classic }) => classic);
  }

  /** Continues after a restart. Kafka then gives every member the group's session timeout, even classic members. */
  resume(): void {
    const { emit, settings } = this.context;
    const sessionTimeoutMs = settings["group.consumer.session.timeout.ms"];
    const members = [...this.registry.members.values()];
    const infos = members.map((member) => {
      member.reported = this.#infoOf(member.record, sessionTimeoutMs);
      this.renew(member, "reload", sessionTimeoutMs);
      this.#watchRevocation(member);
      return member.reported;
    });
    emit({ type: "group-loaded", group: this.groupId, generation: this.assignmentEpoch, members: infos });
    this.#unwritten.clear();
    this.grant(this.registry.records());
    this.commit();
  }

  /** Replaces a classic group, if there was one. The request that caused this calls `commit`. */
  takeOver(): void {
    for (const key of this.context.store.groups.get(this.groupId)?.entries.keys() ?? []) {
      if (!this.#unwritten.has(key)) this.#unwritten.set(key, null);
    }
    for (const member of this.registry.members.values()) {
      member.reported = this.#infoOf(member.record);
      this.renew(member, "migration");
    }
    if (this.registry.members.size > 0) this.grant(this.registry.records());
    else this.#reportState();
  }

  /** Stops every timer, when another kind of group takes this one's place. */
  dispose(): void {
    this.#regexResolution.cancel();
    for (const { timers } of this.registry.members.values()) for (const timer of Object.values(timers)) timer.cancel();
  }

  /** Stores all changes in one atomic write, and reports the group's state if it has changed. */
  commit(): void {
    if (this.#unwritten.size > 0) this.context.store.write({ groupId: this.groupId, entries: [...this.#unwritten] });
    else if (this.#reportedState !== null) return;
    this.#unwritten.clear();
    this.#reportState();
  }

  add(record: MemberRecord, target: TopicPartitions = []): ConsumerMember {
    const timer = (reason: keyof typeof REMOVAL_CAUSES): Deadline =>
      new Deadline(this.context.clock, () => this.evict([member], reason));
    const timers = {
      session: timer("session-timeout"),
      revocation: timer("rebalance-timeout"),
      join: timer("rebalance-timeout"),
      sync: timer("sync-timeout"),
    };
    const member: ConsumerMember = { record, reported: null, lastContactMs: 0, lastContact: "join", timers };
    this.registry.add(member);
    this.registry.targets.seed(record.memberId, target);
    this.#unwritten.set(memberKey(record.memberId), record).set(targetKey(record.memberId), target);
    return member;
  }

  /** A static member has restarted. The new process inherits its assignment and its target. */
  replace(holder: ConsumerMember, successor: MemberRef): ConsumerMember {
    const { registry } = this;
    const { record } = holder;
    const target = registry.targets.targetOf(record.memberId);
    // Count the subscription once more meanwhile, or its resolved regular expression would be forgotten.
    registry.subscriptions.count(record, 1);
    this.#remove(holder, successor.memberId === record.memberId ? null : "replaced");
    const memberWithSameId = registry.members.get(successor.memberId);
    if (memberWithSameId) this.#remove(memberWithSameId, "replaced");
    const member = this.add({ ...record, ...successor, epoch: 0, previousEpoch: 0 }, target);
    registry.subscriptions.count(record, -1);
    return member;
  }

  update(member: ConsumerMember, after: MemberRecord): void {
    const before = member.record;
    this.registry.update(member, after);
    this.#unwritten.set(memberKey(after.memberId), after);
    if (after.epoch !== before.epoch) member.timers.revocation.cancel();
    if (after.epoch !== before.epoch || after.assigned !== before.assigned || after.revoking !== before.revoking) {
      this.grant([after]);
    }
  }

  /**
   * Updates a member from its request, and raises the group epoch if needed. Returns whether the subscription changed.
   */
  subscribe(member: ConsumerMember, fields: Partial<MemberRecord>, contact: Contact, isNew: boolean): boolean {
    const before = member.record;
    const { subscriptions } = this.registry;
    const changes = Object.entries(fields).filter(
      ([key, value]) => !isDeepStrictEqual(value, before[key as keyof MemberRecord]),
    );
    let [changed, raises] = [false, false];
    if (changes.length > 0 || this.registry.assignors.size > 1) {
      const assignor = this.assignor();
      const after: MemberRecord = { ...before, ...Object.fromEntries(changes) };
      if (changes.length > 0) this.update(member, after);
      const newAssignor = !after.classic && assignor !== this.assignor(after);
      const [newNames, newRegex] = [after.topics !== before.topics, after.regex !== before.regex];
      changed = newNames || newRegex;
      raises = newNames || (newRegex && subscriptions.isResolved(after.regex)) || newAssignor;
    }
    this.renew(member, contact);
    this.#overlooked = isNew && !raises ? before.memberId : null;
    if (raises) this.#raiseGroupEpoch(isNew ? "member-joined" : "subscription-changed", member.record);
    return changed;
  }

  /** Kafka checks for changed topics, and resolves regular expressions, only while it handles a request. */
  refreshMetadata(): void {
    const { clock, settings, topics } = this.context;
    const refreshIntervalMs = settings["group.consumer.regex.refresh.interval.ms"];
    if (this.registry.subscriptions.needsResolving(clock.nowMs(), refreshIntervalMs)) this.#regexResolution.setAfter(0);
    if (this.#topicsVersion === topics.version) return;
    this.#topicsVersion = topics.version;
    this.#overlooked = null;
    if (!this.#topicsChanged()) return;
    const shrank = [...this.#partitionCounts].some(([name, count]) => !topics.named(name)?.has(count - 1));
    this.#raiseGroupEpoch(shrank ? "topic-deleted" : "partitions-added", null);
  }

  computeTargetIfDue(sender: MemberRecord): void {
    if (this.assignmentEpoch >= this.groupEpoch) return;
    const { clock, emit, settings } = this.context;
    const nowMs = clock.nowMs();
    if (nowMs < (this.#assignedAtMs ?? -Infinity) + settings["group.consumer.assignment.interval.ms"]) return;
    const { registry } = this;
    const assignor = this.assignor(sender);
    for (const [memberId, target] of registry.assign(assignor, this.#partitionCounts, this.#overlooked)) {
      this.#unwritten.set(targetKey(memberId), target);
    }
    this.assignmentEpoch = this.groupEpoch;
    this.#assignedAtMs = nowMs;
    this.#saveGroup();
    emit({
      type: "generation-reached",
      group: this.groupId,
      generation: this.assignmentEpoch,
      members: registry.members.size,
      leader: null,
      assignor,
      waitedFor: null,
      absent: [],
    });
    this.#reportState();
  }

  reconcile(
    member: ConsumerMember,
    owned: TopicPartitions | null,
    subscriptionChanged: boolean,
    overrides: Partial<ReconcileInput> = {},
  ): void {
    const { registry, assignmentEpoch } = this;
    const before = member.record;
    if (!subscriptionChanged && isReconciled(before, assignmentEpoch)) return;
    const subscribed = new Set(registry.subscriptions.topicsOf(before));
    const after = reconcile(before, {
      assignmentEpoch,
      target: registry.targets.targetOf(before.memberId),
      owned,
      subscriptionChanged,
      subscribes: (topic) => subscribed.has(topic),
      heldByOther: (topic, partition) => registry.heldByOther(member, topic, partition),
      ...overrides,
    });
    if (Object.entries(after).every(([key, value]) => value === before[key as keyof MemberRecord])) return;
    this.update(member, { ...before, ...after });
    if (!before.classic) this.#watchRevocation(member);
  }

  renew(member: ConsumerMember, contact: Contact, timeoutMs = this.#sessionTimeoutMs(member.record)): void {
    const { reported, record } = member;
    member.lastContactMs = this.context.clock.nowMs();
    member.lastContact = contact;
    member.timers.session.set(member.lastContactMs + timeoutMs);
    if (reported?.sessionTimeoutMs === timeoutMs && reported.rebalanceTimeoutMs === record.rebalanceTimeoutMs) return;
    member.reported = this.#infoOf(record, timeoutMs);
    this.context.emit({ type: "member-added", group: this.groupId, ...member.reported });
  }

  /** Removes members. The new target assignment is computed only at the next heartbeat of a remaining member. */
  evict(members: ConsumerMember[], reason: keyof typeof REMOVAL_CAUSES): void {
    const by = members[0]?.record;
    if (!by) return;
    const cause = REMOVAL_CAUSES[reason];
    for (const member of members) this.#remove(member, reason);
    if (this.canDowngrade()) {
      this.downgrade({ cause, by });
      return;
    }
    this.#raiseGroupEpoch(cause, by);
    if (this.registry.members.size === 0) {
      this.assignmentEpoch = this.groupEpoch;
      this.#assignedAtMs = null;
      this.#saveGroup();
    }
    this.commit();
  }

  grant(records: MemberRecord[]): void {
    this.context.emit({ type: "granted", group: this.groupId, grants: records.map(grantOf) });
  }

  #remove(member: ConsumerMember, reason: RemovalReason | null): void {
    const { record, lastContactMs, lastContact, timers } = member;
    const { member: name, memberId } = record;
    for (const timer of Object.values(timers)) timer.cancel();
    this.registry.delete(member);
    this.#unwritten.set(memberKey(memberId), null).set(targetKey(memberId), null);
    if (reason === null) return;
    const group = this.groupId;
    this.context.emit({ type: "member-removed", group, member: name, memberId, reason, lastContactMs, lastContact });
  }

  #raiseGroupEpoch(cause: Cause, by: MemberRef | null): void {
    // Until the next target is computed, further changes belong to the same rebalance.
    if (this.groupEpoch === this.assignmentEpoch) {
      const { member = null, memberId = null } = by ?? {};
      this.context.emit({ type: "rebalance-triggered", group: this.groupId, cause, member, memberId });
    }
    this.groupEpoch++;
    this.#partitionCounts = this.registry.subscriptions.partitionCounts();
    this.#saveGroup();
    this.#reportState();
  }

  #topicsChanged(): boolean {
    return !isDeepStrictEqual(this.#partitionCounts, this.registry.subscriptions.partitionCounts());
  }

  /** Kafka does this on another thread, so the reply to the heartbeat that subscribed does not have the topics yet. */
  #resolveRegexes(): void {
    const changed = this.registry.subscriptions.resolve(this.context.clock.nowMs());
    const affected = this.registry.records().filter(({ regex }) => changed.has(regex));
    for (const record of affected) this.registry.updateSubscription(record);
    if (affected[0]) this.#raiseGroupEpoch("subscription-changed", affected[0]);
    this.#saveGroup();
    this.commit();
  }

  #watchRevocation({ record, timers }: ConsumerMember): void {
    if (record.state === "unrevoked-partitions") timers.revocation.setAfter(record.rebalanceTimeoutMs);
    else timers.revocation.cancel();
  }

  #sessionTimeoutMs({ classic }: MemberRecord): number {
    return classic?.sessionTimeoutMs ?? this.context.settings["group.consumer.session.timeout.ms"];
  }

  #infoOf(record: MemberRecord, sessionTimeoutMs = this.#sessionTimeoutMs(record)): GroupMemberInfo {
    const { member, memberId, instanceId, classic, rebalanceTimeoutMs } = record;
    const protocol = classic ? "classic" : "consumer";
    return { member, memberId, instanceId, protocol, sessionTimeoutMs, rebalanceTimeoutMs };
  }

  #reportState(): void {
    const { state } = this;
    if (state === this.#reportedState) return;
    this.#reportedState = state;
    this.context.emit({ type: "group-state", group: this.groupId, state, protocol: "consumer" });
  }

  #saveGroup(): void {
    this.#unwritten.set(GROUP_KEY, {
      groupEpoch: this.groupEpoch,
      assignmentEpoch: this.assignmentEpoch,
      assignedAtMs: this.#assignedAtMs,
      partitionCounts: [...this.#partitionCounts],
      regexes: this.registry.subscriptions.stored,
    } satisfies GroupRecord);
  }
}
