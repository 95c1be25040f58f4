// Further messages that change a cluster. The gateway reads them in order to protect what is not the run's.
import {
  type ApiTable,
  array,
  bool,
  bytes,
  errorCode,
  float64,
  int8,
  int16,
  int32,
  int64,
  records,
  string,
  struct,
  structs,
  throttleTimeMs,
  uuid,
} from "./fields.ts";
import { UNUSED } from "./refused-apis.ts";

const error = { errorCode, errorMessage: string.nullable() };
const optionalError = { errorCode, errorMessage: string.optional() };

const quotaEntity = structs({ entityType: string, entityName: string.nullable() });

const shareSession = { groupId: string.optional(), memberId: string.nullable(), shareSessionEpoch: int32 };
const isRenewAck = bool.since(2);
const acknowledgedTopics = structs({
  topicId: uuid,
  partitions: structs({
    partitionIndex: int32,
    acknowledgementBatches: structs({ firstOffset: int64, lastOffset: int64, acknowledgeTypes: array(int8) }),
  }),
});
const currentLeader = struct({ leaderId: int32, leaderEpoch: int32 });

/** The addresses of new leaders. In the replies to Produce and Fetch, this is tagged field 0. */
export const nodeEndpoints = structs({ nodeId: int32, host: string, port: int32, rack: string.optional() });

const topologyNode = {
  name: string,
  nodeType: int8,
  sourceTopics: array(string),
  sinkTopic: string.optional(),
  stores: array(string),
  successors: array(string),
};

