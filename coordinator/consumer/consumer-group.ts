import type { GroupState } from "../../model/events.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import { MemberEpoch, type RequestBody, type RequestOf, type TopicIdPartitions } from "../../protocol/messages.ts";
import { countPartitions, groupByTopic, sortPartitions, type TopicPartitions } from "../../protocol/partitions.ts";
import type { Group } from "../group.ts";
import { ClassicMembers } from "./classic-members.ts";
import { checkRegex, type Heartbeat, type HeartbeatReply, refuse, refuseFull } from "./heartbeat-checks.ts";
import { blankRecord, type MemberRecord, topicSet } from "./member-record.ts";
import type { ConsumerMember } from "./member-registry.ts";
import { type ReconcileInput, tableOf } from "./reconcile.ts";

const FIRST_COMMIT_VERSION_WITH_MEMBER_EPOCH = 9;

type NamedPartitions = { topicId: string; topicName: string; partitions: number[] }[];

/** A group of a ConsumerGroupDescribe reply, by Kafka's field names. */
interface ConsumerGroupDescription {
  groupId: string;
  groupState: GroupState;
  groupEpoch: number;
  assignmentEpoch: number;
  assignorName: string;
  members: {
    memberId: string;
    instanceId: string | null;
    rackId: string | null;
    memberEpoch: number;
    clientId: string;
    /** The lab's name for the member. */
    clientHost: string;
    subscribedTopicNames: string[];
    subscribedTopicRegex: string;
    assignment: { topicPartitions: NamedPartitions };
    targetAssignment: { topicPartitions: NamedPartitions };
    /** 0 for a classic member, 1 for one that uses the consumer protocol. */
    memberType: 0 | 1;
  }[];
}

/** A heartbeat leaves out what has not changed. */
function fieldsOf({ body, clientId }: Heartbeat, { classic, clientId: was }: MemberRecord): Partial<MemberRecord> {
  const fields: Partial<MemberRecord> = {};
  if (classic) fields.classic = null;
  if (clientId !== was) fields.clientId = clientId;
  if (body.instanceId !== null) fields.instanceId = body.instanceId;
  if (body.rackId !== null) fields.rackId = body.rackId;
  if (body.rebalanceTimeoutMs !== -1) fields.rebalanceTimeoutMs = body.rebalanceTimeoutMs;
  if (body.subscribedTopicNames !== null) fields.topics = topicSet(body.subscribedTopicNames);
  if (body.subscribedTopicRegex !== null) fields.regex = body.subscribedTopicRegex;
  if (body.serverAssignor !== null) fields.serverAssignor = body.serverAssignor;
  return fields;
}

/** The previous epoch is accepted too, in case the reply that raised it was lost. */
function epochIsAccepted(record: MemberRecord, epoch: number, owned: TopicPartitions | null): boolean {
  if (epoch === MemberEpoch.JOIN || epoch === record.epoch) return true;
  if (epoch > record.epoch || epoch !== record.previousEpoch || owned === null) return false;
  return tableOf(record.assigned).select(owned).length === countPartitions(owned);
}

function wrongEpoch({ classic }: MemberRecord): ErrorCode {
  return classic ? Code.ILLEGAL_GENERATION : Code.STALE_MEMBER_EPOCH;
}

function refuseIdentity(errorCode: ErrorCode, { memberId, instanceId, groupId }: Heartbeat["body"]): HeartbeatReply {
  const unknown = errorCode === Code.UNKNOWN_MEMBER_ID;
  return refuse(errorCode, unknown ? `${groupId} has no member ${memberId}.` : `Another member is ${instanceId} now.`);
}

