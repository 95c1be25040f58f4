// Finds and removes what a run has left on a cluster because its runner was killed.

import { KafkaClient, retryOn } from "../../gateway/client/kafka-client.ts";
import { endOffsets } from "../../gateway/client/offsets.ts";
import type { Address } from "../../ipc/child.ts";
import type { NameClaim } from "../../model/control.ts";
import { Code } from "../../protocol/errors.ts";
import { readRecords } from "../../protocol/wire/batch-records.ts";
import { fetchedBatches } from "../../protocol/wire/fetched-batches.ts";
import { writeBatch } from "../../protocol/wire/record-batch.ts";
import { CLIENT_ID, readClusterFacts } from "./cluster-facts.ts";
import {
  ADMIN_TIMEOUT_MS,
  createTopics,
  deleteGroup,
  deleteTopics,
  expectDone,
  listGroups,
  listTopics,
  retireTransactionalId,
} from "./cluster-names.ts";

export const RUN_NAME_START = "rebalance-lab-";
const RUN_NAME = /^rebalance-lab-[\da-f]{8}(?=-)/;
const LIST_TOPIC_END = "-fixed-names";
const MAX_LIST_BYTES = 2 ** 20;

/** What a run has created under names that are not unique to it. */
interface FixedNames {
  /** A topic of the same name with another id is somebody else's. */
  topics: [name: string, topicId: string][];
  groups: string[];
  transactionalIds: string[];
}

export interface Leftovers {
  /** The run's name, with which the names that are unique to it begin. */
  name: string;
  topics: string[];
  groups: string[];
  transactionalIds: string[];
}

/** A topic that is named after the run. Its last record lists the run's fixed names, as JSON. */
export class NameList {
  #written = "";

  static async create(kafka: KafkaClient, runName: string): Promise<NameList> {
    const topic = runName + LIST_TOPIC_END;
    await createTopics(kafka, [{ name: topic, partitions: 1, configs: { "retention.ms": "-1" } }]);
    return new NameList(kafka, topic);
  }

  private constructor(
    private readonly kafka: KafkaClient,
    private readonly topic: string,
  ) {}

  async update(owned: Record<NameClaim["kind"], Set<string>>): Promise<void> {
    const { kafka, topic } = this;
    const { topics } = await kafka.retrying(() => kafka.metadata([...owned.topic].sort()));
    const names: FixedNames = {
      topics: topics.flatMap(({ name, topicId, errorCode }) =>
        errorCode === Code.NONE ? [[name ?? "", topicId]] : [],
      ),
      groups: [...owned.group],
      transactionalIds: [...owned["transactional-id"]],
    };
    names.topics.sort();
    const value = JSON.stringify(names);
    if (value === this.#written) return;
    const { bytes } = writeBatch(0, [{ timestamp: Date.now(), key: null, value, headers: [] }]);
    const topicData = [{ name: topic, partitionData: [{ index: 0, records: bytes }] }];
    await kafka.retrying(async () => {
      const request = { acks: -1, timeoutMs: ADMIN_TIMEOUT_MS, topicData };
      const { responses } = await kafka.sendTo(await kafka.leaderOf({ topic, partition: 0 }), "Produce", request);
      for (const { errorCode } of responses.flatMap(({ partitionResponses }) => partitionResponses))
        expectDone(`write to ${topic}`, errorCode);
    });
    this.#written = value;
  }
}

async function readNameList(kafka: KafkaClient, topic: string): Promise<FixedNames | null> {
  const [end] = await endOffsets(kafka, [{ topic, partition: 0 }]);
  if (!end?.offset) return null;
  const topics = [
    { topic, partitions: [{ partition: 0, fetchOffset: end.offset - 1, partitionMaxBytes: MAX_LIST_BYTES }] },
  ];
  return kafka.retrying(async () => {
    const { responses } = await kafka.sendTo(await kafka.leaderOf({ topic, partition: 0 }), "Fetch", { topics });
    const { errorCode = Code.NONE, records } = responses[0]?.partitions[0] ?? {};
    retryOn(errorCode);
    const [batch] = fetchedBatches(records ?? new Uint8Array());
    const [record] = batch ? readRecords(batch.bytes, batch) : [];
    return record?.value ? JSON.parse(record.value.toString()) : null;
  });
}

/** Whether somebody has used the group since: it has offsets in a topic that is not the run's. */
async function isReused(kafka: KafkaClient, groupId: string, runTopics: string[]): Promise<boolean> {
  const request = { groupId, topics: null };
  const reply = await kafka.sendToCoordinator(groupId, "OffsetFetch", request, ({ errorCode }) => [errorCode], {
    maxVersion: 7,
  });
  return reply.errorCode !== Code.NONE || reply.topics.some(({ name }) => !runTopics.includes(name));
}

/** The runs that have names on the cluster. A run that is still playing is among them. */
export async function findLeftovers(kafka: KafkaClient): Promise<Leftovers[]> {
  const [topicIds, groupTypes] = await Promise.all([listTopics(kafka), listGroups(kafka)]);
  const [allTopics, allGroups] = [[...topicIds.keys()].sort(), [...groupTypes.keys()].sort()];
  const runNames = new Set([...allTopics, ...allGroups].flatMap((name) => RUN_NAME.exec(name)?.[0] ?? []));
  const leftoversOf = async (name: string): Promise<Leftovers> => {
    const isUnique = (each: string): boolean => each.startsWith(`${name}-`);
    const fixed = topicIds.has(name + LIST_TOPIC_END) ? await readNameList(kafka, name + LIST_TOPIC_END) : null;
    const unchanged = (fixed?.topics ?? []).filter(([topic, topicId]) => topicIds.get(topic) === topicId);
    const topics = [...unchanged.map(([topic]) => topic), ...allTopics.filter(isUnique)];
    const groups = allGroups.filter(isUnique);
    for (const groupId of fixed?.groups ?? [])
      if (groupTypes.has(groupId) && !(await isReused(kafka, groupId, topics))) groups.push(groupId);
    return { name, topics, groups, transactionalIds: fixed?.transactionalIds ?? [] };
  };
  return Promise.all([...runNames].map(leftoversOf));
}

/** The list of fixed names goes last, so that a removal that fails half way can be repeated. */
export async function removeLeftovers(kafka: KafkaClient, run: Leftovers): Promise<void> {
  await Promise.all(run.transactionalIds.map((id) => retireTransactionalId(kafka, id)));
  await Promise.all(run.groups.map((groupId) => deleteGroup(kafka, groupId)));
  const isList = (topic: string): boolean => topic === run.name + LIST_TOPIC_END;
  await deleteTopics(
    kafka,
    run.topics.filter((topic) => !isList(topic)),
  );
  await deleteTopics(kafka, run.topics.filter(isList));
}

/** Connects to the cluster for as long as `use` takes. */
export async function withLeftovers(
  bootstrap: Address[],
  use: (runs: Leftovers[], remove: (run: Leftovers) => Promise<void>) => Promise<void>,
): Promise<void> {
  // This says at once, and in one line, why a cluster cannot be used.
  await readClusterFacts(bootstrap);
  const kafka = new KafkaClient(bootstrap, CLIENT_ID);
  try {
    await use(await findLeftovers(kafka), (run) => removeLeftovers(kafka, run));
  } finally {
    kafka.close();
  }
}
