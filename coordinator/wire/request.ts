import type { Advertised } from "../../ipc/child.ts";
import type { CoordinatorReport } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import type { Clock } from "../../ports/ports.ts";
import type { PartialReply, WireApi } from "../../protocol/wire/apis.ts";
import type { DecodedRequest } from "../../protocol/wire/frames.ts";

export interface WirePorts {
  clock: Clock;
  /** Milliseconds since 1970, for the timestamps of generated records. */
  wallTimeMs(): number;
  report(report: CoordinatorReport): void;
}

export interface WireRequest<A extends WireApi = WireApi> extends DecodedRequest<A> {
  member: string;
  advertised(): Advertised;
}

/** A Produce request with `acks=0` gets no reply. If it fails, Kafka closes the connection instead. */
type ReplyOrAction = PartialReply<WireApi> | "no-reply" | "disconnect";

export interface WireReply {
  request: WireRequest;
  body: ReplyOrAction;
  delivered?: OffsetRange[];
}