/** A KIP-848 group's requests, each with Kafka's checks in Kafka's order. */
export class ConsumerGroup extends ClassicMembers implements Group {
  consumerHeartbeat(request: Heartbeat): HeartbeatReply {
    const { epochs, context } = this;
    const { body } = request;
    if (body.memberEpoch < 0) return this.#leave(body);
    if (this.isFull(body.memberId, body.instanceId)) return refuseFull(context.settings["group.consumer.max.size"]);
    const owned = body.topicPartitions && this.#byName(body.topicPartitions);
    const known = body.memberEpoch === MemberEpoch.JOIN ? this.#findJoiner(body) : this.#fence(body, owned);
    if (known && "errorCode" in known) return known;
    const regex = body.subscribedTopicRegex;
    const invalid = regex !== null && epochs.registry.subscriptions.regexes.of(regex) === 0 && checkRegex(regex);
    if (invalid) return invalid;

    const memberWithSameId = epochs.registry.members.get(body.memberId);
    const member = known && body.memberEpoch !== MemberEpoch.JOIN ? known : this.#admit(request, known);
    const { assigned, instanceId } = member.record;
    const { assignmentEpoch } = epochs;
    const changed = epochs.subscribe(member, fieldsOf(request, member.record), "heartbeat", !known);
    epochs.refreshMetadata();
    epochs.computeTargetIfDue(member.record);
    // Kafka looks up a stored target by instance id, so it finds none if the member has just changed that id.
    const missesTarget = member.record.instanceId !== instanceId && epochs.assignmentEpoch === assignmentEpoch;
    const overrides =
      memberWithSameId && memberWithSameId !== known
        ? this.#whileStillHeld(memberWithSameId.record, member)
        : undefined;
    epochs.reconcile(member, owned, changed, missesTarget ? { target: [] } : overrides);
    epochs.commit();

    const { record } = member;
    const full = body.rebalanceTimeoutMs !== -1 && (body.subscribedTopicNames ?? regex) !== null && owned !== null;
    const sendsAssignment = full || record.assigned !== assigned;
    return {
      errorCode: Code.NONE,
      errorMessage: null,
      memberId: record.memberId,
      memberEpoch: record.epoch,
      heartbeatIntervalMs: context.settings["group.consumer.heartbeat.interval.ms"],
      assignment: sendsAssignment ? { topicPartitions: this.#byId(groupByTopic(record.assigned)) } : null,
    };
  }

  admitCommit({ body, apiVersion = Infinity }: RequestOf<"OffsetCommit">): ErrorCode {
    const { members } = this.epochs.registry;
    const epoch = body.generationIdOrMemberEpoch;
    if (epoch < 0 && members.size === 0) return Code.NONE;
    const record = members.get(body.memberId)?.record;
    if (!record) return Code.UNKNOWN_MEMBER_ID;
    if (!record.classic && apiVersion < FIRST_COMMIT_VERSION_WITH_MEMBER_EPOCH) return Code.UNSUPPORTED_VERSION;
    if (epoch >= record.epoch) return epoch === record.epoch ? Code.NONE : wrongEpoch(record);
    // An older epoch is accepted for partitions that the member has held since that epoch.
    const held = tableOf([...record.assigned, ...record.revoking]);
    const heldSince = body.topics.every(({ name, partitions }) =>
      partitions.every(({ partitionIndex }) => (held.get(name, partitionIndex)?.epoch ?? Infinity) <= epoch),
    );
    return heldSince ? Code.NONE : wrongEpoch(record);
  }

  admitOffsetFetch({ memberId = null, memberEpoch = -1 }: RequestBody<"OffsetFetch">): ErrorCode {
    if (memberId === null && memberEpoch < 0) return Code.NONE;
    const record = this.epochs.registry.members.get(memberId ?? "")?.record;
    if (!record) return Code.UNKNOWN_MEMBER_ID;
    return memberEpoch === record.epoch ? Code.NONE : wrongEpoch(record);
  }

  describe(): ConsumerGroupDescription {
    const { groupId, state, groupEpoch, assignmentEpoch, registry } = this.epochs;
    const named = (set: TopicPartitions): { topicPartitions: NamedPartitions } => ({
      topicPartitions: sortPartitions(set).map(({ topic, partitions }) => ({
        topicId: this.context.topics.idOf(topic),
        topicName: topic,
        partitions,
      })),
    });
    const members = registry.records().map((record) => ({
      memberId: record.memberId,
      instanceId: record.instanceId,
      rackId: record.rackId,
      memberEpoch: record.epoch,
      clientId: record.clientId,
      clientHost: record.member,
      subscribedTopicNames: record.topics,
      subscribedTopicRegex: record.regex,
      assignment: named(groupByTopic([...record.assigned, ...record.revoking])),
      targetAssignment: named(registry.targets.targetOf(record.memberId)),
      memberType: record.classic ? (0 as const) : (1 as const),
    }));
    return { groupId, groupState: state, groupEpoch, assignmentEpoch, assignorName: this.epochs.assignor(), members };
  }

  /**
   * Finds the member that a joining one replaces, if any. If its instance id is still in use, the joining member is
   * refused. A classic group would fence the older member instead.
   */
  #findJoiner({ memberId, instanceId }: Heartbeat["body"]): ConsumerMember | HeartbeatReply | undefined {
    const { registry } = this.epochs;
    const holder = registry.withInstanceId(instanceId);
    if (!holder) return registry.members.get(memberId);
    const released = holder.record.classic !== null || holder.record.epoch === MemberEpoch.STATIC_LEAVE;
    if (released) return holder;
    return refuse(Code.UNRELEASED_INSTANCE_ID, `Member ${holder.record.memberId} still has instance id ${instanceId}.`);
  }

