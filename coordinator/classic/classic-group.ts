import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { ReplyBody, RequestBody, RequestOf } from "../../protocol/messages.ts";
import type { Group, GroupContext, Respond } from "../group.ts";
import { Generations, memberInfo } from "./generations.ts";
import { type ClassicMember, type MemberRecord, sameProtocols } from "./member-registry.ts";
import { holdsDeletedPartitions, missesAddedPartitions, rejoinCause } from "./rejoin-cause.ts";
import { NO_ASSIGNMENT, needsIdHandshake, refuseJoin, refuseSync } from "./replies.ts";

/** A new member whose JoinGroup is still unanswered after this long is removed, whatever its session timeout. */
const NEW_MEMBER_JOIN_TIMEOUT_MS = 300_000;
const FIRST_JOIN_VERSION_WITH_SKIP_ASSIGNMENT = 9;

type Join = RequestOf<"JoinGroup">;

function recordOf({ member, clientId, body }: Join, memberId: string, assignment = NO_ASSIGNMENT): MemberRecord {
  const { groupInstanceId: instanceId, sessionTimeoutMs, rebalanceTimeoutMs, protocols } = body;
  return { member, memberId, instanceId, clientId, sessionTimeoutMs, rebalanceTimeoutMs, protocols, assignment };
}

/** The classic protocol's requests, each with Kafka's checks in Kafka's order. */
export class ClassicGroup implements Group {
  readonly generations: Generations;

  constructor(
    groupId: string,
    private readonly context: GroupContext,
  ) {
    this.generations = new Generations(groupId, context);
  }

  join(request: Join, respond: Respond<"JoinGroup">): void {
    const group = this.generations;
    const { memberId, groupInstanceId } = request.body;
    if (!this.#hasRoomFor(memberId)) {
      const member = group.registry.members.get(memberId);
      if (member) group.remove(member, "group-full");
      group.removePendingId(memberId);
      respond(refuseJoin(Code.GROUP_MAX_SIZE_REACHED, ""));
    } else if (!this.#supports(request.body)) {
      respond(refuseJoin(Code.INCONSISTENT_GROUP_PROTOCOL, memberId));
    } else if (memberId === "") {
      this.#joinWithoutId(request, respond);
    } else if (!group.pending.has(memberId)) {
      this.#rejoin(request, respond);
    } else if (groupInstanceId !== null) {
      respond(refuseJoin(Code.UNKNOWN_SERVER_ERROR, ""));
    } else {
      group.removePendingId(memberId);
      this.#admit(request, memberId, respond);
    }
  }

  sync({ body }: RequestOf<"SyncGroup">, respond: Respond<"SyncGroup">): void {
    const group = this.generations;
    const member = this.#fence(body, body.generationId);
    const agrees =
      (body.protocolType ?? group.protocolType) === group.protocolType &&
      (body.protocolName ?? group.protocolName) === group.protocolName;
    if (typeof member === "number") {
      respond(refuseSync(member));
    } else if (!agrees) {
      respond(refuseSync(Code.INCONSISTENT_GROUP_PROTOCOL));
    } else if (group.state === "PreparingRebalance") {
      respond(refuseSync(Code.REBALANCE_IN_PROGRESS));
    } else if (group.state === "Stable") {
      group.markSynced(member);
      respond({ errorCode: Code.NONE, assignment: member.record.assignment });
    } else {
      group.markSynced(member);
      group.registry.awaitingSync.set(member, respond);
      if (body.memberId === group.leaderId) group.stabilize(body.assignments);
    }
  }

  heartbeat(body: RequestBody<"Heartbeat">): ErrorCode {
    const member = this.#fence(body, body.generationId);
    if (typeof member === "number") return member;
    // Renew the session even during a rebalance: a member that is busy revoking partitions is still alive.
    this.generations.renew(member, "heartbeat");
    return this.generations.state === "PreparingRebalance" ? Code.REBALANCE_IN_PROGRESS : Code.NONE;
  }

  admitCommit({ body }: RequestOf<"OffsetCommit">): ErrorCode {
    const group = this.generations;
    const generation = body.generationIdOrMemberEpoch;
    // An administrator's commit, or one from a consumer that assigns itself.
    if (generation < 0 && group.state === "Empty") return Code.NONE;
    const member = this.#fence(body, generation);
    if (typeof member === "number") return member;
    if (group.state === "CompletingRebalance") return Code.REBALANCE_IN_PROGRESS;
    group.renew(member, "commit");
    return Code.NONE;
  }

  admitOffsetFetch(): ErrorCode {
    return Code.NONE;
  }

  leave(body: RequestBody<"LeaveGroup">): ReplyBody<"LeaveGroup"> {
    const group = this.generations;
    let first: MemberRecord | null = null;
    const members = body.members.map(({ memberId, groupInstanceId }) => {
      if (group.removePendingId(memberId)) return { memberId, groupInstanceId, errorCode: Code.NONE };
      const member = group.registry.identifyLeaver(memberId, groupInstanceId);
      if (typeof member === "number") return { memberId, groupInstanceId, errorCode: member };
      group.remove(member, "left");
      first ??= member.record;
      return { memberId, groupInstanceId, errorCode: Code.NONE };
    });
    const anyLeft = members.some(({ errorCode }) => errorCode === Code.NONE);
    if (anyLeft && group.state !== "Empty") group.rebalance("member-left", first);
    return { errorCode: Code.NONE, members };
  }

