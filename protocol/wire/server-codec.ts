import type { ReplyDraft, WireApi } from "./apis.ts";
import { type DecodedRequest, decodeRequest, encodeReply, type Header, SIZE_BYTES } from "./frames.ts";

const CORRELATION_ID_AT = 4;
const CLIENT_ID_AT = 8;
const MAX_REMEMBERED_BYTES = 512;

/** A loop, since calling the native comparison costs more than these few bytes. */
function sameRequest(a: Buffer, b: Buffer): boolean {
  if (a.length !== b.length) return false;
  for (let at = 0; at < CORRELATION_ID_AT; at++) if (a[at] !== b[at]) return false;
  for (let at = CLIENT_ID_AT; at < a.length; at++) if (a[at] !== b[at]) return false;
  return true;
}

/**
 * The broker's end of one connection. A member's heartbeats differ only in their correlation id, so the last one is
 * remembered, with its reply. That spares most of the work: decoding the ids, and hashing them to find the member.
 */
export class ServerCodec {
  #heartbeat: { frame: Buffer; request: DecodedRequest } | null = null;
  #reply: { apiVersion: number; body: object; frame: Buffer } | null = null;

  decode(frame: Buffer): DecodedRequest {
    if (this.#heartbeat && sameRequest(frame, this.#heartbeat.frame)) {
      const { api, apiVersion, clientId, body } = this.#heartbeat.request;
      return { api, apiVersion, correlationId: frame.readInt32BE(CORRELATION_ID_AT), clientId, body };
    }
    const request = decodeRequest(frame);
    if (request.api.endsWith("Heartbeat") && frame.length <= MAX_REMEMBERED_BYTES) {
      this.#heartbeat = { frame: Buffer.from(frame), request };
    }
    return request;
  }

  encode(header: Header, body: ReplyDraft<WireApi>): Buffer {
    const { api, apiVersion, correlationId } = header;
    if (api !== "Heartbeat") return encodeReply(header, body);
    if (this.#reply?.body !== body || this.#reply.apiVersion !== apiVersion) {
      this.#reply = { apiVersion, body, frame: encodeReply(header, body) };
    }
    // A copy, since the socket may still hold the last one.
    const frame = Buffer.allocUnsafe(this.#reply.frame.length);
    frame.set(this.#reply.frame);
    frame.writeInt32BE(correlationId, SIZE_BYTES);
    return frame;
  }
}
