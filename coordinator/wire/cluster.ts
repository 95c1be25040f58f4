// The cluster that a real client sees: its APIs, its nodes and its topics.
import type { Address, Advertised } from "../../ipc/child.ts";
import { Code } from "../../protocol/errors.ts";
import { NO_TOPIC_ID } from "../../protocol/messages.ts";
import { isKafkaName } from "../../protocol/partitions.ts";
import { type PartialReply, WIRE_APIS } from "../../protocol/wire/apis.ts";
import type { ApiTable } from "../../protocol/wire/fields.ts";
import { isServed } from "../../protocol/wire/frames.ts";
import type { Topics } from "../topics.ts";
import { NO_SHARE_GROUPS, NO_TRANSACTIONS } from "./lab-refusals.ts";
import type { WireRequest } from "./request.ts";

const CLUSTER_ID = "rebalance-lab";
const DATA_NODE = 1;
const COORDINATOR_NODE = 2;
const REPLICAS = [DATA_NODE];
const GROUP_KEY = 0;
const TRANSACTION_KEY = 1;
const BROKER_ENDPOINT = 1;

const API_KEYS = Object.values<ApiTable>(WIRE_APIS)
  .map(({ key, versions: [min, max], advertisedFrom = min }) => ({
    apiKey: key,
    minVersion: advertisedFrom,
    maxVersion: max,
  }))
  .sort((a, b) => a.apiKey - b.apiKey);

export function apiVersions({ api, apiVersion }: WireRequest<"ApiVersions">): PartialReply<"ApiVersions"> {
  return { errorCode: isServed(api, apiVersion) ? Code.NONE : Code.UNSUPPORTED_VERSION, apiKeys: API_KEYS };
}

/**
 * Most clients keep one address per node id, and dial only the nodes that Metadata lists.
 * So a coordinator with an address of its own is a second node, which leads no partition.
 */
function coordinatorNode({ data, coordinator }: Advertised): Address & { nodeId: number } {
  const apart = data.host !== coordinator.host || data.port !== coordinator.port;
  return { nodeId: apart ? COORDINATOR_NODE : DATA_NODE, ...coordinator };
}

function nodes(advertised: Advertised): (Address & { nodeId: number })[] {
  const coordinator = coordinatorNode(advertised);
  return [{ nodeId: DATA_NODE, ...advertised.data }, ...(coordinator.nodeId === DATA_NODE ? [] : [coordinator])];
}

export function isNodeId(name: string): boolean {
  return [DATA_NODE, COORDINATOR_NODE].map(String).includes(name);
}

export function metadata(topics: Topics, request: WireRequest<"Metadata">): PartialReply<"Metadata"> {
  const { body, apiVersion } = request;
  // Version 0 has no null, so there an empty list asks for every topic.
  const asked = apiVersion === 0 && body.topics?.length === 0 ? null : body.topics;
  // Java asks by id with an empty name.
  const byNameOrId = asked?.map(({ name, topicId }) =>
    name || topicId === NO_TOPIC_ID ? { name } : { name: null, topicId },
  );
  return {
    brokers: nodes(request.advertised()),
    clusterId: CLUSTER_ID,
    controllerId: DATA_NODE,
    topics: topics.metadata({ topics: byNameOrId ?? null }).topics.map((topic) => ({
      ...topic,
      errorCode: topic.name !== null && !isKafkaName(topic.name) ? Code.INVALID_TOPIC_EXCEPTION : topic.errorCode,
      partitions: topic.partitions.map(({ partitionIndex }) => ({
        partitionIndex,
        leaderId: DATA_NODE,
        leaderEpoch: 0,
        replicaNodes: REPLICAS,
        isrNodes: REPLICAS,
      })),
    })),
  };
}

export function findCoordinator({ body, advertised }: WireRequest<"FindCoordinator">): PartialReply<"FindCoordinator"> {
  const refusal = body.keyType === TRANSACTION_KEY ? NO_TRANSACTIONS : NO_SHARE_GROUPS;
  const found =
    body.keyType === GROUP_KEY
      ? { errorMessage: null, ...coordinatorNode(advertised()) }
      : { ...refusal, nodeId: -1, port: -1 };
  return { ...found, coordinators: body.coordinatorKeys.map((key) => ({ key, ...found })) };
}

export function describeCluster({ body, advertised }: WireRequest<"DescribeCluster">): PartialReply<"DescribeCluster"> {
  if (body.endpointType !== BROKER_ENDPOINT) {
    return { errorCode: Code.MISMATCHED_ENDPOINT_TYPE, errorMessage: "This is a broker, not a controller." };
  }
  const brokers = nodes(advertised()).map(({ nodeId, host, port }) => ({ brokerId: nodeId, host, port }));
  return { clusterId: CLUSTER_ID, controllerId: DATA_NODE, brokers };
}
