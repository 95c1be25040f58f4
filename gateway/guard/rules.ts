// What each request changes, and how it is refused. A request that names several things is refused only for those that
// are not the run's, as Kafka does when an ACL denies some of them.
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { KafkaApi, PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";

/** Spread this into a reply. The encoder skips the message where the reply has no field for it. */
export interface Refusal {
  errorCode: ErrorCode;
  errorMessage: string;
}

/** Each check returns null if the change is allowed. With `creates`, a name that is still free becomes the run's. */
export interface Checks {
  topic(name: string, change: "records" | "settings"): Refusal | null;
  topicWithId(id: string, change: "records" | "settings"): Refusal | null;
  /** Kafka never changes a topic that it is asked to create again, so this refuses nothing. */
  newTopic(name: string, how: "asked" | "automatic"): void;
  group(id: string | null, creates?: "creates"): Refusal | null;
  transactionalId(id: string | null, creates?: "creates"): Refusal | null;
  /** `what` belongs to the whole cluster, so a program may never change it. */
  cluster(what: string): Refusal;
}

export interface Verdict<A extends KafkaApi> {
  /** Answers what was refused. */
  reply: PartialReply<A>;
  /** The request without what was refused, if anything remains. */
  rest?: WireRequestBody<A>;
}

/** Returns null if the request may pass as it is. */
type Rule<A extends KafkaApi> = (body: WireRequestBody<A>, check: Checks, version: number) => Verdict<A> | null;

const TOPIC_RESOURCE = 2;
const FIRST_PRODUCE_WITH_IDS = 13;
const FIRST_DELETE_WITH_IDS = 6;

function whole<Reply>(refusal: Refusal | null, replyOf: (refusal: Refusal) => Reply): { reply: Reply } | null {
  return refusal && { reply: replyOf(refusal) };
}

/** Checks each item of one of the request's lists. */
function each<Body, Field extends keyof Body, Reply>(
  body: Body,
  field: Field,
  refusalOf: (item: ItemOf<Body[Field]>) => Refusal | null,
  replyOf: (refused: [ItemOf<Body[Field]>, Refusal][]) => Reply,
): { reply: Reply; rest?: Body } | null {
  const allowed: ItemOf<Body[Field]>[] = [];
  const refused: [ItemOf<Body[Field]>, Refusal][] = [];
  for (const item of body[field] as ItemOf<Body[Field]>[]) {
    const refusal = refusalOf(item);
    if (refusal) refused.push([item, refusal]);
    else allowed.push(item);
  }
  if (refused.length === 0) return null;
  return { reply: replyOf(refused), ...(allowed.length > 0 && { rest: { ...body, [field]: allowed } }) };
}

type ItemOf<List> = List extends (infer Item)[] ? Item : never;

function firstOf(refusals: (Refusal | null)[]): Refusal | null {
  return refusals.find((refusal) => refusal !== null) ?? null;
}

function failEachPartition({ name, partitions }: NamedPartitions, refusal: Refusal): NamedPartitions {
  return { name, partitions: partitions.map(({ partitionIndex }) => ({ partitionIndex, ...refusal })) };
}

interface NamedPartitions {
  name: string;
  partitions: { partitionIndex: number }[];
}

function inGroup(creates?: "creates") {
  return ({ groupId }: { groupId: string | null }, check: Checks): { reply: Refusal } | null =>
    whole(check.group(groupId, creates), (refusal) => refusal);
}

function alterConfigs<Body extends { resources: { resourceType: number; resourceName: string }[] }>(
  body: Body,
  check: Checks,
): { reply: PartialReply<"AlterConfigs">; rest?: Body } | null {
  type Resource = Body["resources"][number];
  // A group's config would outlive the group, so it counts as the cluster's.
  const refusalOf = ({ resourceType, resourceName }: Resource): Refusal | null =>
    resourceType === TOPIC_RESOURCE
      ? check.topic(resourceName, "settings")
      : check.cluster("the configs of brokers, groups or client metrics");
  return each(body, "resources", refusalOf as never, (refused) => ({
    responses: (refused as [Resource, Refusal][]).map(([resource, refusal]) => ({ ...resource, ...refusal })),
  }));
}

export const RULES: { [A in KafkaApi]?: Rule<A> } = {
  Produce(body, check, version) {
    const ofTransaction = check.transactionalId(body.transactionalId);
    if (ofTransaction && body.topicData.length === 0) return { reply: {} };
    return each(
      body,
      "topicData",
      ({ name, topicId }) =>
        ofTransaction ??
        (version >= FIRST_PRODUCE_WITH_IDS ? check.topicWithId(topicId, "records") : check.topic(name, "records")),
      (refused) => ({
        responses: refused.map(([{ name, topicId, partitionData }, refusal]) => ({
          name,
          topicId,
          partitionResponses: partitionData.map(({ index }) => ({ index, baseOffset: -1, ...refusal })),
        })),
      }),
    );
  },

  Metadata({ topics, allowAutoTopicCreation }, check) {
    if (allowAutoTopicCreation) for (const { name } of topics ?? []) if (name) check.newTopic(name, "automatic");
    return null;
  },
  CreateTopics({ topics, validateOnly }, check) {
    if (!validateOnly) for (const { name } of topics) check.newTopic(name, "asked");
    return null;
  },
  DeleteTopics(body, check, version) {
    if (version < FIRST_DELETE_WITH_IDS) {
      return each(
        body,
        "topicNames",
        (name) => check.topic(name, "records"),
        (refused) => ({ responses: refused.map(([name, refusal]) => ({ name, ...refusal })) }),
      );
    }
    return each(
      body,
      "topics",
      ({ name, topicId }) => (name === null ? check.topicWithId(topicId, "records") : check.topic(name, "records")),
      (refused) => ({ responses: refused.map(([topic, refusal]) => ({ ...topic, ...refusal })) }),
    );
  },
  DeleteRecords: (body, check) =>
    each(
      body,
      "topics",
      ({ name }) => check.topic(name, "records"),
      (refused) => ({ topics: refused.map(([topic, refusal]) => failEachPartition(topic, refusal)) }),
    ),
  CreatePartitions: (body, check) =>
    each(
      body,
      "topics",
      ({ name }) => check.topic(name, "settings"),
      (refused) => ({ results: refused.map(([{ name }, refusal]) => ({ name, ...refusal })) }),
    ),
  AlterConfigs: alterConfigs,
  IncrementalAlterConfigs: alterConfigs,
  AlterPartitionReassignments: (body, check) =>
    each(
      body,
      "topics",
      ({ name }) => check.topic(name, "settings"),
      (refused) => ({ responses: refused.map(([topic, refusal]) => failEachPartition(topic, refusal)) }),
    ),
  ElectLeaders(body, check) {
    if (body.topicPartitions === null) return { reply: check.cluster("the leaders of all partitions") };
    return each(
      body,
      "topicPartitions",
      ({ topic }) => check.topic(topic, "settings"),
      (refused) => ({
        replicaElectionResults: refused.map(([{ topic, partitions }, refusal]) => ({
          topic,
          partitionResult: partitions.map((partitionId) => ({ partitionId, ...refusal })),
        })),
      }),
    );
  },
  AlterReplicaLogDirs({ dirs }, check) {
    const topics = dirs.flatMap((dir) => dir.topics);
    return whole(firstOf(topics.map(({ name }) => check.topic(name, "settings"))), (refusal) => ({
      results: topics.map(({ name, partitions }) => ({
        topicName: name,
        partitions: partitions.map((partitionIndex) => ({ partitionIndex, ...refusal })),
      })),
    }));
  },

  JoinGroup: inGroup("creates"),
  SyncGroup: inGroup(),
  Heartbeat: inGroup(),
  LeaveGroup: inGroup(),
  ConsumerGroupHeartbeat: inGroup("creates"),
  // A commit changes only its group, so the run's groups may commit offsets of any topic.
  OffsetCommit: ({ groupId, topics }, check) =>
    whole(check.group(groupId, "creates"), (refusal) => ({
      topics: topics.map((topic) => failEachPartition(topic, refusal)),
    })),
  OffsetDelete: inGroup(),
  DeleteGroups: (body, check) =>
    each(
      body,
      "groupsNames",
      (groupId) => check.group(groupId),
      (refused) => ({ results: refused.map(([groupId, refusal]) => ({ groupId, ...refusal })) }),
    ),

  ShareGroupHeartbeat: inGroup("creates"),
  ShareFetch: inGroup(),
  ShareAcknowledge: inGroup(),
  AlterShareGroupOffsets: inGroup("creates"),
  DeleteShareGroupOffsets: inGroup(),
  StreamsGroupHeartbeat({ groupId, topology }, check) {
    const refusal = check.group(groupId, "creates");
    if (refusal) return { reply: refusal };
    // Under this protocol the broker creates the application's internal topics.
    for (const { stateChangelogTopics, repartitionSourceTopics } of topology?.subtopologies ?? []) {
      for (const { name } of [...stateChangelogTopics, ...repartitionSourceTopics]) check.newTopic(name, "asked");
    }
    return null;
  },
  StreamsGroupTopologyDescriptionUpdate: inGroup(),

  InitProducerId: ({ transactionalId }, check) =>
    whole(check.transactionalId(transactionalId, "creates"), (refusal) => refusal),
  // The end of a transaction writes a marker to each of its partitions.
  AddPartitionsToTxn({ v3AndBelowTransactionalId, v3AndBelowTopics }, check) {
    const ofTransaction = check.transactionalId(v3AndBelowTransactionalId);
    const refusals = v3AndBelowTopics.map(({ name }) => ofTransaction ?? check.topic(name, "records"));
    return whole(ofTransaction ?? firstOf(refusals), () => ({
      resultsByTopicV3AndBelow: v3AndBelowTopics.map(({ name, partitions }, index) => {
        const partitionErrorCode = refusals[index]?.errorCode ?? Code.OPERATION_NOT_ATTEMPTED;
        return {
          name,
          resultsByPartition: partitions.map((partitionIndex) => ({ partitionIndex, partitionErrorCode })),
        };
      }),
    }));
  },
  AddOffsetsToTxn: ({ transactionalId, groupId }, check) =>
    whole(check.transactionalId(transactionalId) ?? check.group(groupId), (refusal) => refusal),
  TxnOffsetCommit: ({ transactionalId, groupId, topics }, check) =>
    whole(check.transactionalId(transactionalId) ?? check.group(groupId, "creates"), (refusal) => ({
      topics: topics.map((topic) => failEachPartition(topic, refusal)),
    })),
  EndTxn: ({ transactionalId }, check) => whole(check.transactionalId(transactionalId), (refusal) => refusal),
  WriteTxnMarkers({ markers }, check) {
    const refusals = markers.flatMap(({ topics }) => topics.map(({ name }) => check.topic(name, "records")));
    return whole(firstOf(refusals), (refusal) => ({
      markers: markers.map(({ producerId, topics }) => ({
        producerId,
        topics: topics.map(({ name, partitionIndexes }) => ({
          name,
          partitions: partitionIndexes.map((partitionIndex) => ({ partitionIndex, ...refusal })),
        })),
      })),
    }));
  },

  CreateAcls: ({ creations }, check) =>
    whole(check.cluster("ACLs"), (refusal) => ({ results: creations.map(() => refusal) })),
  DeleteAcls: ({ filters }, check) =>
    whole(check.cluster("ACLs"), (refusal) => ({ filterResults: filters.map(() => refusal) })),
  AlterClientQuotas: ({ entries }, check) =>
    whole(check.cluster("quotas"), (refusal) => ({ entries: entries.map(({ entity }) => ({ entity, ...refusal })) })),
  AlterUserScramCredentials: ({ deletions, upsertions }, check) =>
    whole(check.cluster("credentials"), (refusal) => ({
      results: [...deletions, ...upsertions].map(({ name }) => ({ user: name, ...refusal })),
    })),
  UpdateFeatures: (_, check) => ({ reply: check.cluster("feature levels") }),
  UnregisterBroker: (_, check) => ({ reply: check.cluster("the set of brokers") }),
};
