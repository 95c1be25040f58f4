import type { Contact, GroupMemberInfo } from "../../model/events.ts";
import type { Deadline } from "../../ports/deadline.ts";
import { staticFirst } from "../../protocol/assignors/group.ts";
import { inJavaHashOrder } from "../../protocol/assignors/java-hash-order.ts";
import { TargetAssignment } from "../../protocol/assignors/server.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { ServerAssignorName } from "../../protocol/settings.ts";
import { MemberRegistry } from "../member-registry.ts";
import { NameCounts } from "../name-counts.ts";
import type { Topics } from "../topics.ts";
import type { MemberRecord } from "./member-record.ts";
import { Subscriptions } from "./subscriptions.ts";

export interface ConsumerMember {
  record: MemberRecord;
  /** The member's details as last reported to the event log. Null when it has just joined. */
  reported: GroupMemberInfo | null;
  lastContactMs: number;
  lastContact: Contact;
  /** `join` and `sync` are for classic members. */
  timers: Record<"session" | "revocation" | "join" | "sync", Deadline>;
}

/** Kafka's homogeneous subscription: all have the same names, or all the same regular expression and no names. */
function areHomogeneous([first, ...others]: MemberRecord[]): boolean {
  if (!first || (first.regex !== "" && first.topics.length > 0)) return false;
  return others.every(({ topics, regex }) => regex === first.regex && topics.join() === first.topics.join());
}

/** A consumer group's members, with their targets, their subscriptions and the holder of each partition. */
export class ConsumerMemberRegistry extends MemberRegistry<ConsumerMember> {
  readonly targets = new TargetAssignment();
  readonly subscriptions: Subscriptions;
  readonly assignors = new NameCounts();
  readonly #holders = new PartitionTable<ConsumerMember>();

  constructor(topics: Topics) {
    super();
    this.subscriptions = new Subscriptions(topics);
  }

  add(member: ConsumerMember): void {
    const { record } = member;
    this.members.set(record.memberId, member);
    if (record.instanceId !== null) this.byInstanceId.set(record.instanceId, member);
    this.#count(record, 1);
    this.#hold(member);
    this.updateSubscription(record);
  }

  delete(member: ConsumerMember): void {
    const { record } = member;
    this.members.delete(record.memberId);
    if (record.instanceId !== null) this.byInstanceId.delete(record.instanceId);
    this.#count(record, -1);
    this.#release(record);
    this.targets.removeMember(record.memberId);
  }

  update(member: ConsumerMember, after: MemberRecord): void {
    const before = member.record;
    member.record = after;
    if (before.instanceId !== null) this.byInstanceId.delete(before.instanceId);
    if (after.instanceId !== null) this.byInstanceId.set(after.instanceId, member);
    // Add before subtracting, or an unchanged regular expression would reach a count of 0 and be forgotten.
    this.#count(after, 1);
    this.#count(before, -1);
    if (after.assigned !== before.assigned || after.revoking !== before.revoking) {
      this.#release(before);
      this.#hold(member);
    }
    if (after.topics !== before.topics || after.regex !== before.regex || after.instanceId !== before.instanceId) {
      this.updateSubscription(after);
    }
  }

  /** Tells the assignor what a member subscribes to. */
  updateSubscription(record: MemberRecord): void {
    this.targets.setMember(record.memberId, record.instanceId, this.subscriptions.topicsOf(record));
  }

  /**
   * Computes the target assignment, and returns the targets that changed. Kafka remembers whether all subscriptions are
   * the same, and does not update that for an `overlooked` member. If they were the same before it joined, Kafka
   * assigns as if every member had the subscription of the first one that the assignor visits.
   */
  assign(
    assignor: ServerAssignorName,
    counts: Map<string, number>,
    overlooked: string | null,
  ): Map<string, TopicPartitions> {
    const records = overlooked === null ? [] : this.records();
    if (!areHomogeneous(records.filter(({ memberId }) => memberId !== overlooked)))
      return this.targets.assign(assignor, counts);
    const members = records.map((record) => ({ ...record, groupInstanceId: record.instanceId }));
    const [first] =
      assignor === "range" ? members.sort(staticFirst) : inJavaHashOrder(members, ({ memberId }) => memberId);
    const topics = first ? this.subscriptions.topicsOf(first) : [];
    for (const { memberId, instanceId } of records) this.targets.setMember(memberId, instanceId, topics);
    const changed = this.targets.assign(assignor, counts);
    for (const record of records) this.updateSubscription(record);
    return changed;
  }

  /**
   * When assignors tie at one vote each, Kafka prefers that of the request's sender. Every heartbeat from a member that
   * lost the tie therefore changes the assignor, and raises the group epoch.
   */
  preferredAssignor(sender?: MemberRecord): string | null {
    const most = this.assignors.mostCommon();
    return most !== null && this.assignors.of(most) === 1 ? (sender?.serverAssignor ?? most) : most;
  }

  heldByOther(member: ConsumerMember, topic: string, partition: number): boolean {
    return (this.#holders.get(topic, partition) ?? member) !== member;
  }

  #count(record: MemberRecord, by: 1 | -1): void {
    this.subscriptions.count(record, by);
    if (record.serverAssignor !== null) this.assignors.add(record.serverAssignor, by);
  }

  #hold(member: ConsumerMember): void {
    const { assigned, revoking } = member.record;
    for (const { topic, partition } of [...assigned, ...revoking]) this.#holders.set(topic, partition, member);
  }

  #release({ assigned, revoking }: MemberRecord): void {
    for (const { topic, partition } of [...assigned, ...revoking]) this.#holders.delete(topic, partition);
  }
}
