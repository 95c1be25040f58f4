// The messages that create, change, describe and delete topics and groups.
import {
  type ApiTable,
  array,
  authorizedOperations,
  bool,
  errorCode,
  int8,
  int16,
  int32,
  string,
  structs,
  throttleTimeMs,
  uuid,
} from "./fields.ts";

export const ADMIN_APIS = {
  CreateTopics: {
    key: 19,
    versions: [2, 7],
    flexibleFrom: 5,
    request: {
      topics: structs({
        name: string,
        numPartitions: int32,
        replicationFactor: int16,
        assignments: structs({ partitionIndex: int32, brokerIds: array(int32) }),
        configs: structs({ name: string, value: string.nullable() }),
      }),
      timeoutMs: int32.withDefault(60_000),
      validateOnly: bool,
    },
    reply: {
      throttleTimeMs,
      topics: structs({
        name: string,
        topicId: uuid.since(7),
        errorCode,
        errorMessage: string.nullable(),
        numPartitions: int32.since(5).withDefault(-1),
        replicationFactor: int16.since(5).withDefault(-1),
        configs: structs({
          name: string,
          value: string.nullable(),
          readOnly: bool,
          configSource: int8.withDefault(-1),
          isSensitive: bool,
        })
          .nullable()
          .since(5),
      }),
    },
  },
  DeleteTopics: {
    key: 20,
    versions: [1, 6],
    flexibleFrom: 4,
    request: {
      topics: structs({ name: string.optional(), topicId: uuid }).since(6),
      topicNames: array(string).until(5),
      timeoutMs: int32,
    },
    reply: {
      throttleTimeMs,
      responses: structs({
        name: string.nullable(6),
        topicId: uuid.since(6),
        errorCode,
        errorMessage: string.optional().since(5),
      }),
    },
  },
  DescribeConfigs: {
    key: 32,
    versions: [1, 4],
    flexibleFrom: 4,
    request: {
      resources: structs({ resourceType: int8, resourceName: string, configurationKeys: array(string).nullable() }),
      includeSynonyms: bool,
      includeDocumentation: bool.since(3),
    },
    reply: {
      throttleTimeMs,
      results: structs({
        errorCode,
        errorMessage: string.nullable(),
        resourceType: int8,
        resourceName: string,
        configs: structs({
          name: string,
          value: string.nullable(),
          readOnly: bool,
          configSource: int8.withDefault(-1),
          isSensitive: bool,
          synonyms: structs({ name: string, value: string.nullable(), source: int8 }),
          configType: int8.since(3),
          documentation: string.nullable().since(3),
        }),
      }),
    },
  },
  CreatePartitions: {
    key: 37,
    versions: [0, 3],
    flexibleFrom: 2,
    request: {
      topics: structs({ name: string, count: int32, assignments: structs({ brokerIds: array(int32) }).nullable() }),
      timeoutMs: int32,
      validateOnly: bool,
    },
    reply: { throttleTimeMs, results: structs({ name: string, errorCode, errorMessage: string.optional() }) },
  },
  DeleteGroups: {
    key: 42,
    versions: [0, 2],
    flexibleFrom: 2,
    request: { groupsNames: array(string) },
    reply: { throttleTimeMs, results: structs({ groupId: string, errorCode }) },
  },
  OffsetDelete: {
    key: 47,
    versions: [0, 0],
    flexibleFrom: Infinity,
    request: { groupId: string, topics: structs({ name: string, partitions: structs({ partitionIndex: int32 }) }) },
    reply: {
      errorCode,
      throttleTimeMs,
      topics: structs({ name: string, partitions: structs({ partitionIndex: int32, errorCode }) }),
    },
  },
  DescribeCluster: {
    key: 60,
    versions: [0, 2],
    flexibleFrom: 0,
    request: {
      includeClusterAuthorizedOperations: bool,
      endpointType: int8.since(1).withDefault(1),
      includeFencedBrokers: bool.since(2),
    },
    reply: {
      throttleTimeMs,
      errorCode,
      errorMessage: string.optional(),
      endpointType: int8.since(1).withDefault(1),
      clusterId: string,
      controllerId: int32.withDefault(-1),
      brokers: structs({
        brokerId: int32,
        host: string,
        port: int32,
        rack: string.optional(),
        isFenced: bool.since(2),
      }),
      clusterAuthorizedOperations: authorizedOperations,
    },
  },
} satisfies Record<string, ApiTable>;
