// Fetches every batch of some topics from a real cluster, as it reaches the log.
import { setTimeout as sleep } from "node:timers/promises";
import { ConnectionLost } from "../../gateway/client/broker-connection.ts";
import {
  byTopic,
  FROM_LEADER_ONLY,
  isRetriable,
  type KafkaClient,
  TryAgain,
} from "../../gateway/client/kafka-client.ts";
import { startOffsets } from "../../gateway/client/offsets.ts";
import type { Address } from "../../ipc/child.ts";
import type { Clock } from "../../ports/ports.ts";
import { Code, errorName } from "../../protocol/errors.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { type FetchedBatch, fetchedBatches } from "../../protocol/wire/fetched-batches.ts";
import { LabFailure } from "../../util/failures.ts";

/** With several brokers, a batch can be noticed this much later than it reached the log. */
const MAX_WAIT_MS = 50;
const MIN_ROUND_MS = 10;
const RETRY_MS = 100;
const FIND_PARTITIONS_EVERY_MS = 500;
const PARTITION_MAX_BYTES = 2 ** 20;
const MAX_BYTES = 8 * 2 ** 20;

interface Position {
  topic: string;
  partition: number;
  offset: number;
}

interface ReaderListener {
  /** The topics to read. It is asked again for each round. */
  topics(): string[];
  batch(topic: string, partition: number, batch: FetchedBatch): void;
  /** Some of this partition's records were deleted before the reader got to them. */
  missed(topic: string, partition: number): void;
  /** Everything that was in the topics at this time has been passed to `batch`. */
  readUntil(timeMs: number): void;
}

/** Follows topics from their start, in rounds of one Fetch to each leader. It also passes on open transactions. */
export class TopicReader {
  readonly #positions = new PartitionTable<Position>();
  /** A topic that is deleted and created again has a new id, and is read from its start again. */
  readonly #topicIds = new Map<string, string>();
  #followed: Position[] = [];
  #foundAtMs = -Infinity;
  #isStopped = false;

  constructor(
    private readonly kafka: KafkaClient,
    private readonly clock: Clock,
    private readonly listener: ReaderListener,
  ) {}

  /** Resolves after `stop`. While a broker is away it keeps trying. */
  async run(): Promise<void> {
    while (!this.#isStopped) {
      const startMs = this.clock.nowMs();
      try {
        if (startMs >= this.#foundAtMs + FIND_PARTITIONS_EVERY_MS || !this.#followsAll()) await this.#findPartitions();
        const shares = await this.kafka.byLeader(this.#followed);
        const outcomes = await Promise.allSettled(shares.map(([leader, share]) => this.#fetch(leader, share)));
        for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
        if (outcomes.some((outcome) => outcome.status === "fulfilled" && !outcome.value)) continue;
        this.listener.readUntil(startMs);
        await sleep(Math.max(0, startMs + MIN_ROUND_MS - this.clock.nowMs()));
      } catch (error) {
        if (!(error instanceof ConnectionLost || error instanceof TryAgain)) throw error;
        this.#foundAtMs = -Infinity;
        await sleep(RETRY_MS);
      }
    }
  }

  stop(): void {
    this.#isStopped = true;
    this.kafka.close();
  }

  /** Makes the next round look for new topics and partitions. */
  refresh(): void {
    this.#foundAtMs = -Infinity;
  }

  #followsAll(): boolean {
    return this.listener.topics().every((topic) => this.#topicIds.has(topic));
  }

  async #findPartitions(): Promise<void> {
    this.#foundAtMs = this.clock.nowMs();
    const { topics } = await this.kafka.metadata(this.listener.topics());
    this.#followed = topics.flatMap(({ name, topicId, partitions }) => {
      const topic = name ?? "";
      const isNew = partitions.length > 0 && this.#topicIds.get(topic) !== topicId;
      if (isNew || !this.#topicIds.has(topic)) this.#topicIds.set(topic, topicId);
      return partitions.map(({ partitionIndex: partition }) => {
        const known = isNew ? undefined : this.#positions.get(topic, partition);
        return known ?? this.#positions.set(topic, partition, { topic, partition, offset: 0 });
      });
    });
  }

  /** Resolves to whether it has reached the end of every partition. */
  async #fetch(leader: Address, share: Position[]): Promise<boolean> {
    const wanted = byTopic(share, ({ partition, offset }) => ({
      partition,
      fetchOffset: offset,
      partitionMaxBytes: PARTITION_MAX_BYTES,
    }));
    const topics = wanted.map(({ name, partitions }) => ({ topic: name, partitions }));
    const request = { maxWaitMs: MAX_WAIT_MS, minBytes: 1, maxBytes: MAX_BYTES, topics };
    const { responses } = await this.kafka.sendTo(leader, "Fetch", request, FROM_LEADER_ONLY);
    let isAtEnd = responses.length === topics.length;
    for (const { topic, partitions } of responses) {
      for (const { partitionIndex, errorCode, highWatermark, records } of partitions) {
        const position = this.#positions.get(topic, partitionIndex) as Position;
        if (isRetriable(errorCode)) throw new TryAgain(errorName(errorCode));
        if (errorCode === Code.OFFSET_OUT_OF_RANGE) await this.#skipDeleted(position);
        else if (errorCode !== Code.NONE)
          throw new LabFailure(`The lab cannot read ${topic}-${partitionIndex}: ${errorName(errorCode)}.`);
        for (const batch of fetchedBatches(records ?? new Uint8Array())) {
          this.listener.batch(topic, partitionIndex, batch);
          position.offset = batch.nextOffset;
        }
        isAtEnd &&= errorCode === Code.NONE && position.offset >= highWatermark;
      }
    }
    return isAtEnd;
  }

  /** Kafka Streams deletes the records of a repartition topic once it has committed them. */
  async #skipDeleted(position: Position): Promise<void> {
    const [start] = await startOffsets(this.kafka, [position]);
    // The position is then beyond the end of the log, as it is for a moment when the topic has been created again.
    if (!start || start.offset <= position.offset) throw new TryAgain(errorName(Code.OFFSET_OUT_OF_RANGE));
    this.listener.missed(position.topic, position.partition);
    position.offset = start.offset;
  }
}
