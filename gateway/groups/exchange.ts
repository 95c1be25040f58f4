// A group request and its reply, as the gateway saw them pass.
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { WireReplyBody } from "../../protocol/wire/apis.ts";
import type { MemberRequest, ObservedApi } from "../context.ts";

export interface ExchangeOf<A extends ObservedApi> extends MemberRequest<A> {
  sentMs: number;
  /** Undefined until the reply comes, and null if the connection ended first. */
  reply?: WireReplyBody<A> | null;
}

export type GroupExchange = { [A in ObservedApi]: ExchangeOf<A> }[Exclude<ObservedApi, "EndTxn">];

/** An EndTxn names no group, so it is given the offsets that its transaction has sent to one. */
export type Exchange = GroupExchange | (ExchangeOf<"EndTxn"> & { commits: ExchangeOf<"TxnOffsetCommit">[] });

/** The first error in a reply. Null if there is no reply, or none yet. */
export function errorOf(exchange: Exchange): ErrorCode | null {
  if (!exchange.reply) return null;
  switch (exchange.api) {
    case "OffsetCommit":
    case "TxnOffsetCommit": {
      const partitions = exchange.reply.topics.flatMap((topic) => topic.partitions);
      return partitions.find(({ errorCode }) => errorCode !== Code.NONE)?.errorCode ?? Code.NONE;
    }
    case "OffsetFetch":
      return exchange.reply.groups[0]?.errorCode ?? exchange.reply.errorCode;
    default:
      return exchange.reply.errorCode;
  }
}

/** An OffsetFetch can name several groups. Only administrators do that, so it counts for the first. */
export function groupOf(exchange: GroupExchange): string {
  return (exchange.api === "OffsetFetch" && exchange.body.groups[0]?.groupId) || exchange.body.groupId;
}

/** The member id that the request carries. It is empty for a first join, and for a client that is no member. */
export function senderOf(exchange: Exchange): string {
  if (exchange.api === "OffsetFetch") return exchange.body.groups[0]?.memberId ?? "";
  return exchange.api === "EndTxn" ? "" : exchange.body.memberId;
}

/** The members that a LeaveGroup names, each with its error, or with null if there is no reply. */
export function leaversOf({ body, reply }: ExchangeOf<"LeaveGroup">) {
  const named = body.members.length > 0 ? body.members : [{ ...body, groupInstanceId: null, reason: null }];
  return named.map(({ memberId, groupInstanceId: instanceId, reason }, index) => ({
    memberId,
    instanceId,
    reason,
    errorCode: reply ? reply.errorCode || (reply.members[index]?.errorCode ?? Code.NONE) : null,
  }));
}

/** Whether the request may change the group by itself. */
export function mayChangeGroup(exchange: Exchange): boolean {
  if (exchange.api !== "ConsumerGroupHeartbeat")
    return exchange.api === "JoinGroup" || exchange.api === "SyncGroup" || exchange.api === "LeaveGroup";
  const { memberEpoch, topicPartitions, subscribedTopicNames, subscribedTopicRegex } = exchange.body;
  return memberEpoch <= 0 || (topicPartitions ?? subscribedTopicNames ?? subscribedTopicRegex) !== null;
}

/** Whether the exchange is one of those that a stable group makes all the time. */
export function isRoutine(exchange: Exchange): boolean {
  if (mayChangeGroup(exchange) || (errorOf(exchange) ?? Code.NONE) !== Code.NONE) return false;
  if (exchange.api !== "ConsumerGroupHeartbeat" || !exchange.reply) return true;
  return exchange.reply.assignment === null && exchange.reply.memberEpoch === exchange.body.memberEpoch;
}
