import { Code, type ErrorCode } from "../protocol/errors.ts";
import type { ReplyBody, RequestBody, RequestOf } from "../protocol/messages.ts";
import { ClassicGroup } from "./classic/classic-group.ts";
import { CLASSIC_KEY, type ClassicRecord } from "./classic/generations.ts";
import { refuseJoin, refuseSync } from "./classic/replies.ts";
import type { Group, GroupContext, Respond } from "./group.ts";

const FIRST_COMMIT_VERSION_WITH_GROUP_NOT_FOUND = 9;

/** Finds the group that a request is for, or answers as Kafka does when there is none. */
export class Groups {
  readonly #groups = new Map<string, Group>();

  constructor(private readonly context: GroupContext) {}

  /** Brings back the stored groups. `existing` names those that start out with offsets, and so exist. */
  load(existing: string[]): void {
    for (const [groupId, { entries }] of this.context.store.groups) {
      const record = entries.get(CLASSIC_KEY) as ClassicRecord | undefined;
      const group = this.#createClassic(groupId);
      if (record) group.generations.load(record);
    }
    for (const groupId of existing) if (!this.#groups.has(groupId)) this.#createClassic(groupId);
  }

  join(request: RequestOf<"JoinGroup">, respond: Respond<"JoinGroup">): void {
    const { groupId, memberId, sessionTimeoutMs } = request.body;
    const { settings } = this.context;
    const inBounds =
      sessionTimeoutMs >= settings["group.min.session.timeout.ms"] &&
      sessionTimeoutMs <= settings["group.max.session.timeout.ms"];
    const group = this.#groups.get(groupId);
    if (groupId === "") respond(refuseJoin(Code.INVALID_GROUP_ID, memberId));
    else if (!inBounds) respond(refuseJoin(Code.INVALID_SESSION_TIMEOUT, memberId));
    else if (!group && memberId !== "") respond(refuseJoin(Code.UNKNOWN_MEMBER_ID, memberId));
    else (group ?? this.#createClassic(groupId)).join(request, respond);
  }

  sync(request: RequestOf<"SyncGroup">, respond: Respond<"SyncGroup">): void {
    const group = this.#groups.get(request.body.groupId);
    if (group) group.sync(request, respond);
    else respond(refuseSync(missing(request.body)));
  }

  heartbeat(body: RequestBody<"Heartbeat">): ErrorCode {
    return this.#groups.get(body.groupId)?.heartbeat(body) ?? missing(body);
  }

  leave(body: RequestBody<"LeaveGroup">): ReplyBody<"LeaveGroup"> {
    const group = this.#groups.get(body.groupId);
    if (group) return group.leave(body);
    if (body.groupId === "") return { errorCode: Code.INVALID_GROUP_ID, members: [] };
    const members = body.members.map(({ memberId, groupInstanceId }) => ({
      memberId,
      groupInstanceId,
      errorCode: Code.UNKNOWN_MEMBER_ID,
    }));
    return { errorCode: Code.NONE, members };
  }

  admitCommit(request: RequestOf<"OffsetCommit">): ErrorCode {
    const { groupId, generationIdOrMemberEpoch } = request.body;
    const group = this.#groups.get(groupId) ?? (generationIdOrMemberEpoch < 0 ? this.#createClassic(groupId) : null);
    if (group) return group.admitCommit(request);
    const recent = (request.apiVersion ?? Infinity) >= FIRST_COMMIT_VERSION_WITH_GROUP_NOT_FOUND;
    return recent ? Code.GROUP_ID_NOT_FOUND : Code.ILLEGAL_GENERATION;
  }

  #createClassic(groupId: string): ClassicGroup {
    const group = new ClassicGroup(groupId, this.context);
    this.#groups.set(groupId, group);
    return group;
  }
}

function missing({ groupId }: { groupId: string }): ErrorCode {
  return groupId === "" ? Code.INVALID_GROUP_ID : Code.UNKNOWN_MEMBER_ID;
}
