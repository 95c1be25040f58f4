// What the broker says about a group, in one form for both protocols.
import { tryDecodeAssignment } from "../../protocol/consumer-protocol.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { WireReplyBody } from "../../protocol/wire/apis.ts";
import { type BrokerConnection, ConnectionLost, formatAddress } from "../client/broker-connection.ts";
import { type KafkaClient, retryOn, TryAgain } from "../client/kafka-client.ts";

const TIMEOUT = { timeoutMs: 15_000 };

export type GroupProtocol = "classic" | "consumer";

interface DescribedMember {
  memberId: string;
  instanceId: string | null;
  clientId: string;
  /** A classic group's assignment, which is empty during a rebalance, or the target assignment of KIP-848. */
  partitions: TopicPartitions;
}

export interface Description {
  protocol: GroupProtocol;
  state: string;
  members: Map<string, DescribedMember>;
  /** Kafka tells neither epoch of a classic group. Both are 0 there. */
  groupEpoch: number;
  assignmentEpoch: number;
  assignor: string;
  /** The names of the topics that KIP-848 members are assigned, by topic id. */
  topicNames: [id: string, name: string][];
}

/** Null if no broker serves the group now. The description is null if its coordinator has no such group. */
export type Answer = { coordinator: string; description: Description | null } | null;

function byId(members: DescribedMember[]): Description["members"] {
  return new Map(members.map((member) => [member.memberId, member]));
}

function isFound(errorCode: ErrorCode): boolean {
  retryOn(errorCode);
  return errorCode === Code.NONE;
}

export function classicDescription({ groups: [group] }: WireReplyBody<"DescribeGroups">): Description | null {
  // Before version 6, Kafka calls a group that it does not know Dead.
  if (!group || !isFound(group.errorCode) || group.groupState === "Dead") return null;
  const members = group.members.map(({ memberId, groupInstanceId: instanceId, clientId, memberAssignment }) => ({
    memberId,
    instanceId,
    clientId,
    partitions: tryDecodeAssignment(memberAssignment)?.partitions ?? [],
  }));
  const { groupState: state, protocolData: assignor } = group;
  return {
    protocol: "classic",
    state,
    members: byId(members),
    groupEpoch: 0,
    assignmentEpoch: 0,
    assignor,
    topicNames: [],
  };
}

export function consumerDescription({ groups: [group] }: WireReplyBody<"ConsumerGroupDescribe">): Description | null {
  if (!group || !isFound(group.errorCode)) return null;
  const members = group.members.map(({ memberId, instanceId, clientId, targetAssignment }) => ({
    memberId,
    instanceId,
    clientId,
    partitions: targetAssignment.topicPartitions.map(({ topicName: topic, partitions }) => ({ topic, partitions })),
  }));
  const { groupState: state, groupEpoch, assignmentEpoch, assignorName: assignor } = group;
  const topicNames = group.members
    .flatMap(({ assignment, targetAssignment }) => [...assignment.topicPartitions, ...targetAssignment.topicPartitions])
    .map(({ topicId, topicName }): [string, string] => [topicId, topicName]);
  return { protocol: "consumer", state, members: byId(members), groupEpoch, assignmentEpoch, assignor, topicNames };
}

async function describeAs(
  protocol: GroupProtocol,
  broker: BrokerConnection,
  groupId: string,
): Promise<Description | null> {
  if (protocol === "classic")
    return classicDescription(await broker.send("DescribeGroups", { groups: [groupId] }, TIMEOUT));
  if (broker.versionOf("ConsumerGroupDescribe") === null) return null;
  return consumerDescription(await broker.send("ConsumerGroupDescribe", { groupIds: [groupId] }, TIMEOUT));
}

/** Asks for the group as one of the `expected` protocol, and then as one of the other. It makes one attempt. */
export async function describeGroup(kafka: KafkaClient, groupId: string, expected: GroupProtocol): Promise<Answer> {
  try {
    const address = await kafka.coordinatorOf(groupId);
    const broker = await kafka.connectionTo(address);
    const other = expected === "classic" ? "consumer" : "classic";
    const description = (await describeAs(expected, broker, groupId)) ?? (await describeAs(other, broker, groupId));
    return { coordinator: formatAddress(address), description };
  } catch (error) {
    if (!(error instanceof ConnectionLost || error instanceof TryAgain)) throw error;
    kafka.forgetRoutes();
    return null;
  }
}
