import type { ErrorCode } from "../../protocol/errors.ts";
import type { ReplyBody, RequestOf } from "../../protocol/messages.ts";

export const NO_ASSIGNMENT: Uint8Array = new Uint8Array(0);

const FIRST_JOIN_VERSION_WITH_ID_HANDSHAKE = 4;

/** Whether a join without a member id is answered with MEMBER_ID_REQUIRED. */
export function needsIdHandshake({ body, apiVersion = Infinity }: RequestOf<"JoinGroup">): boolean {
  return body.groupInstanceId === null && apiVersion >= FIRST_JOIN_VERSION_WITH_ID_HANDSHAKE;
}

export function refuseJoin(errorCode: ErrorCode, memberId: string): ReplyBody<"JoinGroup"> {
  return { errorCode, generationId: -1, protocolName: null, leader: "", skipAssignment: false, memberId, members: [] };
}

export function refuseSync(errorCode: ErrorCode): ReplyBody<"SyncGroup"> {
  return { errorCode, assignment: NO_ASSIGNMENT };
}
