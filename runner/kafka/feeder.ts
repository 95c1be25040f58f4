// Writes the scenario's records to a real cluster, with the content and at the times that the lab's coordinator gives them.
import { Store } from "../../coordinator/store.ts";
import { TopicLog } from "../../coordinator/topic-log.ts";
import { GeneratedRecords } from "../../coordinator/wire/generated-records.ts";
import { byTopic, isRetriable, type KafkaClient, type TopicPartition } from "../../gateway/client/kafka-client.ts";
import type { RunNames } from "../../gateway/client/run-names.ts";
import type { Address } from "../../ipc/child.ts";
import type { LabEvent, OffsetRange } from "../../model/events.ts";
import { RecordIds } from "../../model/record-ids.ts";
import type { TopicSpec } from "../../model/scenario.ts";
import type { Clock, Timer } from "../../ports/ports.ts";
import { Code, type ErrorCode, errorName } from "../../protocol/errors.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { type TextRecord, writeBatch } from "../../protocol/wire/record-batch.ts";
import { LabFailure } from "../../util/failures.ts";
import type { Emit } from "../play/cluster.ts";

/** Half of Kafka's default `max.message.bytes`. */
const MAX_BATCH_BYTES = 512 * 1024;
const MAX_BYTES_IN_FLIGHT = 4 * 2 ** 20;
/** With many partitions, some batch is always due. This keeps each request from holding just one. */
const MIN_INTERVAL_MS = 2;
/** A batch that Kafka acknowledges later than this is logged, so that its records' delay counts from then. */
const LATE_MS = 20;
/** Later than this, the group's load is no longer the scenario's. */
const MAX_LATE_MS = 30_000;
const ALL_REPLICAS = -1;
const PRODUCE_TIMEOUT_MS = 10_000;

interface Progress {
  /** The offset up to which Kafka has acknowledged records. */
  written: number;
  isSending: boolean;
  lastTimestamp: number;
}

/** `topic` is the name on the cluster, and `range` has the scenario's. */
interface Batch extends TopicPartition {
  range: OffsetRange;
  bytes: Buffer;
  dueMs: number;
  progress: Progress;
}

interface FeederContext {
  kafka: KafkaClient;
  names: RunNames;
  clock: Clock;
  seed: number;
  runId: string;
  failed(error: unknown): void;
}

/** An idempotent producer. A record's id names its offset, so a batch that is sent again must not be stored twice. */
export class Feeder {
  readonly #logs = new Map<string, TopicLog>();
  readonly #progress = new PartitionTable<Progress>();
  readonly #records: GeneratedRecords;
  readonly #sending = new Set<Promise<void>>();
  #producer = { producerId: -1, producerEpoch: -1 };
  #bytesInFlight = 0;
  /** Null before time 0. */
  #emit: Emit | null = null;
  #isStopped = false;
  #timer: Timer | null = null;

  constructor(
    topics: TopicSpec[],
    private readonly context: FeederContext,
  ) {
    for (const spec of topics) this.#logs.set(spec.name, new TopicLog(spec, context.seed, new Store()));
    this.#records = new GeneratedRecords(new RecordIds(context.runId, []));
  }

  /** Writes the records that are there at time 0. */
  async writeBacklog(): Promise<void> {
    const request = { transactionalId: null, transactionTimeoutMs: 0 };
    const { errorCode, producerId, producerEpoch } = await this.context.kafka.sendToAny(
      "InitProducerId",
      request,
      (reply) => [reply.errorCode],
    );
    if (errorCode !== Code.NONE) throw new LabFailure(`Kafka gives the lab no producer id: ${errorName(errorCode)}.`);
    this.#producer = { producerId, producerEpoch };
    this.#sendDue();
    await this.flush();
  }

  start(emit: Emit): void {
    this.#emit = emit;
    this.#sendDue();
  }

  see(event: LabEvent): void {
    if (event.type === "topic-deleted") this.#logs.delete(event.topic);
    if (event.type !== "topic-changed") return;
    this.#logs.get(event.topic)?.change(event);
    this.#sendDue();
  }

  /** Whether the lab has written to this topic, or is going to at its present rate. */
  feeds(topic: string): boolean {
    return this.#logs.get(topic)?.generates ?? false;
  }

