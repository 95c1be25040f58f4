// The messages of topics and records. The lab serves Produce and Fetch only below the versions that name topics by id.
import {
  type ApiTable,
  array,
  authorizedOperations,
  bool,
  errorCode,
  int8,
  int16,
  int32,
  int64,
  records,
  string,
  structs,
  throttleTimeMs,
  uuid,
} from "./fields.ts";

const leaderEpoch = int32.withDefault(-1);
const topicName = string.until(12);
const topicId = uuid.since(13);
const offset = int64.withDefault(-1);

export const BROKER_APIS = {
  Produce: {
    key: 0,
    versions: [3, 12],
    // Kafka does the same, because librdkafka before 2.11.1 compresses only for a broker that lists version 0.
    advertisedFrom: 0,
    knownUpTo: 13,
    flexibleFrom: 9,
    request: {
      transactionalId: string.optional(),
      acks: int16,
      timeoutMs: int32,
      topicData: structs({ name: topicName, topicId, partitionData: structs({ index: int32, records }) }),
    },
    reply: {
      responses: structs({
        name: topicName,
        topicId,
        partitionResponses: structs({
          index: int32,
          errorCode,
          baseOffset: int64,
          logAppendTimeMs: int64.withDefault(-1),
          logStartOffset: offset.since(5),
          recordErrors: structs({ batchIndex: int32, batchIndexErrorMessage: string.optional() }).since(8),
          errorMessage: string.optional().since(8),
        }),
      }),
      throttleTimeMs,
    },
  },
  Fetch: {
    key: 1,
    versions: [4, 12],
    knownUpTo: 18,
    flexibleFrom: 12,
    request: {
      replicaId: int32.until(14).withDefault(-1),
      maxWaitMs: int32,
      minBytes: int32,
      maxBytes: int32.withDefault(2 ** 31 - 1),
      isolationLevel: int8,
      sessionId: int32.since(7),
      sessionEpoch: int32.since(7).withDefault(-1),
      topics: structs({
        topic: topicName,
        topicId,
        partitions: structs({
          partition: int32,
          currentLeaderEpoch: leaderEpoch.since(9),
          fetchOffset: int64,
          lastFetchedEpoch: leaderEpoch.since(12),
          logStartOffset: offset.since(5),
          partitionMaxBytes: int32,
        }),
      }),
      forgottenTopicsData: structs({ topic: topicName, topicId, partitions: array(int32) }).since(7),
      rackId: string.since(11),
    },
    reply: {
      throttleTimeMs,
      errorCode: errorCode.since(7),
      sessionId: int32.since(7),
      responses: structs({
        topic: topicName,
        topicId,
        partitions: structs({
          partitionIndex: int32,
          errorCode,
          highWatermark: int64,
          lastStableOffset: offset,
          logStartOffset: offset.since(5),
          abortedTransactions: structs({ producerId: int64, firstOffset: int64 }).nullable(),
          preferredReadReplica: int32.since(11).withDefault(-1),
          records,
        }),
      }),
    },
  },
  ListOffsets: {
    key: 2,
    versions: [1, 6],
    flexibleFrom: 6,
    request: {
      replicaId: int32,
      isolationLevel: int8.since(2),
      topics: structs({
        name: string,
        partitions: structs({ partitionIndex: int32, currentLeaderEpoch: leaderEpoch.since(4), timestamp: int64 }),
      }),
    },
    reply: {
      throttleTimeMs: throttleTimeMs.since(2),
      topics: structs({
        name: string,
        partitions: structs({
          partitionIndex: int32,
          errorCode,
          timestamp: int64.withDefault(-1),
          offset,
          leaderEpoch: leaderEpoch.since(4),
        }),
      }),
    },
  },
  Metadata: {
    key: 3,
    versions: [0, 13],
    flexibleFrom: 9,
    request: {
      topics: structs({ topicId: uuid.since(10), name: string.nullable(10) }).nullable(1),
      allowAutoTopicCreation: bool.since(4).withDefault(true),
      includeClusterAuthorizedOperations: bool.since(8, 10),
      includeTopicAuthorizedOperations: bool.since(8),
    },
    reply: {
      throttleTimeMs: throttleTimeMs.since(3),
      brokers: structs({ nodeId: int32, host: string, port: int32, rack: string.optional().since(1) }),
      clusterId: string.optional().since(2),
      controllerId: int32.since(1).withDefault(-1),
      topics: structs({
        errorCode,
        name: string.nullable(12),
        topicId: uuid.since(10),
        isInternal: bool.since(1),
        partitions: structs({
          errorCode,
          partitionIndex: int32,
          leaderId: int32,
          leaderEpoch: leaderEpoch.since(7),
          replicaNodes: array(int32),
          isrNodes: array(int32),
          offlineReplicas: array(int32).since(5),
        }),
        topicAuthorizedOperations: authorizedOperations.since(8),
      }),
      clusterAuthorizedOperations: authorizedOperations.since(8, 10),
      errorCode: errorCode.since(13),
    },
  },
  ApiVersions: {
    key: 18,
    versions: [0, 4],
    flexibleFrom: 3,
    request: { clientSoftwareName: string.since(3), clientSoftwareVersion: string.since(3) },
    reply: {
      errorCode,
      apiKeys: structs({ apiKey: int16, minVersion: int16, maxVersion: int16 }),
      throttleTimeMs: throttleTimeMs.since(1),
    },
  },
  InitProducerId: {
    key: 22,
    versions: [0, 5],
    flexibleFrom: 2,
    request: {
      transactionalId: string.nullable(),
      transactionTimeoutMs: int32,
      producerId: int64.since(3).withDefault(-1),
      producerEpoch: int16.since(3).withDefault(-1),
    },
    reply: { throttleTimeMs, errorCode, producerId: int64.withDefault(-1), producerEpoch: int16 },
  },
} satisfies Record<string, ApiTable>;
