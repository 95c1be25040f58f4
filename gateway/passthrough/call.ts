import { Reader } from "../../protocol/wire/bytes.ts";
import { decodeKnownRequest } from "../../protocol/wire/frames.ts";
import type { AnyRequest } from "./exchange.ts";
import { unreadApi } from "./versions.ts";

/** One request of a program. */
export interface Call {
  member: string;
  api: string;
  /** The request's bytes, without their size. */
  frame: Buffer;
  /** Null if the request passes unread. */
  request: AnyRequest | null;
}

/** Without a `member`, the client id names the member. Throws `BadFrame` for a request that must not pass. */
export function readCall(frame: Buffer, member: string | null): Call {
  const header = new Reader(frame);
  const unread = unreadApi(header.int16(), header.int16());
  if (unread) {
    // The correlation id.
    header.int32();
    return { member: member ?? header.string(false) ?? "", api: unread, frame, request: null };
  }
  const decoded = decodeKnownRequest(frame);
  const request = { ...decoded, member: member ?? decoded.clientId } as AnyRequest;
  return { member: request.member, api: request.api, frame, request };
}
