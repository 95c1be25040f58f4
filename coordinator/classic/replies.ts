import type { ErrorCode } from "../../protocol/errors.ts";
import type { ReplyBody } from "../../protocol/messages.ts";

export const NO_ASSIGNMENT: Uint8Array = new Uint8Array(0);

export function refuseJoin(errorCode: ErrorCode, memberId: string): ReplyBody<"JoinGroup"> {
  return { errorCode, generationId: -1, protocolName: null, leader: "", skipAssignment: false, memberId, members: [] };
}

export function refuseSync(errorCode: ErrorCode): ReplyBody<"SyncGroup"> {
  return { errorCode, assignment: NO_ASSIGNMENT };
}