  #admit({ body, member: name }: Heartbeat, known: ConsumerMember | undefined): ConsumerMember {
    const sender = { member: name, memberId: body.memberId || this.context.newUuid(name) };
    if (!known) return this.epochs.add(blankRecord(sender));
    if (known === this.epochs.registry.withInstanceId(body.instanceId)) return this.epochs.replace(known, sender);
    known.reported = null;
    return known;
  }

  /** A member that replaces another loses its own partitions, but Kafka frees them only after this request. */
  #whileStillHeld({ assigned, revoking }: MemberRecord, member: ConsumerMember): Partial<ReconcileInput> {
    const held = tableOf([...assigned, ...revoking]);
    return {
      heldByOther: (topic, partition) =>
        held.get(topic, partition) !== undefined || this.epochs.registry.heldByOther(member, topic, partition),
    };
  }

  #fence(body: Heartbeat["body"], owned: TopicPartitions | null): ConsumerMember | HeartbeatReply {
    const member = this.epochs.registry.identify(body.memberId, body.instanceId);
    if (typeof member === "number") return refuseIdentity(member, body);
    if (epochIsAccepted(member.record, body.memberEpoch, owned)) return member;
    return refuse(Code.FENCED_MEMBER_EPOCH, `The member's epoch is ${member.record.epoch}, not ${body.memberEpoch}.`);
  }

  #leave(body: Heartbeat["body"]): HeartbeatReply {
    const { epochs } = this;
    const { memberId, memberEpoch } = body;
    const member = epochs.registry.identify(memberId, body.instanceId);
    if (typeof member === "number") return refuseIdentity(member, body);
    if (memberEpoch === MemberEpoch.LEAVE) {
      epochs.evict([member], "left");
    } else {
      // A static member stays in the group. Its session still counts from its last ordinary heartbeat.
      const assigned = member.record.assigned.map((held) => ({ ...held, epoch: 0 }));
      epochs.update(member, { ...member.record, epoch: memberEpoch, assigned, revoking: [] });
      epochs.commit();
    }
    return { ...refuse(Code.NONE, null), memberId, memberEpoch };
  }

  /** An unknown topic's id is used as its name, which matches no topic. */
  #byName(set: TopicIdPartitions): TopicPartitions {
    const { topics } = this.context;
    return set.map(({ topicId, partitions }) => ({ topic: topics.nameOf(topicId) ?? topicId, partitions }));
  }

  #byId(set: TopicPartitions): TopicIdPartitions {
    return sortPartitions(set).map(({ topic, partitions }) => ({
      topicId: this.context.topics.idOf(topic),
      partitions,
    }));
  }
}
