// Converts group requests of every version to the single form that the coordinator's handlers take.
import { Code } from "../../protocol/errors.ts";
import type { Api, Caller, ReplyBody, Request, RequestBody } from "../../protocol/messages.ts";
import type { PartialReply } from "../../protocol/wire/apis.ts";
import type { Coordinator } from "../coordinator.ts";
import type { Respond } from "../group.ts";
import type { WireRequest } from "./request.ts";

const FIRST_LEAVE_VERSION_WITH_MEMBERS = 3;
const FIRST_OFFSET_FETCH_VERSION_WITH_GROUPS = 8;

function forward<A extends Api>(
  coordinator: Coordinator,
  { api, member, clientId, apiVersion }: Caller & { api: A },
  body: RequestBody<A>,
  respond: Respond<A>,
): void {
  coordinator.handle({ api, member, clientId, apiVersion, body } as Request, respond as Respond<Api>);
}

export function joinGroup(
  coordinator: Coordinator,
  request: WireRequest<"JoinGroup">,
  answer: (reply: PartialReply<"JoinGroup">) => void,
): void {
  const { body, apiVersion } = request;
  const join = apiVersion === 0 ? { ...body, rebalanceTimeoutMs: body.sessionTimeoutMs } : body;
  forward<"JoinGroup">(coordinator, request, join, (reply) =>
    answer(reply.errorCode === Code.NONE ? { ...reply, protocolType: body.protocolType } : reply),
  );
}

export function syncGroup(
  coordinator: Coordinator,
  request: WireRequest<"SyncGroup">,
  answer: (reply: PartialReply<"SyncGroup">) => void,
): void {
  const { protocolType, protocolName } = request.body;
  if (request.apiVersion >= 5 && (protocolType === null || protocolName === null)) {
    answer({ errorCode: Code.INCONSISTENT_GROUP_PROTOCOL });
    return;
  }
  forward<"SyncGroup">(coordinator, request, request.body, ({ errorCode, assignment }) =>
    answer(errorCode === Code.NONE ? { errorCode, assignment, protocolType, protocolName } : { errorCode, assignment }),
  );
}

export function leaveGroup(
  coordinator: Coordinator,
  request: WireRequest<"LeaveGroup">,
  answer: (reply: PartialReply<"LeaveGroup">) => void,
): void {
  const { groupId, memberId } = request.body;
  const batched = request.apiVersion >= FIRST_LEAVE_VERSION_WITH_MEMBERS;
  const members = batched ? request.body.members : [{ memberId, groupInstanceId: null }];
  forward<"LeaveGroup">(coordinator, request, { groupId, members }, (reply) =>
    answer(batched ? reply : { errorCode: reply.errorCode || reply.members[0]?.errorCode }),
  );
}

export function offsetFetch(
  coordinator: Coordinator,
  request: WireRequest<"OffsetFetch">,
): PartialReply<"OffsetFetch"> {
  const { body, apiVersion } = request;
  const groups: NonNullable<PartialReply<"OffsetFetch">["groups"]> = [];
  const batched = apiVersion >= FIRST_OFFSET_FETCH_VERSION_WITH_GROUPS;
  // A group that is asked for twice is answered once, so that a small request cannot cause a huge reply.
  const asked = batched ? new Map(body.groups.map((group) => [group.groupId, group])).values() : [body];
  for (const group of asked) {
    forward<"OffsetFetch">(coordinator, request, group, ({ errorCode, topics }) =>
      groups.push({ groupId: group.groupId, errorCode, topics: topics.map(withMetadata) }),
    );
  }
  return batched ? { groups } : { ...groups[0] };
}

/** OffsetFetch calls a commit's `committedMetadata` just `metadata`, and never returns null for it. */
function withMetadata({ name, partitions }: ReplyBody<"OffsetFetch">["topics"][number]) {
  return { name, partitions: partitions.map((each) => ({ ...each, metadata: each.committedMetadata ?? "" })) };
}
