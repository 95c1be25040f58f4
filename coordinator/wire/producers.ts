import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";
import { BadFrame } from "../../protocol/wire/limits.ts";
import { type BatchHeader, readBatchHeader, withBaseOffset } from "../../protocol/wire/record-batch.ts";
import type { DataEntry, DataWrite, RecentBatch } from "../store.ts";
import type { TopicLog } from "../topic-log.ts";
import type { Topics } from "../topics.ts";
import type { BatchContent, BatchInspector } from "./batch-inspector.ts";
import { maxMessageBytes } from "./configs.ts";
import { generatedTopicRefusal, NO_TRANSACTIONS, UNREADABLE_BATCH } from "./lab-refusals.ts";
import type { WirePorts, WireRequest } from "./request.ts";

/** Kafka recognises a retry of any of a producer's last five batches in a partition. */
const REMEMBERED_BATCHES = 5;
/** Counts pairs of a producer and a partition. A forgotten producer may continue at any sequence, as in Kafka. */
const MAX_PRODUCER_STATES = 50_000;
const SEQUENCES = 2 ** 31;
const IDS_PER_INCARNATION = 2 ** 32;
const LAST_REPORT_KEY = "last batch report";

type BatchReport = Extract<DataEntry, { kind: "batch-report" }>;

interface AppendResult {
  errorCode: ErrorCode;
  errorMessage?: string;
  /** Left out for a refused batch. */
  baseOffset?: number;
}

/** Returns null if the batch is the producer's next one. A retry succeeds with the offset that it got the first time. */
function checkSequence(recent: RecentBatch[], batch: BatchHeader): AppendResult | null {
  const last = recent.at(-1);
  if (!last) return null;
  if (batch.producerEpoch < last.producerEpoch) return { errorCode: Code.INVALID_PRODUCER_EPOCH };
  const same = recent.find(
    ({ producerEpoch, baseSequence, count }) =>
      producerEpoch === batch.producerEpoch && baseSequence === batch.baseSequence && count === batch.count,
  );
  if (same) return { errorCode: Code.NONE, baseOffset: same.baseOffset };
  const expected = batch.producerEpoch > last.producerEpoch ? 0 : (last.baseSequence + last.count) % SEQUENCES;
  return batch.baseSequence === expected ? null : { errorCode: Code.OUT_OF_ORDER_SEQUENCE_NUMBER };
}

/** Appends real producers' batches to the logs, once each, and reports those that the runner needs to know. */
export class Producers {
  /** The store's keys for producer states, starting with the one that has been idle longest. */
  readonly #stateKeys = new Set<string>();
  #nextId: number;
  #lastSequence = 0;

  constructor(
    private readonly topics: Topics,
    incarnation: number,
    private readonly inspector: BatchInspector,
    private readonly report: WirePorts["report"],
  ) {
    this.#nextId = incarnation * IDS_PER_INCARNATION;
    for (const [key, entry] of topics.store.data) {
      if (entry.kind === "producer") this.#stateKeys.add(key);
      if (entry.kind === "batch-report") this.#repeatReport(entry);
    }
  }

  initProducerId({ transactionalId }: WireRequestBody<"InitProducerId">): PartialReply<"InitProducerId"> {
    if (transactionalId !== null) return { ...NO_TRANSACTIONS, producerEpoch: -1 };
    return { producerId: this.#nextId++, producerEpoch: 0 };
  }

  produce({ member, body: { acks, topicData } }: WireRequest<"Produce">): PartialReply<"Produce"> {
    const responses = topicData.map(({ name, partitionData }) => ({
      name,
      partitionResponses: partitionData.map(({ index, records }) => {
        const result: AppendResult =
          Math.abs(acks) > 1
            ? { errorCode: Code.INVALID_REQUIRED_ACKS }
            : this.#append(member, this.topics.named(name), index, records as Buffer | null);
        return { index, baseOffset: -1, logStartOffset: result.errorCode ? -1 : 0, ...result };
      }),
    }));
    for (const name of new Set(topicData.map((topic) => topic.name))) this.topics.wrote(name);
    return { responses };
  }

  #append(member: string, topic: TopicLog | undefined, partition: number, bytes: Buffer | null): AppendResult {
    if (!topic?.has(partition)) return { errorCode: Code.UNKNOWN_TOPIC_OR_PARTITION };
    if (topic.generates) return generatedTopicRefusal(topic.spec.name);
    if (bytes === null) return { errorCode: Code.INVALID_RECORD };
    if (bytes.length > maxMessageBytes(topic)) return { errorCode: Code.MESSAGE_TOO_LARGE };
    const header = readBatchHeader(bytes);
    if (typeof header === "string") return { errorCode: Code[header] };

    const stateKey = `producer ${header.producerId} ${topic.id} ${partition}`;
    const state = this.topics.store.data.get(stateKey);
    const recent = state?.kind === "producer" ? state.recent : [];
    const notNext = checkSequence(recent, header);
    if (notNext) return notNext;

    let content: BatchContent | null;
    try {
      content = this.inspector.inspect(topic.spec, bytes, header);
    } catch (error) {
      if (error instanceof BadFrame) return UNREADABLE_BATCH;
      throw error;
    }

    const log = topic.written(partition);
    const baseOffset = log.endOffset;
    const { producerId, producerEpoch, baseSequence, count } = header;
    const appended = [...recent, { producerEpoch, baseSequence, count, baseOffset }].slice(-REMEMBERED_BATCHES);
    const entries = producerId < 0 ? [] : this.#stateEntries(stateKey, topic, appended);
    const range = { topic: topic.spec.name, partition, from: baseOffset, to: baseOffset + count };
    const report = content && { ...range, member, sequence: ++this.#lastSequence };
    if (report) entries.push([LAST_REPORT_KEY, { kind: "batch-report", report }]);
    log.append(withBaseOffset(bytes, baseOffset), header, entries);
    if (report) this.report({ type: "batch-produced", ...report, ...(content as BatchContent) });
    return { errorCode: Code.NONE, baseOffset };
  }

  /** Stores a producer's state, and deletes the oldest state if there are too many. */
  #stateEntries(key: string, topic: TopicLog, recent: RecentBatch[]): DataWrite[] {
    const entries: DataWrite[] = [[key, { kind: "producer", topicId: topic.id, recent }]];
    this.#stateKeys.delete(key);
    this.#stateKeys.add(key);
    if (this.#stateKeys.size > MAX_PRODUCER_STATES) {
      const oldest = this.#stateKeys.values().next().value as string;
      this.#stateKeys.delete(oldest);
      entries.push([oldest, null]);
    }
    return entries;
  }

  /** The previous process may have been killed after it stored this batch and before it reported it. */
  #repeatReport({ report }: BatchReport): void {
    this.#lastSequence = report.sequence;
    const topic = this.topics.named(report.topic);
    // The topic may have been deleted since, and created again.
    if (!topic?.has(report.partition) || topic.written(report.partition).endOffset !== report.to) return;
    const bytes = topic.written(report.partition).batches(report.from, report.to);
    const content = this.inspector.inspect(topic.spec, bytes, readBatchHeader(bytes) as BatchHeader);
    if (content) this.report({ type: "batch-produced", ...report, ...content });
  }
}
