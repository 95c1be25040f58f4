// The cluster that a real client sees: its APIs, its nodes and its topics.
import type { Address, Advertised } from "../../ipc/child.ts";
import { emptyTopic } from "../../model/scenario.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import { NO_TOPIC_ID } from "../../protocol/messages.ts";
import { isKafkaName } from "../../protocol/partitions.ts";
import { type PartialReply, WIRE_APIS, type WireRequestBody } from "../../protocol/wire/apis.ts";
import { isServed } from "../../protocol/wire/frames.ts";
import type { Topics } from "../topics.ts";
import type { WirePorts, WireRequest } from "./request.ts";

const CLUSTER_ID = "rebalance-lab";
const DATA_NODE = 1;
const COORDINATOR_NODE = 2;
const REPLICAS = [DATA_NODE];
const GROUP_KEY = 0;
/** No client may create a topic that takes the broker beyond this. */
const MAX_PARTITIONS = 100_000;

const API_KEYS = Object.values(WIRE_APIS)
  .map(({ key, versions }) => ({ apiKey: key, minVersion: versions[0], maxVersion: versions[1] }))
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

export function metadata(topics: Topics, request: WireRequest<"Metadata">): PartialReply<"Metadata"> {
  const advertised = request.advertised();
  const coordinator = coordinatorNode(advertised);
  const { body, apiVersion } = request;
  // Version 0 has no null, so there an empty list asks for every topic.
  const asked = apiVersion === 0 && body.topics?.length === 0 ? null : body.topics;
  // Java asks by id with an empty name.
  const byNameOrId = asked?.map(({ name, topicId }) =>
    name || topicId === NO_TOPIC_ID ? { name } : { name: null, topicId },
  );
  return {
    brokers: [{ nodeId: DATA_NODE, ...advertised.data }, ...(coordinator.nodeId === DATA_NODE ? [] : [coordinator])],
    clusterId: CLUSTER_ID,
    controllerId: DATA_NODE,
    topics: topics.metadata({ topics: byNameOrId ?? null }).topics.map((topic) => ({
      ...topic,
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
  const found =
    body.keyType === GROUP_KEY
      ? { errorMessage: null, ...coordinatorNode(advertised()) }
      : {
          errorCode: Code.INVALID_REQUEST,
          errorMessage: "rebalance-lab has no transactions or share groups.",
          nodeId: -1,
          port: -1,
        };
  return { ...found, coordinators: body.coordinatorKeys.map((key) => ({ key, ...found })) };
}

/** Configs are accepted and have no effect. */
export function createTopics(
  topics: Topics,
  request: WireRequestBody<"CreateTopics">,
  report: WirePorts["report"],
): PartialReply<"CreateTopics"> {
  let room = MAX_PARTITIONS - topics.partitionCount;
  return {
    topics: request.topics.map(({ name, numPartitions, replicationFactor, assignments }) => {
      const refuse = (errorCode: ErrorCode, errorMessage: string) => ({ name, errorCode, errorMessage });
      // -1 asks for the broker's default, which is 1 for both.
      const partitions = numPartitions === -1 ? assignments.length || 1 : numPartitions;
      if (!isKafkaName(name)) return refuse(Code.INVALID_TOPIC_EXCEPTION, "The topic's name is not legal.");
      if (topics.named(name)) return refuse(Code.TOPIC_ALREADY_EXISTS, `Topic '${name}' already exists.`);
      if (partitions < 1) return refuse(Code.INVALID_PARTITIONS, "A topic needs at least one partition.");
      if (Math.abs(replicationFactor) !== 1) {
        return refuse(Code.INVALID_REPLICATION_FACTOR, "rebalance-lab keeps one replica.");
      }
      if (partitions > room) {
        return refuse(Code.POLICY_VIOLATION, `rebalance-lab creates at most ${MAX_PARTITIONS} partitions.`);
      }
      const accepted = { name, errorMessage: null, numPartitions: partitions, replicationFactor: 1 };
      if (request.validateOnly) return accepted;
      room -= partitions;
      const log = topics.create(emptyTopic(name, partitions));
      report({ type: "topic-created", topic: name, partitions });
      return { ...accepted, topicId: log.id };
    }),
  };
}