  /** Sends no further batch. */
  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
  }

  /** Resolves once no batch is on its way. */
  async flush(): Promise<void> {
    while (this.#sending.size > 0) await Promise.all(this.#sending);
  }

  #sendDue(): void {
    if (this.#isStopped) return;
    const { clock } = this.context;
    const nowMs = this.#emit ? clock.nowMs() : 0;
    const batches: Batch[] = [];
    let nextMs = Infinity;
    for (const log of this.#logs.values()) {
      for (let partition = 0; partition < log.partitionCount && log.generates; partition++) {
        const { name } = log.spec;
        const progress =
          this.#progress.get(name, partition) ??
          this.#progress.set(name, partition, { written: 0, isSending: false, lastTimestamp: 0 });
        const due = log.endOffset(partition, nowMs);
        nextMs = Math.min(nextMs, log.growsAtMs(partition));
        if (progress.isSending || progress.written >= due || this.#bytesInFlight >= MAX_BYTES_IN_FLIGHT) continue;
        batches.push(this.#nextBatch(log, partition, progress, due));
      }
    }
    if (batches.length > 0) this.#send(batches);
    this.#timer?.cancel();
    if (this.#emit && nextMs < Infinity)
      this.#timer = clock.at(Math.max(nextMs, nowMs + MIN_INTERVAL_MS), () => this.#sendDue());
  }

  #nextBatch(log: TopicLog, partition: number, progress: Progress, due: number): Batch {
    const { clock, names } = this.context;
    const from = progress.written;
    const wallOriginMs = Date.now() - (this.#emit ? clock.nowMs() : 0);
    const generated = this.#records;
    function* records(): Generator<TextRecord> {
      for (let offset = from; offset < due; offset++) {
        const timestamp = Math.round(wallOriginMs + log.generatedAtMs(partition, offset));
        progress.lastTimestamp = Math.max(progress.lastTimestamp, timestamp);
        yield { ...generated.at(log, partition, offset), timestamp: progress.lastTimestamp };
      }
    }
    const producer = { ...this.#producer, baseSequence: from % 2 ** 31 };
    const { bytes, count } = writeBatch(0, records(), MAX_BATCH_BYTES, producer);
    progress.isSending = true;
    this.#bytesInFlight += bytes.length;
    const topic = log.spec.name;
    const range = { topic, partition, from, to: from + count };
    return { topic: names.onKafka(topic), partition, range, bytes, progress, dueMs: log.arrivalMs(partition, from) };
  }

  #send(batches: Batch[]): void {
    const sending = this.context.kafka
      .sendToLeaders(batches, (leader, share) => this.#produce(leader, share))
      .then(() => void this.#sending.delete(sending));
    this.#sending.add(sending);
    sending.catch(this.context.failed);
  }

  async #produce(leader: Address, batches: Batch[]): Promise<(Batch & { errorCode: ErrorCode })[]> {
    const { kafka, clock } = this.context;
    const topicData = byTopic(batches, ({ partition, bytes }) => ({ index: partition, records: bytes })).map(
      ({ name, partitions }) => ({ name, partitionData: partitions }),
    );
    const request = { acks: ALL_REPLICAS, timeoutMs: PRODUCE_TIMEOUT_MS, topicData };
    const { responses } = await kafka.sendTo(leader, "Produce", request);
    const sent = new PartitionTable<Batch>();
    for (const batch of batches) sent.set(batch.topic, batch.partition, batch);
    const answers = responses.flatMap(({ name, partitionResponses }) =>
      partitionResponses.map(({ index, errorCode, baseOffset }) => ({
        ...(sent.get(name, index) as Batch),
        errorCode,
        baseOffset,
      })),
    );
    const stored = answers.filter((answer) => this.#isStored(answer));
    for (const { range, bytes, progress } of stored) {
      Object.assign(progress, { written: range.to, isSending: false });
      this.#bytesInFlight -= bytes.length;
    }
    const late = stored.filter(({ dueMs }) => clock.nowMs() > dueMs + LATE_MS);
    if (late.length > 0) {
      const dueMs = late.reduce((earliest, batch) => Math.min(earliest, batch.dueMs), Infinity);
      this.#emit?.({ type: "feed-delayed", dueMs, ranges: late.map(({ range }) => range) });
      if (this.#emit && clock.nowMs() > dueMs + MAX_LATE_MS)
        throw new LabFailure(
          `The lab's records reach Kafka more than ${MAX_LATE_MS / 1000} s late. The cluster or this machine is too slow for the scenario's rate.`,
        );
    }
    this.#sendDue();
    return answers;
  }

  /** False if the batch has to be sent again. */
  #isStored({ range, errorCode, baseOffset }: Batch & { errorCode: ErrorCode; baseOffset: number }): boolean {
    if (isRetriable(errorCode)) return false;
    const where = `${range.topic}-${range.partition}`;
    if (errorCode !== Code.NONE)
      throw new LabFailure(`Kafka refused the lab's records for ${where}: ${errorName(errorCode)}.`);
    if (baseOffset !== range.from)
      throw new LabFailure(
        `Kafka stored the lab's record ${range.from} of ${where} at offset ${baseOffset}. Another client has written to the topic, or the cluster has lost records.`,
      );
    return true;
  }
}
