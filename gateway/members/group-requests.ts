// Translates the lab members' group requests to Kafka's wire, and the replies back. On the cluster, topics and groups
// have the run's own names, also inside subscriptions and assignments.
import {
  decodeAssignment,
  decodeSubscription,
  encodeAssignment,
  encodeSubscription,
} from "../../protocol/consumer-protocol.ts";
import { Code } from "../../protocol/errors.ts";
import type { ReplyBody, RequestBody } from "../../protocol/messages.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { WireReplyBody, WireRequestBody } from "../../protocol/wire/apis.ts";
import type { RunNames } from "../client/run-names.ts";

export type GroupApi =
  "JoinGroup" | "SyncGroup" | "Heartbeat" | "LeaveGroup" | "ConsumerGroupHeartbeat" | "OffsetCommit" | "OffsetFetch";

export interface Translation<A extends GroupApi> {
  toKafka(body: RequestBody<A>): WireRequestBody<A>;
  fromKafka(reply: WireReplyBody<A>): ReplyBody<A>;
}

type Rename = (name: string) => string;

function renamePartitions(set: TopicPartitions, rename: Rename): TopicPartitions {
  return set.map(({ topic, partitions }) => ({ topic: rename(topic), partitions }));
}

function renameTopics<Topic extends { name: string }>(topics: Topic[], rename: Rename): Topic[] {
  return topics.map((topic) => ({ ...topic, name: rename(topic.name) }));
}

export function translations(names: RunNames): { [A in GroupApi]: Translation<A> } {
  const onKafka: Rename = (name) => names.onKafka(name);
  const inScenario: Rename = (name) => names.inScenario(name);
  // Without a prefix the bytes may be those of a user's client, and they pass unchanged.
  const keeps = (bytes: Uint8Array): boolean => names.prefix === "" || bytes.length === 0;
  const subscription = (bytes: Uint8Array, rename: Rename): Uint8Array => {
    if (keeps(bytes)) return bytes;
    const { topics, owned, ...rest } = decodeSubscription(bytes);
    return encodeSubscription({ ...rest, topics: topics.map(rename), owned: renamePartitions(owned, rename) });
  };
  const assignment = (bytes: Uint8Array, rename: Rename): Uint8Array =>
    keeps(bytes) ? bytes : encodeAssignment(renamePartitions(decodeAssignment(bytes).partitions, rename));

  return {
    JoinGroup: {
      toKafka: ({ groupId, protocols, reason = null, ...rest }) => ({
        ...rest,
        groupId: onKafka(groupId),
        protocols: protocols.map(({ name, metadata }) => ({ name, metadata: subscription(metadata, onKafka) })),
        reason,
      }),
      fromKafka: (reply) => ({
        ...reply,
        members: reply.members.map((member) => ({ ...member, metadata: subscription(member.metadata, inScenario) })),
      }),
    },
    SyncGroup: {
      toKafka: ({ groupId, assignments, protocolType = null, protocolName = null, ...rest }) => ({
        ...rest,
        groupId: onKafka(groupId),
        protocolType,
        protocolName,
        assignments: assignments.map((each) => ({ ...each, assignment: assignment(each.assignment, onKafka) })),
      }),
      fromKafka: (reply) => ({ errorCode: reply.errorCode, assignment: assignment(reply.assignment, inScenario) }),
    },
    Heartbeat: {
      toKafka: (body) => ({ ...body, groupId: onKafka(body.groupId) }),
      fromKafka: (reply) => reply,
    },
    LeaveGroup: {
      toKafka: ({ groupId, members }) => ({
        groupId: onKafka(groupId),
        memberId: members[0]?.memberId ?? "",
        members: members.map(({ reason = null, ...member }) => ({ ...member, reason })),
      }),
      fromKafka: (reply) => reply,
    },
    ConsumerGroupHeartbeat: {
      toKafka: ({ groupId, subscribedTopicNames: topics, subscribedTopicRegex: regex, ...rest }) => ({
        ...rest,
        groupId: onKafka(groupId),
        subscribedTopicNames: topics?.map(onKafka) ?? null,
        // The scenario's expression may be anchored, which it cannot be after the prefix.
        subscribedTopicRegex: regex && names.prefix ? onKafka(`(?:${regex.replace(/^\^/, "")})`) : regex,
      }),
      fromKafka: (reply) => reply,
    },
    OffsetCommit: {
      toKafka: ({ groupId, topics, ...rest }) => ({
        ...rest,
        groupId: onKafka(groupId),
        retentionTimeMs: -1,
        topics: topics.map(({ name, partitions }) => ({
          name: onKafka(name),
          partitions: partitions.map(({ committedMetadata = "", ...each }) => ({
            ...each,
            committedLeaderEpoch: -1,
            committedMetadata,
          })),
        })),
      }),
      fromKafka: ({ topics }) => ({ topics: renameTopics(topics, inScenario) }),
    },
    OffsetFetch: {
      toKafka: ({ groupId, memberId = null, memberEpoch = -1, topics }) => {
        // The request has both the form for one group and the newer one for several.
        const group = { groupId: onKafka(groupId), topics: topics && renameTopics(topics, onKafka) };
        return { ...group, groups: [{ ...group, memberId, memberEpoch }], requireStable: true };
      },
      fromKafka: (reply) => {
        const { errorCode, topics } = reply.groups[0] ?? reply;
        // An offset in an open transaction is not known yet. The member asks again after this error.
        const isUnstable = topics.some(({ partitions }) => partitions.some((each) => each.errorCode !== Code.NONE));
        if (isUnstable) return { errorCode: Code.COORDINATOR_LOAD_IN_PROGRESS, topics: [] };
        return { errorCode, topics: renameTopics(topics, inScenario) };
      },
    },
  };
}