export const GUARDED_APIS = {
  DeleteAcls: {
    key: 31,
    versions: [1, 3],
    flexibleFrom: 2,
    request: {
      filters: structs({
        resourceTypeFilter: int8,
        resourceNameFilter: string.nullable(),
        patternTypeFilter: int8.withDefault(3),
        principalFilter: string.nullable(),
        hostFilter: string.nullable(),
        operation: int8,
        permissionType: int8,
      }),
    },
    reply: { throttleTimeMs, filterResults: structs({ ...error, matchingAcls: structs(UNUSED) }) },
  },
  AlterReplicaLogDirs: {
    key: 34,
    versions: [1, 2],
    flexibleFrom: 2,
    request: { dirs: structs({ path: string, topics: structs({ name: string, partitions: array(int32) }) }) },
    reply: {
      throttleTimeMs,
      results: structs({ topicName: string, partitions: structs({ partitionIndex: int32, errorCode }) }),
    },
  },
  ElectLeaders: {
    key: 43,
    versions: [0, 2],
    flexibleFrom: 2,
    request: {
      electionType: int8.since(1),
      topicPartitions: structs({ topic: string, partitions: array(int32) }).nullable(),
      timeoutMs: int32.withDefault(60_000),
    },
    reply: {
      throttleTimeMs,
      errorCode: errorCode.since(1),
      replicaElectionResults: structs({ topic: string, partitionResult: structs({ partitionId: int32, ...error }) }),
    },
  },
  AlterPartitionReassignments: {
    key: 45,
    versions: [0, 1],
    flexibleFrom: 0,
    request: {
      timeoutMs: int32.withDefault(60_000),
      allowReplicationFactorChange: bool.since(1).withDefault(true),
      topics: structs({
        name: string,
        partitions: structs({ partitionIndex: int32, replicas: array(int32).optional() }),
      }),
    },
    reply: {
      throttleTimeMs,
      allowReplicationFactorChange: bool.since(1).withDefault(true),
      ...error,
      responses: structs({ name: string, partitions: structs({ partitionIndex: int32, ...error }) }),
    },
  },
  AlterClientQuotas: {
    key: 49,
    versions: [0, 1],
    flexibleFrom: 1,
    request: {
      entries: structs({ entity: quotaEntity, ops: structs({ key: string, value: float64, remove: bool }) }),
      validateOnly: bool,
    },
    reply: { throttleTimeMs, entries: structs({ ...error, entity: quotaEntity }) },
  },
  AlterUserScramCredentials: {
    key: 51,
    versions: [0, 0],
    flexibleFrom: 0,
    request: {
      deletions: structs({ name: string, mechanism: int8 }),
      upsertions: structs({ name: string, mechanism: int8, iterations: int32, salt: bytes, saltedPassword: bytes }),
    },
    reply: { throttleTimeMs, results: structs({ user: string, ...error }) },
  },
  UpdateFeatures: {
    key: 57,
    versions: [0, 2],
    flexibleFrom: 0,
    request: UNUSED,
    reply: { throttleTimeMs, ...error, results: structs(UNUSED).until(1) },
  },
  UnregisterBroker: {
    key: 64,
    versions: [0, 0],
    flexibleFrom: 0,
    request: UNUSED,
    reply: { throttleTimeMs, ...error },
  },
  ShareFetch: {
    key: 78,
    versions: [1, 2],
    flexibleFrom: 0,
    request: {
      ...shareSession,
      maxWaitMs: int32,
      minBytes: int32,
      maxBytes: int32.withDefault(2 ** 31 - 1),
      maxRecords: int32,
      batchSize: int32,
      shareAcquireMode: int8.since(2),
      isRenewAck,
      topics: acknowledgedTopics,
      forgottenTopicsData: structs({ topicId: uuid, partitions: array(int32) }),
    },
    reply: {
      throttleTimeMs,
      ...optionalError,
      acquisitionLockTimeoutMs: int32,
      responses: structs({
        topicId: uuid,
        partitions: structs({
          partitionIndex: int32,
          ...optionalError,
          acknowledgeErrorCode: errorCode,
          acknowledgeErrorMessage: string.optional(),
          currentLeader,
          records: records.nullable(Infinity),
          acquiredRecords: structs({ firstOffset: int64, lastOffset: int64, deliveryCount: int16 }),
        }),
      }),
      nodeEndpoints,
    },
  },
  ShareAcknowledge: {
    key: 79,
    versions: [1, 2],
    flexibleFrom: 0,
    request: { ...shareSession, isRenewAck, topics: acknowledgedTopics },
    reply: {
      throttleTimeMs,
      ...optionalError,
      acquisitionLockTimeoutMs: int32.since(2),
      responses: structs({
        topicId: uuid,
        partitions: structs({ partitionIndex: int32, ...optionalError, currentLeader }),
      }),
      nodeEndpoints,
    },
  },
  AlterShareGroupOffsets: {
    key: 91,
    versions: [0, 0],
    flexibleFrom: 0,
    request: {
      groupId: string,
      topics: structs({ topicName: string, partitions: structs({ partitionIndex: int32, startOffset: int64 }) }),
    },
    reply: {
      throttleTimeMs,
      ...optionalError,
      responses: structs({
        topicName: string,
        topicId: uuid,
        partitions: structs({ partitionIndex: int32, ...optionalError }),
      }),
    },
  },
  DeleteShareGroupOffsets: {
    key: 92,
    versions: [0, 0],
    flexibleFrom: 0,
    request: { groupId: string, topics: structs({ topicName: string }) },
    reply: {
      throttleTimeMs,
      ...optionalError,
      responses: structs({ topicName: string, topicId: uuid, ...optionalError }),
    },
  },
  StreamsGroupTopologyDescriptionUpdate: {
    key: 93,
    versions: [0, 0],
    flexibleFrom: 0,
    request: {
      groupId: string,
      memberId: string,
      topologyEpoch: int32,
      topologyDescription: struct({
        subtopologies: structs({ subtopologyId: string, nodes: structs(topologyNode) }),
        globalStores: structs({ source: struct(topologyNode), processor: struct(topologyNode) }),
      }),
    },
    reply: { throttleTimeMs, ...optionalError },
  },
} satisfies Record<string, ApiTable>;
