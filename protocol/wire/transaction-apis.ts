// The messages of transactions. Only the gateway reads them.
import {
  type ApiTable,
  array,
  bool,
  errorCode,
  int16,
  int32,
  int64,
  string,
  structs,
  throttleTimeMs,
} from "./fields.ts";

const producer = { producerId: int64, producerEpoch: int16 };

export const TRANSACTION_APIS = {
  // Only brokers send the later versions.
  AddPartitionsToTxn: {
    key: 24,
    versions: [0, 3],
    flexibleFrom: 3,
    request: {
      v3AndBelowTransactionalId: string,
      v3AndBelowProducerId: int64,
      v3AndBelowProducerEpoch: int16,
      v3AndBelowTopics: structs({ name: string, partitions: array(int32) }),
    },
    reply: {
      throttleTimeMs,
      resultsByTopicV3AndBelow: structs({
        name: string,
        resultsByPartition: structs({ partitionIndex: int32, partitionErrorCode: errorCode }),
      }),
    },
  },
  AddOffsetsToTxn: {
    key: 25,
    versions: [0, 4],
    flexibleFrom: 3,
    request: { transactionalId: string, ...producer, groupId: string },
    reply: { throttleTimeMs, errorCode },
  },
  EndTxn: {
    key: 26,
    versions: [0, 5],
    flexibleFrom: 3,
    request: { transactionalId: string, ...producer, committed: bool },
    reply: {
      throttleTimeMs,
      errorCode,
      producerId: int64.since(5).withDefault(-1),
      producerEpoch: int16.since(5).withDefault(-1),
    },
  },
  WriteTxnMarkers: {
    key: 27,
    versions: [1, 1],
    flexibleFrom: 1,
    request: {
      markers: structs({
        ...producer,
        transactionResult: bool,
        topics: structs({ name: string, partitionIndexes: array(int32) }),
        coordinatorEpoch: int32,
      }),
    },
    reply: {
      markers: structs({
        producerId: int64,
        topics: structs({ name: string, partitions: structs({ partitionIndex: int32, errorCode }) }),
      }),
    },
  },
  TxnOffsetCommit: {
    key: 28,
    versions: [0, 5],
    flexibleFrom: 3,
    request: {
      transactionalId: string,
      groupId: string,
      ...producer,
      generationIdOrMemberEpoch: int32.since(3).withDefault(-1),
      memberId: string.since(3),
      groupInstanceId: string.optional().since(3),
      topics: structs({
        name: string,
        partitions: structs({
          partitionIndex: int32,
          committedOffset: int64,
          committedLeaderEpoch: int32.since(2).withDefault(-1),
          committedMetadata: string.nullable(),
        }),
      }),
    },
    reply: {
      throttleTimeMs,
      topics: structs({ name: string, partitions: structs({ partitionIndex: int32, errorCode }) }),
    },
  },
  DescribeProducers: {
    key: 61,
    versions: [0, 0],
    flexibleFrom: 0,
    request: { topics: structs({ name: string, partitionIndexes: array(int32) }) },
    reply: {
      throttleTimeMs,
      topics: structs({
        name: string,
        partitions: structs({
          partitionIndex: int32,
          errorCode,
          errorMessage: string.optional(),
          activeProducers: structs({
            producerId: int64,
            producerEpoch: int32,
            lastSequence: int32.withDefault(-1),
            lastTimestamp: int64.withDefault(-1),
            coordinatorEpoch: int32,
            currentTxnStartOffset: int64.withDefault(-1),
          }),
        }),
      }),
    },
  },
  DescribeTransactions: {
    key: 65,
    versions: [0, 0],
    flexibleFrom: 0,
    request: { transactionalIds: array(string) },
    reply: {
      throttleTimeMs,
      transactionStates: structs({
        errorCode,
        transactionalId: string,
        transactionState: string,
        transactionTimeoutMs: int32,
        transactionStartTimeMs: int64,
        ...producer,
        topics: structs({ topic: string, partitions: array(int32) }),
      }),
    },
  },
  ListTransactions: {
    key: 66,
    versions: [0, 2],
    flexibleFrom: 0,
    request: {
      stateFilters: array(string),
      producerIdFilters: array(int64),
      durationFilter: int64.since(1).withDefault(-1),
      transactionalIdPattern: string.optional().since(2),
    },
    reply: {
      throttleTimeMs,
      errorCode,
      unknownStateFilters: array(string),
      transactionStates: structs({ transactionalId: string, producerId: int64, transactionState: string }),
    },
  },
} satisfies Record<string, ApiTable>;
