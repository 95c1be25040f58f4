// Kafka's requests and replies, by Kafka's field names, without the fields that the lab has no use for.
import type { ErrorCode } from "./errors.ts";

interface GroupIdentity {
  groupId: string;
  memberId: string;
  groupInstanceId: string | null;
}

export interface JoinProtocol {
  name: string;
  metadata: Uint8Array;
}

export interface JoinedMember {
  memberId: string;
  groupInstanceId: string | null;
  metadata: Uint8Array;
}

export interface MemberAssignment {
  memberId: string;
  assignment: Uint8Array;
}

export interface TopicOffsets {
  name: string;
  partitions: { partitionIndex: number; committedOffset: number; committedMetadata?: string | null }[];
}

export type TopicIdPartitions = { topicId: string; partitions: number[] }[];

export interface TopicMetadata {
  errorCode: ErrorCode;
  name: string | null;
  topicId: string;
  partitions: { partitionIndex: number }[];
}

interface Apis {
  FindCoordinator: { request: { key: string }; reply: { errorCode: ErrorCode } };
  Metadata: {
    /** Null asks for every topic. */
    request: { topics: { name: string | null; topicId?: string }[] | null };
    reply: { topics: TopicMetadata[] };
  };
  JoinGroup: {
    request: GroupIdentity & {
      sessionTimeoutMs: number;
      rebalanceTimeoutMs: number;
      protocolType: string;
      protocols: JoinProtocol[];
      reason?: string | null;
    };
    reply: {
      errorCode: ErrorCode;
      generationId: number;
      protocolName: string | null;
      leader: string;
      skipAssignment: boolean;
      memberId: string;
      members: JoinedMember[];
    };
  };
  SyncGroup: {
    request: GroupIdentity & {
      generationId: number;
      protocolType?: string | null;
      protocolName?: string | null;
      assignments: MemberAssignment[];
    };
    reply: { errorCode: ErrorCode; assignment: Uint8Array };
  };
  Heartbeat: { request: GroupIdentity & { generationId: number }; reply: { errorCode: ErrorCode } };
  LeaveGroup: {
    request: {
      groupId: string;
      members: { memberId: string; groupInstanceId: string | null; reason?: string | null }[];
    };
    reply: {
      errorCode: ErrorCode;
      members: { memberId: string; groupInstanceId: string | null; errorCode: ErrorCode }[];
    };
  };
  ConsumerGroupHeartbeat: {
    request: {
      groupId: string;
      memberId: string;
      memberEpoch: number;
      instanceId: string | null;
      rackId: string | null;
      rebalanceTimeoutMs: number;
      subscribedTopicNames: string[] | null;
      subscribedTopicRegex: string | null;
      serverAssignor: string | null;
      topicPartitions: TopicIdPartitions | null;
    };
    reply: {
      errorCode: ErrorCode;
      errorMessage: string | null;
      memberId: string | null;
      memberEpoch: number;
      heartbeatIntervalMs: number;
      assignment: { topicPartitions: TopicIdPartitions } | null;
    };
  };
  OffsetCommit: {
    request: GroupIdentity & { generationIdOrMemberEpoch: number; topics: TopicOffsets[] };
    reply: { topics: { name: string; partitions: { partitionIndex: number; errorCode: ErrorCode }[] }[] };
  };
  OffsetFetch: {
    request: {
      groupId: string;
      memberId?: string | null;
      memberEpoch?: number;
      /** Null asks for every committed offset. */
      topics: { name: string; partitionIndexes: number[] }[] | null;
    };
    /** An offset of -1 means that none is committed. */
    reply: { errorCode: ErrorCode; topics: TopicOffsets[] };
  };
  ListOffsets: {
    request: { topics: { name: string; partitions: { partitionIndex: number; timestamp: number }[] }[] };
    reply: {
      topics: { name: string; partitions: { partitionIndex: number; errorCode: ErrorCode; offset: number }[] }[];
    };
  };
  Fetch: {
    request: {
      maxWaitMs: number;
      minBytes?: number;
      sessionEpoch?: number;
      topics: { topic: string; partitions: { partition: number; fetchOffset: number; partitionMaxBytes: number }[] }[];
    };
    /** Records are an offset range, `fetchOffset` up to `nextOffset`. As in a fetch session, idle partitions are left out. */
    reply: {
      responses: FetchedPartition[];
      /** Padding of the records' size, sent only on a throttled link. */
      payload?: Uint8Array;
    };
  };
}

export interface FetchedPartition {
  topic: string;
  partitionIndex: number;
  errorCode: ErrorCode;
  fetchOffset: number;
  nextOffset: number;
}

/** The member epochs that have a special meaning in a heartbeat. */
export const MemberEpoch = { JOIN: 0, LEAVE: -1, STATIC_LEAVE: -2 } as const;

/** A fetch session belongs to one connection, which delivers in order. It therefore needs no id or rising epoch. */
export const FetchEpoch = { FULL: 0, INCREMENTAL: 1 } as const;

export const NO_TOPIC_ID = "00000000-0000-0000-0000-000000000000";
export const LATEST_TIMESTAMP = -1;
export const EARLIEST_TIMESTAMP = -2;

export type Api = keyof Apis;
export type RequestBody<A extends Api> = Apis[A]["request"];
export type ReplyBody<A extends Api> = Apis[A]["reply"];

export const API_NAMES = [
  "FindCoordinator",
  "Metadata",
  "JoinGroup",
  "SyncGroup",
  "Heartbeat",
  "LeaveGroup",
  "ConsumerGroupHeartbeat",
  "OffsetCommit",
  "OffsetFetch",
  "ListOffsets",
  "Fetch",
] as const satisfies Api[];

/** Who sent a request. */
export interface Caller {
  clientId: string;
  /** The lab's name for the sender, such as `worker-1`. */
  member: string;
  /** Set by the Kafka wire listener. Absent means the newest version. */
  apiVersion?: number;
}

export interface RequestOf<A extends Api> extends Caller {
  api: A;
  body: RequestBody<A>;
}

export type Request = { [A in Api]: RequestOf<A> }[Api];

/** A connection answers in order, so a reply needs no correlation id. */
export type Reply = ReplyBody<Api>;
