import { Code, type ErrorCode } from "../../protocol/errors.ts";
import { partitionName } from "../../protocol/partitions.ts";
import type { PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";
import { type BatchHeader, readBatchHeader, withBaseOffset } from "../../protocol/wire/record-batch.ts";
import type { DataEntry } from "../store.ts";
import type { TopicLog } from "../topic-log.ts";
import type { Topics } from "../topics.ts";
import type { ReplyOrAction } from "./request.ts";

/** Over all topics. Beyond it the oldest batches go, as under Kafka's `retention.bytes`. */
export const RETENTION_BYTES = 64 * 2 ** 20;
/** What it takes to keep a batch, beside its bytes. */
const BATCH_OVERHEAD_BYTES = 512;
/** Kafka's `message.max.bytes`. */
const MAX_BATCH_BYTES = 1_048_588;
const REMEMBERED_BATCHES = 5;
/** Pairs of a producer and a partition. One that is forgotten may go on at any sequence, as in Kafka. */
const MAX_SEQUENCE_STATES = 50_000;
const SEQUENCES = 2 ** 31;
const IDS_PER_INCARNATION = 2 ** 32;

type AppendedBatch = BatchHeader & { baseOffset: number };

type BatchEntry = Extract<DataEntry, { kind: "batch" }>;

interface AppendResult {
  errorCode: ErrorCode;
  errorMessage?: string;
  baseOffset: number;
  logStartOffset?: number;
}

function sequenceKey({ producerId }: BatchHeader, topic: string, partition: number): string {
  return `${producerId} ${partitionName(topic, partition)}`;
}

function refusal(errorCode: ErrorCode, errorMessage?: string): AppendResult {
  return { errorCode, errorMessage, baseOffset: -1 };
}

/** What becomes of an idempotent producer's batch, if it is not simply the next. */
function checkSequence(recent: AppendedBatch[], batch: BatchHeader): AppendResult | null {
  const last = recent.at(-1);
  if (!last) return null;
  if (batch.producerEpoch < last.producerEpoch) return refusal(Code.INVALID_PRODUCER_EPOCH);
  const same = recent.find(
    ({ producerEpoch, baseSequence, count }) =>
      producerEpoch === batch.producerEpoch && baseSequence === batch.baseSequence && count === batch.count,
  );
  if (same) return { errorCode: Code.NONE, baseOffset: same.baseOffset };
  const expected = batch.producerEpoch > last.producerEpoch ? 0 : (last.baseSequence + last.count) % SEQUENCES;
  return batch.baseSequence === expected ? null : refusal(Code.OUT_OF_ORDER_SEQUENCE_NUMBER);
}

/** Takes real producers' batches into the logs, once each, and keeps them within the retention. */
export class Producers {
  /** By producer and partition. */
  readonly #recent = new Map<string, AppendedBatch[]>();
  /** The stored batches, oldest first. The iterator is kept, since a map is slow to find its first key after many deletions. */
  readonly #kept = new Map<string, BatchEntry>();
  readonly #oldest = this.#kept.entries();
  #keptBytes = 0;
  #nextId: number;

  constructor(
    private readonly topics: Topics,
    incarnation: number,
  ) {
    this.#nextId = incarnation * IDS_PER_INCARNATION;
    // After a restart, a producer that sends a batch again must still find it known.
    for (const [key, entry] of topics.store.data) {
      if (entry.kind !== "batch") continue;
      const header = readBatchHeader(entry.batch.bytes as Buffer) as BatchHeader;
      this.#keep(key, entry, header);
    }
  }

  initProducerId({ transactionalId }: WireRequestBody<"InitProducerId">): PartialReply<"InitProducerId"> {
    if (transactionalId !== null) return { errorCode: Code.INVALID_REQUEST, producerEpoch: -1 };
    return { producerId: this.#nextId++, producerEpoch: 0 };
  }

  produce({ acks, topicData }: WireRequestBody<"Produce">): ReplyOrAction<"Produce"> {
    const responses = topicData.map(({ name, partitionData }) => ({
      name,
      partitionResponses: partitionData.map(({ index, records }) => ({
        index,
        ...(Math.abs(acks) > 1
          ? refusal(Code.INVALID_REQUIRED_ACKS)
          : this.#append(this.topics.named(name), index, records as Buffer | null)),
      })),
    }));
    for (const name of new Set(topicData.map((topic) => topic.name))) this.topics.wrote(name);
    if (acks !== 0) return { responses };
    const failed = responses.some(({ partitionResponses }) => partitionResponses.some(({ errorCode }) => errorCode));
    return failed ? "disconnect" : "no-reply";
  }

  #append(topic: TopicLog | undefined, partition: number, bytes: Buffer | null): AppendResult {
    if (!topic?.has(partition)) return refusal(Code.UNKNOWN_TOPIC_OR_PARTITION);
    if (topic.generates) {
      const message = `rebalance-lab generates the records of ${topic.spec.name}. Produce to a topic without a rate or a backlog.`;
      return refusal(Code.INVALID_TOPIC_EXCEPTION, message);
    }
    if (bytes === null) return refusal(Code.INVALID_RECORD);
    if (bytes.length > MAX_BATCH_BYTES) return refusal(Code.MESSAGE_TOO_LARGE);
    const header = readBatchHeader(bytes);
    if (typeof header === "string") return refusal(Code[header]);

    const log = topic.written(partition);
    const baseOffset = log.endOffset;
    const { name } = topic.spec;
    const outcome = checkSequence(this.#recent.get(sequenceKey(header, name, partition)) ?? [], header);
    if (outcome) return { ...outcome, logStartOffset: log.startOffset };
    const { count, maxTimestamp } = header;
    const batch = { endOffset: baseOffset + count, maxTimestamp, bytes: withBaseOffset(bytes, baseOffset) };
    const key = `batch ${partitionName(name, partition)} ${baseOffset}`;
    const entry: BatchEntry = { kind: "batch", topic: name, partition, batch };
    this.topics.store.write({ data: [[key, entry]] });
    log.append(batch);
    this.#keep(key, entry, header);
    return { errorCode: Code.NONE, baseOffset, logStartOffset: log.startOffset };
  }

  #keep(key: string, entry: BatchEntry, header: BatchHeader): void {
    const baseOffset = entry.batch.endOffset - header.count;
    if (header.producerId >= 0)
      this.#remember(sequenceKey(header, entry.topic, entry.partition), { ...header, baseOffset });
    this.#kept.set(key, entry);
    this.#keptBytes += entry.batch.bytes.length + BATCH_OVERHEAD_BYTES;
    while (this.#keptBytes > RETENTION_BYTES) this.#dropOldest();
  }

  #remember(key: string, batch: AppendedBatch): void {
    const recent = [...(this.#recent.get(key) ?? []), batch].slice(-REMEMBERED_BATCHES);
    // Set anew, so that the map's first key is the one that has been idle longest.
    this.#recent.delete(key);
    this.#recent.set(key, recent);
    if (this.#recent.size > MAX_SEQUENCE_STATES) this.#recent.delete(this.#recent.keys().next().value as string);
  }

  #dropOldest(): void {
    const [key, { topic, partition, batch }] = this.#oldest.next().value as [string, BatchEntry];
    this.#kept.delete(key);
    this.#keptBytes -= batch.bytes.length + BATCH_OVERHEAD_BYTES;
    this.topics.named(topic)?.written(partition).dropOldest();
    const start: DataEntry = { kind: "start", topic, partition, offset: batch.endOffset };
    this.topics.store.write({
      data: [
        [key, null],
        [`start ${partitionName(topic, partition)}`, start],
      ],
    });
  }
}