  #fence(sender: { memberId: string; groupInstanceId: string | null }, generation: number): ClassicMember | ErrorCode {
    const member = this.generations.registry.identify(sender.memberId, sender.groupInstanceId);
    if (generation === this.generations.generation) return member;
    const generationFirst = member === Code.UNKNOWN_MEMBER_ID && this.context.settings.fencing === "generation-first";
    return typeof member === "number" && !generationFirst ? member : Code.ILLEGAL_GENERATION;
  }

  #hasRoomFor(memberId: string): boolean {
    const { state, registry } = this.generations;
    const maxSize = this.context.settings["group.max.size"];
    const member = registry.members.get(memberId);
    if (state !== "PreparingRebalance") return member !== undefined || registry.members.size < maxSize;
    return (member !== undefined && registry.awaitingJoin.has(member)) || registry.awaitingJoin.size < maxSize;
  }

  #supports({ protocolType, protocols }: Join["body"]): boolean {
    const group = this.generations;
    if (group.state === "Empty") return protocolType !== "" && protocols.length > 0;
    return protocolType === group.protocolType && group.registry.firstShared(protocols) !== undefined;
  }

  #joinWithoutId(request: Join, respond: Respond<"JoinGroup">): void {
    const { groupInstanceId, sessionTimeoutMs } = request.body;
    const memberId = `${groupInstanceId ?? request.clientId}-${this.context.newUuid(request.member)}`;
    const holder = this.generations.registry.withInstanceId(groupInstanceId);
    if (holder) {
      this.#replace(holder, request, memberId, respond);
    } else if (!needsIdHandshake(request)) {
      this.#admit(request, memberId, respond);
    } else {
      this.generations.addPendingId(memberId, sessionTimeoutMs);
      respond(refuseJoin(Code.MEMBER_ID_REQUIRED, memberId));
    }
  }

  #admit(request: Join, memberId: string, respond: Respond<"JoinGroup">): void {
    const group = this.generations;
    // A new group is stored empty, so a restart finds it at generation 0.
    if (group.state === "Empty" && group.generation === 0) group.save();
    if (group.registry.members.size === 0) group.protocolType = request.body.protocolType;
    const member = group.add(recordOf(request, memberId));
    member.isNew = true;
    group.extendInitialDelay();
    group.renew(member, "join", NEW_MEMBER_JOIN_TIMEOUT_MS);
    group.registry.awaitingJoin.set(member, respond);
    group.rebalance("member-joined", member.record);
  }

  /** A static member has restarted. The new process inherits its assignment and, if it was leader, that role. */
  #replace(holder: ClassicMember, request: Join, memberId: string, respond: Respond<"JoinGroup">): void {
    const group = this.generations;
    const formerLeaderId = group.leaderId;
    group.remove(holder, "replaced", Code.FENCED_INSTANCE_ID);
    const member = group.add(recordOf(request, memberId, holder.record.assignment));
    const leads = formerLeaderId === holder.record.memberId;
    if (leads) group.leaderId = memberId;
    group.renew(member, "join");
    group.grant([member.record]);
    if (group.state !== "Stable" || group.registry.vote() !== group.protocolName) {
      group.registry.awaitingJoin.set(member, respond);
      group.rebalance("member-rejoined", member.record);
      return;
    }
    group.save();
    const reply = group.joinReply(memberId);
    // An older client cannot be told to skip the assignment, so it is not told that it leads.
    const canSkip = (request.apiVersion ?? Infinity) >= FIRST_JOIN_VERSION_WITH_SKIP_ASSIGNMENT;
    respond(canSkip ? { ...reply, skipAssignment: leads } : { ...reply, leader: formerLeaderId ?? "", members: [] });
  }

  #rejoin(request: Join, respond: Respond<"JoinGroup">): void {
    const group = this.generations;
    const { memberId, groupInstanceId, protocols } = request.body;
    const member = group.registry.identify(memberId, groupInstanceId);
    if (typeof member === "number") {
      respond(refuseJoin(member, memberId));
      return;
    }
    const before = member.record;
    const preparing = group.state === "PreparingRebalance";
    const leaderInStable = group.state === "Stable" && memberId === group.leaderId;
    if (!preparing && !leaderInStable && sameProtocols(before.protocols, protocols)) {
      respond(group.joinReply(memberId));
      return;
    }

    const after = recordOf(request, before.memberId, before.assignment);
    after.instanceId = before.instanceId;
    group.registry.update(member, after);
    if (after.sessionTimeoutMs !== before.sessionTimeoutMs || after.rebalanceTimeoutMs !== before.rebalanceTimeoutMs) {
      this.context.emit({ type: "member-added", group: group.groupId, ...memberInfo(after) });
    }
    group.registry.awaitingJoin.set(member, respond);
    let cause = preparing ? "member-rejoined" : rejoinCause(before, after, group.protocolName);
    if (cause === "member-rejoined" && leaderInStable) {
      const { topics } = this.context;
      if (missesAddedPartitions(group.registry.records(), topics)) cause = "partitions-added";
      else if (holdsDeletedPartitions(group.registry.records(), topics)) cause = "topic-deleted";
    }
    group.rebalance(cause, after);
  }
}
