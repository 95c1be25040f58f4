// The list that a run keeps on the cluster of what it has created under names that are not unique to it.
import { FROM_LEADER_ONLY, type KafkaClient } from "../../gateway/client/kafka-client.ts";
import { Code } from "../../protocol/errors.ts";
import { readRecords } from "../../protocol/wire/batch-records.ts";
import { fetchedBatches } from "../../protocol/wire/fetched-batches.ts";
import { writeBatch } from "../../protocol/wire/record-batch.ts";
import { ADMIN_TIMEOUT_MS, createTopics, expectDone } from "./cluster-names.ts";

export const RUN_NAME_START = "rebalance-lab-";
const RUN_NAME = /^rebalance-lab-[\da-f]{8}(?=-)/;
const MAX_LIST_BYTES = 2 ** 20;

export interface FixedNames {
  /** A topic of the same name with another id is somebody else's. */
  topics: [name: string, topicId: string][];
  groups: string[];
  transactionalIds: string[];
}

/** The runs with whose names some of these topic names or group ids begin. */
export function runsAmong(names: string[]): string[] {
  return [...new Set(names.flatMap((name) => RUN_NAME.exec(name)?.[0] ?? []))];
}

export function listTopicOf(runName: string): string {
  return `${runName}-fixed-names`;
}

/** A topic that is named after the run. Its last record lists the run's fixed names, as JSON. */
export class NameList {
  #written = "";

  static async create(kafka: KafkaClient, runName: string): Promise<NameList> {
    const topic = listTopicOf(runName);
    await createTopics(kafka, [{ name: topic, partitions: 1 }]);
    return new NameList(kafka, topic);
  }

  private constructor(
    private readonly kafka: KafkaClient,
    private readonly topic: string,
  ) {}

  async write(names: FixedNames): Promise<void> {
    const { kafka, topic } = this;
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

/** Resolves to null if the run has no list, has not written to it yet, or removes it just now. */
export function readNameList(kafka: KafkaClient, runName: string): Promise<FixedNames | null> {
  const topic = listTopicOf(runName);
  return kafka.retrying(async () => {
    if ((await kafka.metadata([topic])).topics[0]?.errorCode === Code.UNKNOWN_TOPIC_OR_PARTITION) return null;
    const leader = await kafka.leaderOf({ topic, partition: 0 });
    const fetchFrom = async (fetchOffset: number) => {
      const topics = [{ topic, partitions: [{ partition: 0, fetchOffset, partitionMaxBytes: MAX_LIST_BYTES }] }];
      const fetched = (await kafka.sendTo(leader, "Fetch", { topics }, FROM_LEADER_ONLY)).responses[0]?.partitions[0];
      expectDone(`read ${topic}`, fetched?.errorCode ?? Code.UNKNOWN_SERVER_ERROR);
      return fetched;
    };
    const end = (await fetchFrom(0))?.highWatermark;
    const records = end ? (await fetchFrom(end - 1))?.records : null;
    const [batch] = fetchedBatches(records ?? new Uint8Array());
    const [record] = batch ? readRecords(batch.bytes, batch) : [];
    return record?.value ? JSON.parse(record.value.toString()) : null;
  });
}
