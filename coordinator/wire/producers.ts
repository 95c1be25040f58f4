import { Code, type ErrorCode } from "../../protocol/errors.ts";
import { partitionName } from "../../protocol/partitions.ts";
import type { ReplyDraft, WireRequestBody } from "../../protocol/wire/apis.ts";
import { type BatchHeader, placeBatch, readBatchHeader } from "../../protocol/wire/record-batch.ts";
import type { ProducedLog } from "../produced-log.ts";
import type { TopicLog } from "../topic-log.ts";
import type { Topics } from "../topics.ts";
import type { Answer } from "./request.ts";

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

type Sequenced = BatchHeader & { baseOffset: number };

interface Outcome {
  errorCode: ErrorCode;
  errorMessage?: string;
  baseOffset: number;
  logStartOffset?: number;
}

function refusal(errorCode: ErrorCode, errorMessage?: string): Outcome {
  return { errorCode, errorMessage, baseOffset: -1 };
}

/** What becomes of an idempotent producer's batch, if it is not simply the next. */
function checkSequence(recent: Sequenced[], batch: BatchHeader): Outcome | null {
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
  readonly #recent = new Map<string, Sequenced[]>();
  /** The log of each batch that is kept, by the batch's number. */
  readonly #kept = new Map<number, ProducedLog>();
  #oldest = 0;
  #keptBytes = 0;
  #nextId: number;

  constructor(
    private readonly topics: Topics,
    incarnation: number,
  ) {
    this.#nextId = incarnation * IDS_PER_INCARNATION;
  }

  initProducerId({ transactionalId }: WireRequestBody<"InitProducerId">): ReplyDraft<"InitProducerId"> {
    if (transactionalId !== null) return { errorCode: Code.INVALID_REQUEST, producerEpoch: -1 };
    return { producerId: this.#nextId++, producerEpoch: 0 };
  }

  produce({ acks, topicData }: WireRequestBody<"Produce">): Answer<"Produce"> {
    const responses = topicData.map(({ name, partitionData }) => ({
      name,
      partitionResponses: partitionData.map(({ index, records }) => ({
        index,
        ...(Math.abs(acks) > 1
          ? refusal(Code.INVALID_REQUIRED_ACKS)
          : this.#append(this.topics.named(name), index, records as Buffer | null)),
      })),
    }));
    for (const name of new Set(topicData.map((topic) => topic.name))) {
      for (const wake of this.topics.named(name)?.waiters ?? []) wake();
    }
    if (acks !== 0) return { responses };
    const failed = responses.some(({ partitionResponses }) => partitionResponses.some(({ errorCode }) => errorCode));
    return failed ? "hang-up" : "silence";
  }

  #append(topic: TopicLog | undefined, partition: number, bytes: Buffer | null): Outcome {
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
    if (header.producerId >= 0) {
      const key = `${header.producerId} ${partitionName(topic.spec.name, partition)}`;
      const recent = this.#recent.get(key) ?? [];
      const outcome = checkSequence(recent, header);
      if (outcome) return { ...outcome, logStartOffset: log.startOffset };
      this.#remember(key, [...recent, { ...header, baseOffset }].slice(-REMEMBERED_BATCHES));
    }
    const { count, maxTimestamp } = header;
    log.append({ endOffset: baseOffset + count, maxTimestamp, bytes: placeBatch(bytes, baseOffset) });
    this.#retain(log, bytes.length);
    return { errorCode: Code.NONE, baseOffset, logStartOffset: log.startOffset };
  }

  #remember(key: string, recent: Sequenced[]): void {
    // Set anew, so that the map's first key is the one that has been idle longest.
    this.#recent.delete(key);
    this.#recent.set(key, recent);
    if (this.#recent.size > MAX_SEQUENCE_STATES) this.#recent.delete(this.#recent.keys().next().value as string);
  }

  #retain(log: ProducedLog, bytes: number): void {
    this.#kept.set(this.#oldest + this.#kept.size, log);
    this.#keptBytes += bytes + BATCH_OVERHEAD_BYTES;
    while (this.#keptBytes > RETENTION_BYTES) {
      const oldest = this.#kept.get(this.#oldest) as ProducedLog;
      this.#kept.delete(this.#oldest++);
      this.#keptBytes -= oldest.dropOldest().bytes.length + BATCH_OVERHEAD_BYTES;
    }
  }
}
