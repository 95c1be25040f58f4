import type { Advertised } from "../../ipc/child.ts";
import type { CoordinatorEvent, OffsetRange } from "../../model/events.ts";
import type { Clock } from "../../ports/ports.ts";
import type { ReplyDraft, WireApi } from "../../protocol/wire/apis.ts";
import type { DecodedRequest } from "../../protocol/wire/frames.ts";

export interface WirePorts {
  clock: Clock;
  /** Since 1970, for the timestamps of generated records. */
  wallTimeMs(): number;
  report(event: CoordinatorEvent): void;
}

export interface WireRequest<A extends WireApi = WireApi> extends DecodedRequest<A> {
  member: string;
  advertised(): Advertised;
}

/** A producer that wants no acknowledgement hears nothing, and learns of an error by losing its connection. */
export type Answer<A extends WireApi> = ReplyDraft<A> | "silence" | "hang-up";

export interface WireReply {
  request: WireRequest;
  body: Answer<WireApi>;
  delivered?: OffsetRange[];
}
