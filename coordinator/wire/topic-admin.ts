// Creates, grows and deletes topics for clients.
import { emptyTopic } from "../../model/scenario.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import { NO_TOPIC_ID } from "../../protocol/messages.ts";
import { isKafkaName } from "../../protocol/partitions.ts";
import type { PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";
import type { Topics } from "../topics.ts";
import { topicConfigs } from "./configs.ts";
import type { GroupAdmin } from "./group-admin.ts";
import { labRefusal } from "./lab-refusals.ts";
import type { WirePorts } from "./request.ts";

/** Over all topics. */
const MAX_PARTITIONS = 100_000;
/** Kafka's `num.partitions`. */
const DEFAULT_PARTITIONS = 1;
/** As a number of partitions or replicas, this asks for the broker's default. */
const USE_DEFAULT = -1;
const FIRST_DELETE_VERSION_WITH_IDS = 6;

const TOO_MANY_PARTITIONS = labRefusal(
  Code.POLICY_VIOLATION,
  `rebalance-lab holds at most ${MAX_PARTITIONS} partitions. Create fewer.`,
);

function failure(errorCode: ErrorCode, errorMessage: string): { errorCode: ErrorCode; errorMessage: string } {
  return { errorCode, errorMessage };
}

export class TopicAdmin {
  constructor(
    private readonly topics: Topics,
    private readonly groupAdmin: GroupAdmin,
    private readonly report: WirePorts["report"],
  ) {}

  /** Any replication factor is accepted, so that production settings work. The lab still keeps one replica. */
  createTopics({ topics, validateOnly }: WireRequestBody<"CreateTopics">): PartialReply<"CreateTopics"> {
    return {
      topics: topics.map(({ name, numPartitions, replicationFactor, assignments, configs }) => {
        const partitions = numPartitions === USE_DEFAULT ? assignments.length || DEFAULT_PARTITIONS : numPartitions;
        const refusal = this.#checkNewTopic(name, partitions, replicationFactor);
        if (refusal) return { name, ...refusal };
        const given = new Map(configs.flatMap(({ name, value }) => (value === null ? [] : [[name, value] as const])));
        const settings = { numPartitions: partitions, replicationFactor: 1, configs: topicConfigs(given) };
        if (validateOnly) return { name, errorMessage: null, ...settings };
        const log = this.topics.create(emptyTopic(name, partitions), [...given]);
        this.report({ type: "topic-created", topic: name, partitions });
        return { name, errorMessage: null, ...settings, topicId: log.id };
      }),
    };
  }

  /** Creates the missing topics that a Metadata request names, as Kafka's `auto.create.topics.enable` does. */
  createAutomatically({ topics, allowAutoTopicCreation }: WireRequestBody<"Metadata">): void {
    if (!allowAutoTopicCreation) return;
    for (const { name } of topics ?? []) {
      if (name === null || this.#checkNewTopic(name, DEFAULT_PARTITIONS, USE_DEFAULT)) continue;
      this.topics.create(emptyTopic(name, DEFAULT_PARTITIONS), []);
      this.report({ type: "topic-created", topic: name, partitions: DEFAULT_PARTITIONS, automatic: true });
    }
  }

  createPartitions({ topics, validateOnly }: WireRequestBody<"CreatePartitions">): PartialReply<"CreatePartitions"> {
    return {
      results: topics.map(({ name, count, assignments }) => {
        const log = this.topics.named(name);
        if (!log) return { name, errorCode: Code.UNKNOWN_TOPIC_OR_PARTITION };
        const added = count - log.partitionCount;
        if (added <= 0) {
          return { name, ...failure(Code.INVALID_PARTITIONS, `Topic already has ${log.partitionCount} partition(s).`) };
        }
        if (assignments && assignments.length !== added) {
          const message = `${added} new partition(s) need as many replica assignments.`;
          return { name, ...failure(Code.INVALID_REPLICA_ASSIGNMENT, message) };
        }
        if (this.topics.partitionCount + added > MAX_PARTITIONS) return { name, ...TOO_MANY_PARTITIONS };
        if (validateOnly) return { name };
        this.topics.addPartitions(log, count);
        this.report({ type: "topic-changed", topic: name, partitions: count, rate: log.rate, byClient: true });
        return { name };
      }),
    };
  }

  deleteTopics(body: WireRequestBody<"DeleteTopics">, apiVersion: number): PartialReply<"DeleteTopics"> {
    const withIds = apiVersion >= FIRST_DELETE_VERSION_WITH_IDS;
    const asked = withIds ? body.topics : body.topicNames.map((name) => ({ name, topicId: NO_TOPIC_ID }));
    return {
      responses: asked.map(({ name, topicId }) => {
        if ((name === null) === (topicId === NO_TOPIC_ID)) {
          return { name, topicId, ...failure(Code.INVALID_REQUEST, "Give either a topic's name or its id.") };
        }
        const log = name === null ? this.topics.withId(topicId) : this.topics.named(name);
        const errorCode = name === null ? Code.UNKNOWN_TOPIC_ID : Code.UNKNOWN_TOPIC_OR_PARTITION;
        if (!log) return { name, topicId, errorCode };
        const topic = log.spec.name;
        if (log.generates || log.readByLabMembers) {
          const message = `rebalance-lab cannot delete ${topic}. Delete only topics that have no rate or backlog, and that the lab's own members do not read.`;
          return { name: topic, topicId: log.id, ...labRefusal(Code.POLICY_VIOLATION, message) };
        }
        this.groupAdmin.deleteTopicOffsets(log);
        this.topics.delete(log);
        this.report({ type: "topic-deleted", topic });
        return { name: topic, topicId: log.id };
      }),
    };
  }

  #checkNewTopic(name: string, partitions: number, replicationFactor: number): ReturnType<typeof failure> | null {
    if (!isKafkaName(name)) return failure(Code.INVALID_TOPIC_EXCEPTION, "The topic's name is not legal.");
    if (this.topics.named(name)) return failure(Code.TOPIC_ALREADY_EXISTS, `Topic '${name}' already exists.`);
    if (partitions < 1) return failure(Code.INVALID_PARTITIONS, "A topic needs at least one partition.");
    if (replicationFactor < 1 && replicationFactor !== USE_DEFAULT) {
      return failure(Code.INVALID_REPLICATION_FACTOR, "The replication factor must be at least 1, or -1.");
    }
    return this.topics.partitionCount + partitions > MAX_PARTITIONS ? TOO_MANY_PARTITIONS : null;
  }
}
