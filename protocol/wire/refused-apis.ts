// The APIs that the lab advertises only in order to refuse them. If they were missing from ApiVersions, a client would
// give up without sending anything, and the lab could not tell its user why.
import {
  type ApiTable,
  array,
  bool,
  errorCode,
  int8,
  int16,
  int32,
  int64,
  string,
  struct,
  structs,
  throttleTimeMs,
  uint16,
  uuid,
} from "./fields.ts";

/** Stands for the fields of a request that is not read, or of a struct that is never sent. */
export const UNUSED = {};

const alterConfigsReply = {
  throttleTimeMs,
  responses: structs({ errorCode, errorMessage: string.nullable(), resourceType: int8, resourceName: string }),
};

const keyValues = structs({ key: string, value: string });
const internalTopics = structs({ name: string, partitions: int32, replicationFactor: int16, topicConfigs: keyValues });
const topicPartitions = structs({ topic: string, partitions: array(int32) });
const taskIds = structs({ subtopologyId: string, partitions: array(int32) }).optional();
const taskOffsets = structs({ subtopologyId: string, partition: int32, offset: int64 }).optional();

export const REFUSED_APIS = {
  SaslHandshake: {
    key: 17,
    versions: [0, 1],
    flexibleFrom: Infinity,
    request: { mechanism: string },
    reply: { errorCode, mechanisms: array(string) },
  },
  DeleteRecords: {
    key: 21,
    versions: [0, 2],
    flexibleFrom: 2,
    request: {
      topics: structs({ name: string, partitions: structs({ partitionIndex: int32, offset: int64 }) }),
      timeoutMs: int32,
    },
    reply: {
      throttleTimeMs,
      topics: structs({ name: string, partitions: structs({ partitionIndex: int32, lowWatermark: int64, errorCode }) }),
    },
  },
  DescribeAcls: {
    key: 29,
    versions: [1, 3],
    flexibleFrom: 2,
    request: UNUSED,
    reply: { throttleTimeMs, errorCode, errorMessage: string.nullable(), resources: structs(UNUSED) },
  },
  CreateAcls: {
    key: 30,
    versions: [1, 3],
    flexibleFrom: 2,
    request: {
      creations: structs({
        resourceType: int8,
        resourceName: string,
        resourcePatternType: int8.withDefault(3),
        principal: string,
        host: string,
        operation: int8,
        permissionType: int8,
      }),
    },
    reply: { throttleTimeMs, results: structs({ errorCode, errorMessage: string.nullable() }) },
  },
  AlterConfigs: {
    key: 33,
    versions: [0, 2],
    flexibleFrom: 2,
    request: {
      resources: structs({
        resourceType: int8,
        resourceName: string,
        configs: structs({ name: string, value: string.nullable() }),
      }),
      validateOnly: bool,
    },
    reply: alterConfigsReply,
  },
  IncrementalAlterConfigs: {
    key: 44,
    versions: [0, 1],
    flexibleFrom: 1,
    request: {
      resources: structs({
        resourceType: int8,
        resourceName: string,
        configs: structs({ name: string, configOperation: int8, value: string.nullable() }),
      }),
      validateOnly: bool,
    },
    reply: alterConfigsReply,
  },
  ShareGroupHeartbeat: {
    key: 76,
    versions: [1, 1],
    flexibleFrom: 0,
    request: {
      groupId: string,
      memberId: string,
      memberEpoch: int32,
      rackId: string.optional(),
      subscribedTopicNames: array(string).optional(),
    },
    reply: {
      throttleTimeMs,
      errorCode,
      errorMessage: string.optional(),
      memberId: string.optional(),
      memberEpoch: int32,
      heartbeatIntervalMs: int32,
      assignment: struct({ topicPartitions: structs({ topicId: uuid, partitions: array(int32) }) }).optional(),
    },
  },
  StreamsGroupHeartbeat: {
    key: 88,
    versions: [0, 0],
    knownUpTo: 1,
    flexibleFrom: 0,
    request: {
      groupId: string,
      memberId: string,
      memberEpoch: int32,
      endpointInformationEpoch: int32,
      instanceId: string.optional(),
      rackId: string.optional(),
      rebalanceTimeoutMs: int32.withDefault(-1),
      topology: struct({
        epoch: int32,
        subtopologies: structs({
          subtopologyId: string,
          sourceTopics: array(string),
          sourceTopicRegex: array(string),
          stateChangelogTopics: internalTopics,
          repartitionSinkTopics: array(string),
          repartitionSourceTopics: internalTopics,
          copartitionGroups: structs({
            sourceTopics: array(int16),
            sourceTopicRegex: array(int16),
            repartitionSourceTopics: array(int16),
          }),
        }),
      }).optional(),
      activeTasks: taskIds,
      standbyTasks: taskIds,
      warmupTasks: taskIds,
      processId: string.optional(),
      userEndpoint: struct({ host: string, port: uint16 }).optional(),
      clientTags: keyValues.optional(),
      taskOffsets,
      taskEndOffsets: taskOffsets,
      shutdownApplication: bool,
    },
    reply: {
      throttleTimeMs,
      errorCode,
      errorMessage: string.optional(),
      memberId: string,
      memberEpoch: int32,
      heartbeatIntervalMs: int32,
      acceptableRecoveryLagLegacy: int32.until(0),
      taskOffsetIntervalMs: int32,
      acceptableRecoveryLag: int64.since(1).withDefault(-1),
      status: structs({ statusCode: int8, statusDetail: string }).nullable(),
      activeTasks: taskIds,
      standbyTasks: taskIds,
      warmupTasks: taskIds,
      topologyDescriptionRequired: bool.since(1),
      endpointInformationEpoch: int32,
      partitionsByUserEndpoint: structs({
        userEndpoint: struct({ host: string, port: uint16 }),
        activePartitions: topicPartitions,
        standbyPartitions: topicPartitions,
      }).optional(),
    },
  },
} satisfies Record<string, ApiTable>;
