// The configs that DescribeConfigs returns.
import { Code } from "../../protocol/errors.ts";
import type { PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";
import type { Coordinator } from "../coordinator.ts";
import type { TopicLog } from "../topic-log.ts";
import { isNodeId } from "./cluster.ts";

const TOPIC_RESOURCE = 2;
const BROKER_RESOURCE = 4;
/** Kafka's numbers for where a config's value comes from. */
const Source = { TOPIC: 1, BROKER_FILE: 4, DEFAULT: 5 };
const DEFAULT_MAX_MESSAGE_BYTES = 1_048_588;

type Values = Record<string, unknown>;

/** Kafka's defaults, for the configs that clients commonly read. */
const TOPIC_DEFAULTS: Values = {
  "cleanup.policy": "delete",
  "compression.type": "producer",
  "delete.retention.ms": 86_400_000,
  "max.message.bytes": DEFAULT_MAX_MESSAGE_BYTES,
  "message.timestamp.type": "CreateTime",
  "min.compaction.lag.ms": 0,
  "min.insync.replicas": 1,
  "retention.bytes": -1,
  "retention.ms": 604_800_000,
  "segment.bytes": 2 ** 30,
  "segment.ms": 604_800_000,
};
const BROKER_DEFAULTS: Values = {
  "auto.create.topics.enable": true,
  "default.replication.factor": 1,
  "delete.topic.enable": true,
  "log.cleanup.policy": "delete",
  "log.message.timestamp.type": "CreateTime",
  "message.max.bytes": DEFAULT_MAX_MESSAGE_BYTES,
  "min.insync.replicas": 1,
  "num.partitions": 1,
};

/** This is the only topic config that has an effect. */
export function maxMessageBytes({ configs }: TopicLog): number {
  return Number(configs.get("max.message.bytes")) || DEFAULT_MAX_MESSAGE_BYTES;
}

function listConfigs(defaults: Values, given: Map<string, unknown>, source: number) {
  return Array.from(new Map([...Object.entries(defaults), ...given]), ([name, value]) => ({
    name,
    value: String(value),
    configSource: given.has(name) ? source : Source.DEFAULT,
    documentation: null,
  }));
}

export function topicConfigs(given: Map<string, string>): ReturnType<typeof listConfigs> {
  return listConfigs(TOPIC_DEFAULTS, given, Source.TOPIC);
}

export function describeConfigs(
  { topics, spec }: Coordinator,
  { resources }: WireRequestBody<"DescribeConfigs">,
): PartialReply<"DescribeConfigs"> {
  const brokerConfigs = listConfigs(BROKER_DEFAULTS, new Map(Object.entries(spec.settings)), Source.BROKER_FILE);
  // A resource that is asked for twice is answered once, so that a small request cannot cause a huge reply.
  const distinct = new Map(resources.map((each) => [`${each.resourceType} ${each.resourceName}`, each]));
  return {
    results: Array.from(distinct.values(), ({ resourceType, resourceName, configurationKeys }) => {
      const resource = { resourceType, resourceName, errorMessage: null };
      let configs: ReturnType<typeof listConfigs> = [];
      if (resourceType === TOPIC_RESOURCE) {
        const log = topics.named(resourceName);
        if (!log) return { ...resource, errorCode: Code.UNKNOWN_TOPIC_OR_PARTITION };
        configs = topicConfigs(log.configs);
      } else if (resourceType === BROKER_RESOURCE && isNodeId(resourceName)) {
        configs = brokerConfigs;
      }
      const wanted = new Set(configurationKeys);
      return { ...resource, configs: configs.filter(({ name }) => wanted.size === 0 || wanted.has(name)) };
    }),
  };
}
