import type { CoordinatorEvent, MemberRef } from "../model/events.ts";
import type { Cause } from "../model/metrics.ts";
import type { Clock } from "../ports/ports.ts";
import type { ErrorCode } from "../protocol/errors.ts";
import type { Api, ReplyBody, RequestBody, RequestOf } from "../protocol/messages.ts";
import type { BrokerSettings } from "../protocol/settings.ts";
import type { Store } from "./store.ts";
import type { Topics } from "./topics.ts";

export type Respond<A extends Api> = (reply: ReplyBody<A>) => void;

/** Why a rebalance starts. */
export interface Trigger {
  cause: Cause;
  by: MemberRef;
}

export interface GroupContext {
  clock: Clock;
  settings: BrokerSettings;
  store: Store;
  topics: Topics;
  emit(event: CoordinatorEvent): void;
  /** The random part of a new member id. It is derived from the seed and the member's name. */
  newUuid(member: string): string;
}

/** The calls that any kind of group answers. */
export interface Group {
  join(request: RequestOf<"JoinGroup">, respond: Respond<"JoinGroup">): void;
  sync(request: RequestOf<"SyncGroup">, respond: Respond<"SyncGroup">): void;
  heartbeat(request: RequestBody<"Heartbeat">): ErrorCode;
  leave(request: RequestBody<"LeaveGroup">): ReplyBody<"LeaveGroup">;
  admitCommit(request: RequestOf<"OffsetCommit">): ErrorCode;
  admitOffsetFetch(request: RequestBody<"OffsetFetch">): ErrorCode;
}
