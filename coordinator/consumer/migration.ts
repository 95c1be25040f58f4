// Converts a group from one protocol to the other while its members keep running.
import { encodeAssignment, tryDecodeAssignment, tryDecodeSubscription } from "../../protocol/consumer-protocol.ts";
import { Code } from "../../protocol/errors.ts";
import type { ClassicRecord, Generations } from "../classic/generations.ts";
import type { GroupContext } from "../group.ts";
import type { Epochs } from "./epochs.ts";
import { type Heartbeat, type HeartbeatReply, refuse, refuseFull } from "./heartbeat-checks.ts";
import { blankRecord, topicSet } from "./member-record.ts";
import { type GroupImage, imageAt } from "./stored-group.ts";

/** Converts a classic group that has members, or returns the refusal for the heartbeat that asked for it. */
export function upgrade(
  group: Generations,
  { memberId, instanceId }: Heartbeat["body"],
  { settings, topics }: GroupContext,
): GroupImage | HeartbeatReply {
  const { groupId, generation, registry } = group;
  const cannot = (why: string): HeartbeatReply =>
    refuse(Code.GROUP_ID_NOT_FOUND, `Classic group ${groupId} cannot be upgraded: ${why}.`);
  const policy = settings["group.consumer.migration.policy"];
  const maxSize = settings["group.consumer.max.size"];
  if (policy !== "bidirectional" && policy !== "upgrade") return cannot(`the migration policy is ${policy}`);
  if (group.protocolType !== "consumer") return cannot("its members are not consumers");
  if (registry.members.size > maxSize) return cannot("it is larger than group.consumer.max.size");

  // Kafka does this first, so it happens even if the upgrade then fails.
  group.refuseParkedRequests();
  const members: GroupImage["members"] = [];
  for (const { assignment: bytes, sessionTimeoutMs, protocols, ...identity } of registry.records()) {
    const assignment = tryDecodeAssignment(bytes);
    if (!assignment) return cannot("an assignment is malformed");
    if (assignment.userData?.length) return cannot("an assignment carries user data, which would be lost");
    const chosen = protocols.find(({ name }) => name === group.protocolName);
    // Kafka throws here, as when the group has yet to close its first barrier.
    if (!chosen)
      return refuse(Code.UNKNOWN_SERVER_ERROR, `Classic group ${groupId} has not agreed on an assignor yet.`);
    const subscription = tryDecodeSubscription(chosen.metadata);
    if (!subscription) return cannot("a subscription is malformed");
    const target = assignment.partitions.filter(({ topic }) => topics.named(topic));
    const record = {
      ...blankRecord(identity),
      ...identity,
      topics: topicSet(subscription.topics),
      classic: { sessionTimeoutMs, protocols },
      epoch: generation,
      previousEpoch: generation,
      assigned: target.flatMap(({ topic, partitions }) =>
        partitions.map((partition) => ({ topic, partition, epoch: generation })),
      ),
    };
    members.push({ record, target });
  }
  const known = registry.members.has(memberId) || registry.withInstanceId(instanceId) !== undefined;
  if (registry.members.size === maxSize && !known) return refuseFull(maxSize);
  return imageAt(generation, members);
}

/** Converts a consumer group that has only classic members. Each is assumed to own its target assignment. */
export function downgrade({ registry, groupEpoch }: Epochs): Pick<ClassicRecord, "generation" | "members"> {
  const members = registry
    .records()
    .flatMap(({ member, memberId, instanceId, clientId, rebalanceTimeoutMs, classic }) => {
      const assignment = encodeAssignment(registry.targets.targetOf(memberId));
      return classic ? [{ member, memberId, instanceId, clientId, rebalanceTimeoutMs, ...classic, assignment }] : [];
    });
  return { generation: groupEpoch, members };
}
