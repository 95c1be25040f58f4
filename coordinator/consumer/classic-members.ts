import { encodeAssignment, tryDecodeSubscription } from "../../protocol/consumer-protocol.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { ReplyBody, RequestBody, RequestOf } from "../../protocol/messages.ts";
import { groupByTopic, sortPartitions } from "../../protocol/partitions.ts";
import { needsIdHandshake, refuseJoin, refuseSync } from "../classic/replies.ts";
import type { GroupContext, Respond } from "../group.ts";
import type { Epochs } from "./epochs.ts";
import { blankRecord, topicSet } from "./member-record.ts";
import type { ConsumerMember } from "./member-registry.ts";

/** The classic protocol's requests in a consumer group. There is no barrier and no leader: a join is one step. */
export class ClassicMembers {
  constructor(
    readonly epochs: Epochs,
    protected readonly context: GroupContext,
  ) {}

  join(request: RequestOf<"JoinGroup">, respond: Respond<"JoinGroup">): void {
    respond(this.#join(request));
  }

  sync({ body }: RequestOf<"SyncGroup">, respond: Respond<"SyncGroup">): void {
    const member = this.#fence(body);
    if (typeof member === "number") {
      respond(refuseSync(member));
      return;
    }
    const { classic, epoch, state, assigned } = member.record;
    const protocolName = classic?.protocols[0]?.name;
    if ((body.protocolType ?? "consumer") !== "consumer" || (body.protocolName ?? protocolName) !== protocolName) {
      respond(refuseSync(Code.INCONSISTENT_GROUP_PROTOCOL));
    } else if (epoch < this.epochs.assignmentEpoch && state !== "unrevoked-partitions") {
      respond(refuseSync(this.#askToRejoin(member)));
    } else {
      member.timers.sync.cancel();
      this.epochs.renew(member, "sync");
      respond({ errorCode: Code.NONE, assignment: encodeAssignment(sortPartitions(groupByTopic(assigned))) });
    }
  }

  heartbeat(body: RequestBody<"Heartbeat">): ErrorCode {
    const member = this.#fence(body);
    if (typeof member === "number") return member;
    this.epochs.renew(member, "heartbeat");
    const { epoch, state } = member.record;
    const hasStep =
      epoch < this.epochs.assignmentEpoch ||
      state === "unrevoked-partitions" ||
      (state === "unreleased-partitions" && !this.#awaitsRelease(member));
    return hasStep ? this.#askToRejoin(member) : Code.NONE;
  }

  leave(body: RequestBody<"LeaveGroup">): ReplyBody<"LeaveGroup"> {
    const { registry } = this.epochs;
    const leaving = new Set<ConsumerMember>();
    const members = body.members.map(({ memberId, groupInstanceId }) => {
      const member = registry.identifyLeaver(memberId, groupInstanceId);
      if (typeof member === "number") return { memberId, groupInstanceId, errorCode: member };
      leaving.add(member);
      return { memberId, groupInstanceId, errorCode: Code.NONE };
    });
    this.epochs.evict([...leaving], "left");
    return { errorCode: Code.NONE, members };
  }

  protected isFull(memberId: string, instanceId: string | null): boolean {
    const { registry } = this.epochs;
    const known = registry.members.has(memberId) || registry.withInstanceId(instanceId) !== undefined;
    return !known && registry.members.size >= this.context.settings["group.consumer.max.size"];
  }

  #join(request: RequestOf<"JoinGroup">): ReplyBody<"JoinGroup"> {
    const { epochs } = this;
    const { registry } = epochs;
    const { groupInstanceId: instanceId, sessionTimeoutMs, rebalanceTimeoutMs, protocols } = request.body;
    const hasId = request.body.memberId !== "";
    const refusal = this.#refusalOf(request.body);
    if (refusal !== null) return refuseJoin(refusal, "");
    const memberId = hasId ? request.body.memberId : this.context.newUuid(request.member);
    if (!hasId && needsIdHandshake(request)) return refuseJoin(Code.MEMBER_ID_REQUIRED, memberId);
    // A dynamic member may join with any id, even that of an evicted member.
    const known =
      hasId && instanceId !== null ? registry.identify(memberId, instanceId) : registry.members.get(memberId);
    if (typeof known === "number") return refuseJoin(known, "");
    const [first] = protocols;
    const subscription = first && tryDecodeSubscription(first.metadata);
    if (!subscription) return refuseJoin(Code.INCONSISTENT_GROUP_PROTOCOL, "");

    const sender = { member: request.member, memberId };
    const holder = registry.withInstanceId(instanceId);
    const succeedsConsumer = holder?.record.classic === null;
    const { groupEpoch } = epochs;
    const member = known ?? (holder ? epochs.replace(holder, sender) : epochs.add(blankRecord(sender)));
    const fields = {
      ...(instanceId !== null && { instanceId }),
      clientId: request.clientId,
      rebalanceTimeoutMs,
      topics: topicSet(subscription.topics),
      regex: "",
      classic: { sessionTimeoutMs, protocols },
    };
    const changed = epochs.subscribe(member, fields, "join", !known && !holder);
    epochs.refreshMetadata();
    const downgrades = succeedsConsumer && epochs.canDowngrade();
    if (!downgrades) epochs.computeTargetIfDue(member.record);
    const stale = downgrades && epochs.assignmentEpoch < epochs.groupEpoch;
    if (!stale) epochs.reconcile(member, subscription.owned, changed);
    if (downgrades) {
      // The classic generation continues from the group epoch before this join, even if the join raised it.
      epochs.groupEpoch = groupEpoch;
      epochs.downgrade(stale ? { cause: "member-rejoined", by: sender } : null);
    } else {
      member.timers.join.cancel();
      member.timers.sync.setAfter(rebalanceTimeoutMs);
      epochs.commit();
    }
    return { ...refuseJoin(Code.NONE, memberId), generationId: member.record.epoch, protocolName: first.name };
  }

  #refusalOf({ memberId, groupInstanceId, protocolType, protocols }: RequestBody<"JoinGroup">): ErrorCode | null {
    const classics = this.epochs.registry.records().flatMap(({ classic }) => classic ?? []);
    if (this.context.settings["group.consumer.migration.policy"] === "disabled")
      return Code.INCONSISTENT_GROUP_PROTOCOL;
    if (this.isFull(memberId, groupInstanceId)) return Code.GROUP_MAX_SIZE_REACHED;
    const shared = protocols.some(({ name }) =>
      classics.every((other) => other.protocols.some((each) => each.name === name)),
    );
    return protocolType === "consumer" && shared ? null : Code.INCONSISTENT_GROUP_PROTOCOL;
  }

  #fence({ memberId, groupInstanceId, generationId }: RequestBody<"Heartbeat">): ConsumerMember | ErrorCode {
    const member = this.epochs.registry.identify(memberId, groupInstanceId);
    if (typeof member === "number") return member;
    if (!member.record.classic) return Code.UNKNOWN_MEMBER_ID;
    return member.record.epoch === generationId ? member : Code.ILLEGAL_GENERATION;
  }

  #askToRejoin({ record, timers }: ConsumerMember): ErrorCode {
    if (timers.join.dueMs === Infinity) timers.join.setAfter(record.rebalanceTimeoutMs);
    return Code.REBALANCE_IN_PROGRESS;
  }

  #awaitsRelease(member: ConsumerMember): boolean {
    const { registry } = this.epochs;
    return registry.targets
      .targetOf(member.record.memberId)
      .some(({ topic, partitions }) => partitions.some((partition) => registry.heldByOther(member, topic, partition)));
  }
}
