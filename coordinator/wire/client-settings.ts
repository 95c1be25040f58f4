// The settings that a real client shows when it asks to join a group.
import type { ClientSettings, CoordinatorEvent } from "../../model/events.ts";
import { tryDecodeSubscription } from "../../protocol/consumer-protocol.ts";
import { MemberEpoch } from "../../protocol/messages.ts";
import type { DecodedRequest } from "../../protocol/wire/frames.ts";

/** Returns null unless the request is a new member's first. */
export function clientSettings(
  request: { member: string } & (DecodedRequest<"JoinGroup"> | DecodedRequest<"ConsumerGroupHeartbeat">),
): ClientSettings | null {
  const { member, clientId, body } = request;
  const rebalanceTimeoutMs = body.rebalanceTimeoutMs < 0 ? null : body.rebalanceTimeoutMs;
  const common = { type: "client-settings", member, group: body.groupId, clientId, rebalanceTimeoutMs } as const;
  if (request.api === "JoinGroup") {
    const { memberId, protocols, groupInstanceId: instanceId, sessionTimeoutMs } = request.body;
    const assignors = protocols.map(({ name }) => name);
    return memberId === "" ? { ...common, protocol: "classic", assignors, instanceId, sessionTimeoutMs } : null;
  }
  const { memberEpoch, serverAssignor, instanceId } = request.body;
  if (memberEpoch !== MemberEpoch.JOIN) return null;
  const assignors = serverAssignor === null ? [] : [serverAssignor];
  return { ...common, protocol: "consumer", assignors, instanceId, sessionTimeoutMs: null };
}

/** Returns null unless the request is a known member's, and lists no partition as owned. */
export function rejoinedEmpty({
  member,
  body,
}: { member: string } & DecodedRequest<"JoinGroup">): CoordinatorEvent | null {
  const { groupId: group, memberId, protocols } = body;
  const owned = protocols.flatMap(({ metadata }) => tryDecodeSubscription(metadata)?.owned ?? []);
  if (memberId === "" || owned.some(({ partitions }) => partitions.length > 0)) return null;
  return { type: "rejoined-empty", member, group, memberId };
}
