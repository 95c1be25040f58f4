import type { Contact, GroupMemberInfo } from "../../model/events.ts";
import type { Deadline } from "../../ports/deadline.ts";
import { staticFirst } from "../../protocol/assignors/group.ts";
import { inJavaHashOrder } from "../../protocol/assignors/java-hash-order.ts";
import { TargetAssignment } from "../../protocol/assignors/server.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { ServerAssignorName } from "../../protocol/settings.ts";
import { Members } from "../members.ts";
import { Tally } from "../tally.ts";
import type { Topics } from "../topics.ts";
import type { MemberRecord } from "./member-record.ts";
import { Subscriptions } from "./subscriptions.ts";

export interface ConsumerMember {
  record: MemberRecord;
  /** What the event log last said of it; null when it has just joined. */
  announced: GroupMemberInfo | null;
  lastContactMs: number;
  lastContact: Contact;
  /** `join` and `sync` are for classic members. */
  timers: Record<"session" | "revocation" | "join" | "sync", Deadline>;
}

/** Kafka's homogeneous subscription: all have the same names, or all the same regular expression and no names. */
function areAlike([first, ...others]: MemberRecord[]): boolean {
  if (!first || (first.regex !== "" && first.topics.length > 0)) return false;
  return others.every(({ topics, regex }) => regex === first.regex && topics.join() === first.topics.join());
}

/** Who is in a consumer group, with every count that would otherwise take a walk over the members. */
export class Roster extends Members<ConsumerMember> {
  readonly targets = new TargetAssignment();
  readonly subscriptions: Subscriptions;
  readonly assignors = new Tally();
  readonly classicProtocols = new Tally();
  classicCount = 0;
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
    this.retarget(record);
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
    // In this order, so that an expression which stays is never without a subscriber.
    this.#count(after, 1);
    this.#count(before, -1);
    if (after.assigned !== before.assigned || after.revoking !== before.revoking) {
      this.#release(before);
      this.#hold(member);
    }
    if (after.topics !== before.topics || after.regex !== before.regex || after.instanceId !== before.instanceId) {
      this.retarget(after);
    }
  }

  /** Tells the assignor what a member subscribes to. */
  retarget(record: MemberRecord): void {
    this.targets.setMember(record.memberId, record.instanceId, this.subscriptions.topicsOf(record));
  }

  /**
   * Returns the targets that changed. Kafka keeps whether all subscriptions are alike, and if they were before an
   * `overlooked` member came, assigns as if everybody had the subscription of the member that its assignor visits first.
   */
  assign(
    assignor: ServerAssignorName,
    counts: Map<string, number>,
    overlooked: string | null,
  ): Map<string, TopicPartitions> {
    const records = overlooked === null ? [] : this.records();
    if (!areAlike(records.filter(({ memberId }) => memberId !== overlooked)))
      return this.targets.assign(assignor, counts);
    const members = records.map((record) => ({ ...record, groupInstanceId: record.instanceId }));
    const [first] =
      assignor === "range" ? members.sort(staticFirst) : inJavaHashOrder(members, ({ memberId }) => memberId);
    const topics = first ? this.subscriptions.topicsOf(first) : [];
    for (const { memberId, instanceId } of records) this.targets.setMember(memberId, instanceId, topics);
    const changed = this.targets.assign(assignor, counts);
    for (const record of records) this.retarget(record);
    return changed;
  }

  /**
   * At one vote each, Kafka's recount for a request puts its sender's choice first. So every heartbeat of the member
   * that lost the tie changes the assignor, and raises the group epoch.
   */
  preferredAssignor(sender?: MemberRecord): string | null {
    const most = this.assignors.mostNamed();
    return most !== null && this.assignors.of(most) === 1 ? (sender?.serverAssignor ?? most) : most;
  }

  heldByOther(member: ConsumerMember, topic: string, partition: number): boolean {
    return (this.#holders.get(topic, partition) ?? member) !== member;
  }

  #count(record: MemberRecord, by: 1 | -1): void {
    const { serverAssignor, classic } = record;
    this.subscriptions.count(record, by);
    if (serverAssignor !== null) this.assignors.add(serverAssignor, by);
    if (!classic) return;
    this.classicCount += by;
    for (const name of new Set(classic.protocols.map((protocol) => protocol.name))) this.classicProtocols.add(name, by);
  }

  #hold(member: ConsumerMember): void {
    const { assigned, revoking } = member.record;
    for (const { topic, partition } of [...assigned, ...revoking]) this.#holders.set(topic, partition, member);
  }

  #release({ assigned, revoking }: MemberRecord): void {
    for (const { topic, partition } of [...assigned, ...revoking]) this.#holders.delete(topic, partition);
  }
}
