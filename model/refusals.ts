// The errors with which a `refuse` step can answer each group request, and which of them the lab's members model.
import type { ErrorName } from "../protocol/errors.ts";
import type { Api } from "../protocol/messages.ts";
import type { Pool } from "./scenario.ts";

const MOVED = ["NOT_COORDINATOR", "COORDINATOR_NOT_AVAILABLE"] as const;
const LOADING = "COORDINATOR_LOAD_IN_PROGRESS";
const OUT_OF_DATE = ["REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID", "FENCED_INSTANCE_ID"] as const;
const ON_ANY_REQUEST = ["GROUP_AUTHORIZATION_FAILED", "UNKNOWN_SERVER_ERROR"] as const;

/**
 * What Kafka can answer to a well-formed request. A coordinator that is loading accepts every Heartbeat.
 */
export const KAFKA_ERRORS = {
  FindCoordinator: ["COORDINATOR_NOT_AVAILABLE", ...ON_ANY_REQUEST],
  JoinGroup: [
    ...MOVED,
    LOADING,
    "REBALANCE_IN_PROGRESS",
    "UNKNOWN_MEMBER_ID",
    "FENCED_INSTANCE_ID",
    "GROUP_MAX_SIZE_REACHED",
    "INCONSISTENT_GROUP_PROTOCOL",
    "INVALID_SESSION_TIMEOUT",
    ...ON_ANY_REQUEST,
  ],
  SyncGroup: [...MOVED, LOADING, ...OUT_OF_DATE, ...ON_ANY_REQUEST],
  Heartbeat: [...MOVED, ...OUT_OF_DATE, ...ON_ANY_REQUEST],
  LeaveGroup: [...MOVED, LOADING, "UNKNOWN_MEMBER_ID", ...ON_ANY_REQUEST],
  ConsumerGroupHeartbeat: [
    ...MOVED,
    LOADING,
    "UNKNOWN_MEMBER_ID",
    "FENCED_MEMBER_EPOCH",
    "FENCED_INSTANCE_ID",
    "UNRELEASED_INSTANCE_ID",
    "GROUP_ID_NOT_FOUND",
    "GROUP_MAX_SIZE_REACHED",
    "UNSUPPORTED_ASSIGNOR",
    ...ON_ANY_REQUEST,
  ],
  OffsetCommit: [
    ...MOVED,
    LOADING,
    ...OUT_OF_DATE,
    "STALE_MEMBER_EPOCH",
    "OFFSET_METADATA_TOO_LARGE",
    ...ON_ANY_REQUEST,
  ],
  OffsetFetch: [
    ...MOVED,
    LOADING,
    "UNSTABLE_OFFSET_COMMIT",
    "UNKNOWN_MEMBER_ID",
    "STALE_MEMBER_EPOCH",
    ...ON_ANY_REQUEST,
  ],
} as const satisfies Partial<Record<Api, readonly ErrorName[]>>;

/** A request that is about a group. */
export type GroupApi = keyof typeof KAFKA_ERRORS;
export const GROUP_API_NAMES = Object.keys(KAFKA_ERRORS) as GroupApi[];

export function isGroupApi(api: string): api is GroupApi {
  return Object.hasOwn(KAFKA_ERRORS, api);
}

/** Each pattern matches a request and an error, with a space between them. */
const ONLY_UNDER = {
  classic: /^(JoinGroup|SyncGroup|Heartbeat|LeaveGroup) |^OffsetCommit (REBALANCE_IN|ILLEGAL_GEN|FENCED_INSTANCE)/,
  consumer: /^ConsumerGroupHeartbeat |STALE_MEMBER_EPOCH|^OffsetFetch UNKNOWN_MEMBER_ID/,
};

/** Why Kafka would never give this error to a member with these settings, or null if it can. */
export function whyImpossible(api: GroupApi, error: ErrorName, config: Pool["config"]): string | null {
  const protocol = config["group.protocol"];
  if (ONLY_UNDER[protocol === "classic" ? "consumer" : "classic"].test(`${api} ${error}`))
    return `it uses group.protocol=${protocol}`;
  const needsInstanceId = error === "FENCED_INSTANCE_ID" || error === "UNRELEASED_INSTANCE_ID";
  return needsInstanceId && config["group.instance.id"] === null ? "it has no group.instance.id" : null;
}

/** Whether the lab's member reacts to this error as the source of the client that it stands for does. */
export function isModelled(client: Pool["client"], api: GroupApi, error: ErrorName): boolean {
  if (client === "app" || api === "LeaveGroup") return true;
  // These reach the application as exceptions, and what follows is its own choice.
  if ([...ON_ANY_REQUEST, "OFFSET_METADATA_TOO_LARGE"].includes(error)) return false;
  if (api === "SyncGroup" && error === LOADING) return false;
  if (client === "java") return true;
  // KafkaJS restarts its consumer after most other errors, or after a few of them in a row.
  if (client === "kafkajs")
    return api !== "OffsetFetch" && (error === "NOT_COORDINATOR" || (OUT_OF_DATE as readonly string[]).includes(error));
  // librdkafka does not rejoin after this commit, and its versions differ in what they do at an out-of-date epoch.
  if (api === "OffsetCommit") return error !== "REBALANCE_IN_PROGRESS" && error !== "STALE_MEMBER_EPOCH";
  return api !== "OffsetFetch" || (error !== "STALE_MEMBER_EPOCH" && error !== "UNKNOWN_MEMBER_ID");
}
