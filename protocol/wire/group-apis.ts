// The messages of group membership and committed offsets.
import {
  type ApiTable,
  array,
  authorizedOperations,
  bool,
  bytes,
  errorCode,
  int8,
  int32,
  int64,
  string,
  struct,
  structs,
  throttleTimeMs,
  uuid,
} from "./fields.ts";

const optionalString = string.optional();
const topicPartitions = structs({ topicId: uuid, partitions: array(int32) });
const describedAssignment = struct({
  topicPartitions: structs({ topicId: uuid, topicName: string, partitions: array(int32) }),
});

const askedOffsets = structs({ name: string, partitionIndexes: array(int32) }).nullable(2);
const committedOffsets = structs({
  name: string,
  partitions: structs({
    partitionIndex: int32,
    committedOffset: int64,
    committedLeaderEpoch: int32.since(5).withDefault(-1),
    metadata: string.nullable(),
    errorCode,
  }),
});

/** One group of an OffsetFetch. */
export const OFFSET_FETCH_GROUP = {
  groupId: string,
  memberId: optionalString.since(9),
  memberEpoch: int32.since(9).withDefault(-1),
  topics: askedOffsets,
};

export const GROUP_APIS = {
  OffsetCommit: {
    key: 8,
    versions: [2, 9],
    flexibleFrom: 8,
    request: {
      groupId: string,
      generationIdOrMemberEpoch: int32.withDefault(-1),
      memberId: string,
      groupInstanceId: optionalString.since(7),
      retentionTimeMs: int64.until(4).withDefault(-1),
      topics: structs({
        name: string,
        partitions: structs({
          partitionIndex: int32,
          committedOffset: int64,
          committedLeaderEpoch: int32.since(6).withDefault(-1),
          committedMetadata: string.nullable(),
        }),
      }),
    },
    reply: {
      throttleTimeMs: throttleTimeMs.since(3),
      topics: structs({ name: string, partitions: structs({ partitionIndex: int32, errorCode }) }),
    },
  },
  OffsetFetch: {
    key: 9,
    versions: [1, 9],
    flexibleFrom: 6,
    request: {
      groupId: string.until(7),
      topics: askedOffsets.until(7),
      groups: structs(OFFSET_FETCH_GROUP).since(8),
      requireStable: bool.since(7),
    },
    reply: {
      throttleTimeMs: throttleTimeMs.since(3),
      topics: committedOffsets.until(7),
      errorCode: errorCode.since(2, 7),
      groups: structs({ groupId: string, topics: committedOffsets, errorCode }).since(8),
    },
  },
  FindCoordinator: {
    key: 10,
    versions: [0, 4],
    flexibleFrom: 3,
    request: { key: string.until(3), keyType: int8.since(1), coordinatorKeys: array(string).since(4) },
    reply: {
      throttleTimeMs: throttleTimeMs.since(1),
      errorCode: errorCode.until(3),
      errorMessage: string.nullable().since(1, 3),
      nodeId: int32.until(3),
      host: string.until(3),
      port: int32.until(3),
      coordinators: structs({
        key: string,
        nodeId: int32,
        host: string,
        port: int32,
        errorCode,
        errorMessage: string.nullable(),
      }).since(4),
    },
  },
  JoinGroup: {
    key: 11,
    versions: [0, 9],
    flexibleFrom: 6,
    request: {
      groupId: string,
      sessionTimeoutMs: int32,
      rebalanceTimeoutMs: int32.since(1).withDefault(-1),
      memberId: string,
      groupInstanceId: optionalString.since(5),
      protocolType: string,
      protocols: structs({ name: string, metadata: bytes }),
      reason: optionalString.since(8),
    },
    reply: {
      throttleTimeMs: throttleTimeMs.since(2),
      errorCode,
      generationId: int32.withDefault(-1),
      protocolType: optionalString.since(7),
      protocolName: string.nullable(7),
      leader: string,
      skipAssignment: bool.since(9),
      memberId: string,
      members: structs({ memberId: string, groupInstanceId: optionalString.since(5), metadata: bytes }),
    },
  },
  Heartbeat: {
    key: 12,
    versions: [0, 4],
    flexibleFrom: 4,
    request: { groupId: string, generationId: int32, memberId: string, groupInstanceId: optionalString.since(3) },
    reply: { throttleTimeMs: throttleTimeMs.since(1), errorCode },
  },
  LeaveGroup: {
    key: 13,
    versions: [0, 5],
    flexibleFrom: 4,
    request: {
      groupId: string,
      memberId: string.until(2),
      members: structs({ memberId: string, groupInstanceId: optionalString, reason: optionalString.since(5) }).since(3),
    },
    reply: {
      throttleTimeMs: throttleTimeMs.since(1),
      errorCode,
      members: structs({ memberId: string, groupInstanceId: string.nullable(), errorCode }).since(3),
    },
  },
  SyncGroup: {
    key: 14,
    versions: [0, 5],
    flexibleFrom: 4,
    request: {
      groupId: string,
      generationId: int32,
      memberId: string,
      groupInstanceId: optionalString.since(3),
      protocolType: optionalString.since(5),
      protocolName: optionalString.since(5),
      assignments: structs({ memberId: string, assignment: bytes }),
    },
    reply: {
      throttleTimeMs: throttleTimeMs.since(1),
      errorCode,
      protocolType: optionalString.since(5),
      protocolName: optionalString.since(5),
      assignment: bytes,
    },
  },
  DescribeGroups: {
    key: 15,
    versions: [0, 6],
    flexibleFrom: 5,
    request: { groups: array(string), includeAuthorizedOperations: bool.since(3) },
    reply: {
      throttleTimeMs: throttleTimeMs.since(1),
      groups: structs({
        errorCode,
        errorMessage: optionalString.since(6),
        groupId: string,
        groupState: string,
        protocolType: string,
        protocolData: string,
        members: structs({
          memberId: string,
          groupInstanceId: optionalString.since(4),
          clientId: string,
          clientHost: string,
          memberMetadata: bytes,
          memberAssignment: bytes,
        }),
        authorizedOperations: authorizedOperations.since(3),
      }),
    },
  },
  ListGroups: {
    key: 16,
    versions: [0, 5],
    flexibleFrom: 3,
    request: { statesFilter: array(string).since(4), typesFilter: array(string).since(5) },
    reply: {
      throttleTimeMs: throttleTimeMs.since(1),
      errorCode,
      groups: structs({
        groupId: string,
        protocolType: string,
        groupState: string.since(4),
        groupType: string.since(5),
      }),
    },
  },
  ConsumerGroupHeartbeat: {
    key: 68,
    versions: [0, 1],
    flexibleFrom: 0,
    request: {
      groupId: string,
      memberId: string,
      memberEpoch: int32,
      instanceId: optionalString,
      rackId: optionalString,
      rebalanceTimeoutMs: int32.withDefault(-1),
      subscribedTopicNames: array(string).optional(),
      subscribedTopicRegex: optionalString.since(1),
      serverAssignor: optionalString,
      topicPartitions: topicPartitions.optional(),
    },
    reply: {
      throttleTimeMs,
      errorCode,
      errorMessage: optionalString,
      memberId: optionalString,
      memberEpoch: int32,
      heartbeatIntervalMs: int32,
      assignment: struct({ topicPartitions }).optional(),
    },
  },
  ConsumerGroupDescribe: {
    key: 69,
    versions: [0, 1],
    flexibleFrom: 0,
    request: { groupIds: array(string), includeAuthorizedOperations: bool },
    reply: {
      throttleTimeMs,
      groups: structs({
        errorCode,
        errorMessage: optionalString,
        groupId: string,
        groupState: string,
        groupEpoch: int32,
        assignmentEpoch: int32,
        assignorName: string,
        members: structs({
          memberId: string,
          instanceId: optionalString,
          rackId: optionalString,
          memberEpoch: int32,
          clientId: string,
          clientHost: string,
          subscribedTopicNames: array(string),
          subscribedTopicRegex: optionalString,
          assignment: describedAssignment,
          targetAssignment: describedAssignment,
          memberType: int8.since(1).withDefault(-1),
        }),
        authorizedOperations,
      }),
    },
  },
} satisfies Record<string, ApiTable>;
