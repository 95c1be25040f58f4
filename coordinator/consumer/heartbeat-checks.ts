// The checks of a ConsumerGroupHeartbeat that do not depend on its group.
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import { MemberEpoch, type ReplyBody, type RequestOf } from "../../protocol/messages.ts";
import type { BrokerSettings } from "../../protocol/settings.ts";
import { regexError } from "../../protocol/topic-regex.ts";

export type Heartbeat = RequestOf<"ConsumerGroupHeartbeat">;
export type HeartbeatReply = ReplyBody<"ConsumerGroupHeartbeat">;

export function refuse(errorCode: ErrorCode, errorMessage: string | null): HeartbeatReply {
  return { errorCode, errorMessage, memberId: null, memberEpoch: 0, heartbeatIntervalMs: 0, assignment: null };
}

export function refuseFull(maxSize: number): HeartbeatReply {
  return refuse(Code.GROUP_MAX_SIZE_REACHED, `The group is full: group.consumer.max.size is ${maxSize}.`);
}

function isBlank(text: string | null): boolean {
  return text?.trim() === "";
}

function validationError({ body, apiVersion = 1 }: Heartbeat): string | null {
  const { memberEpoch } = body;
  const needsId = apiVersion >= 1 || memberEpoch > 0 || memberEpoch === MemberEpoch.LEAVE;
  if (needsId && isBlank(body.memberId)) return "MemberId is empty.";
  if (isBlank(body.groupId)) return "GroupId is empty.";
  if (isBlank(body.instanceId)) return "InstanceId is empty.";
  if (isBlank(body.rackId)) return "RackId is empty.";
  if (memberEpoch < MemberEpoch.STATIC_LEAVE) return "MemberEpoch is below -2.";
  if (memberEpoch === MemberEpoch.STATIC_LEAVE && body.instanceId === null) return "Epoch -2 needs an InstanceId.";
  if (memberEpoch !== MemberEpoch.JOIN) return null;
  if (body.rebalanceTimeoutMs === -1) return "A join needs RebalanceTimeoutMs.";
  if (body.topicPartitions?.length !== 0) return "A join needs an empty list of TopicPartitions.";
  const subscribes = body.subscribedTopicNames !== null || body.subscribedTopicRegex !== null;
  return subscribes ? null : "A join needs SubscribedTopicNames or SubscribedTopicRegex.";
}

export function checkRequest(request: Heartbeat, settings: BrokerSettings): HeartbeatReply | null {
  const error = validationError(request);
  if (error !== null) return refuse(Code.INVALID_REQUEST, error);
  const { serverAssignor } = request.body;
  const assignors: string[] = settings["group.consumer.assignors"];
  if (serverAssignor === null || assignors.includes(serverAssignor)) return null;
  return refuse(Code.UNSUPPORTED_ASSIGNOR, `There is no assignor ${serverAssignor}, only ${assignors.join(", ")}.`);
}

export function checkRegex(regex: string | null): HeartbeatReply | null {
  const error = regex ? regexError(regex) : null;
  return error === null ? null : refuse(Code.INVALID_REGULAR_EXPRESSION, `SubscribedTopicRegex is invalid: ${error}`);
}
