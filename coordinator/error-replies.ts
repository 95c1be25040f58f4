// The reply that answers a whole group request with one error, as Kafka's `getErrorResponse` builds it.
import { isGroupApi } from "../model/refusals.ts";
import { Code, type ErrorCode } from "../protocol/errors.ts";
import type { Reply, Request } from "../protocol/messages.ts";
import type { PartialReply, WireApi, WireRequestBody } from "../protocol/wire/apis.ts";
import { refuseJoin, refuseSync } from "./classic/replies.ts";
import { refuse } from "./consumer/heartbeat-checks.ts";

/** A request in Kafka's binary format, decoded. */
interface WireCall {
  api: string;
  apiVersion: number;
  body: unknown;
}

const GROUP_KEY = 0;
const FIRST_OFFSET_FETCH_VERSION_WITH_GROUP_ERROR = 2;

export function errorReply({ api, body }: Request, errorCode: ErrorCode): Reply {
  switch (api) {
    case "JoinGroup":
      return refuseJoin(errorCode, "");
    case "SyncGroup":
      return refuseSync(errorCode);
    case "LeaveGroup":
      return { errorCode, members: [] };
    case "ConsumerGroupHeartbeat":
      return refuse(errorCode, null);
    case "OffsetFetch":
      return { errorCode, topics: [] };
    case "OffsetCommit":
      return {
        topics: body.topics.map(({ name, partitions }) => ({
          name,
          partitions: partitions.map(({ partitionIndex }) => ({ partitionIndex, errorCode })),
        })),
      };
    default:
      return { errorCode };
  }
}

/** A FindCoordinator for a transaction or a share group is no group request. */
export function isGroupRequest({ api, body }: WireCall): boolean {
  return api === "FindCoordinator" ? (body as WireRequestBody<typeof api>).keyType === GROUP_KEY : isGroupApi(api);
}

/** The reply has the fields of every version. The codec writes those of the request's version. */
export function wireErrorReply(request: WireCall, errorCode: ErrorCode): PartialReply<WireApi> {
  const { api, apiVersion } = request;
  if (api === "FindCoordinator") {
    const noNode = { errorCode, errorMessage: null, nodeId: -1, port: -1 };
    const { coordinatorKeys } = request.body as WireRequestBody<typeof api>;
    return { ...noNode, coordinators: coordinatorKeys.map((key) => ({ key, ...noNode })) };
  }
  if (api !== "OffsetFetch") return errorReply(request as Request, errorCode) as PartialReply<WireApi>;

  const body = request.body as WireRequestBody<typeof api>;
  const onPartitions =
    errorCode === Code.UNSTABLE_OFFSET_COMMIT || apiVersion < FIRST_OFFSET_FETCH_VERSION_WITH_GROUP_ERROR;
  const replyFor = (asked: typeof body.topics) => ({
    errorCode: onPartitions ? Code.NONE : errorCode,
    topics: ((onPartitions && asked) || []).map(({ name, partitionIndexes }) => ({
      name,
      partitions: partitionIndexes.map((partitionIndex) => ({
        partitionIndex,
        committedOffset: -1,
        metadata: "",
        errorCode,
      })),
    })),
  });
  return {
    ...replyFor(body.topics),
    groups: body.groups.map(({ groupId, topics }) => ({ groupId, ...replyFor(topics) })),
  };
}
