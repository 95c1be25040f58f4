// What the parts of the gateway share.
import type { CoordinatorReport, CoordinatorSpec, KafkaRunSpec } from "../model/control.ts";
import type { Clock } from "../ports/ports.ts";
import type { KafkaApi, WireReplyBody } from "../protocol/wire/apis.ts";
import type { DecodedRequest } from "../protocol/wire/frames.ts";

export interface GatewayContext {
  spec: CoordinatorSpec & { kafka: KafkaRunSpec };
  clock: Clock;
  /** `atMs` is for what happened a moment before it could be reported. */
  report(report: CoordinatorReport, atMs?: number): void;
}

export const OBSERVED_APIS = [
  "JoinGroup",
  "SyncGroup",
  "Heartbeat",
  "LeaveGroup",
  "ConsumerGroupHeartbeat",
  "OffsetCommit",
  "OffsetFetch",
  "TxnOffsetCommit",
  "EndTxn",
] as const;

export type ObservedApi = (typeof OBSERVED_APIS)[number];

export interface MemberRequest<A extends KafkaApi = KafkaApi> extends DecodedRequest<A> {
  member: string;
}

/** Turns the group traffic of both kinds of member into the coordinator's events. */
export interface GroupObserver {
  /**
   * The request is leaving for the broker. Call the result with the reply before the member gets it, or with null if
   * the connection ends first.
   */
  sent<A extends ObservedApi>(request: MemberRequest<A>): (reply: WireReplyBody<A> | null) => void;
  /** The group's offset as last seen; -1 for none. */
  committed(group: string, topic: string, partition: number): number;
  /** Kafka has deleted the committed offsets for which `wasDeleted` holds. */
  offsetsDeleted(wasDeleted: (group: string, topic: string, partition: number) => boolean): void;
}
