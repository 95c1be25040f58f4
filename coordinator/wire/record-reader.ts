import type { OffsetRange } from "../../model/events.ts";
import { Code } from "../../protocol/errors.ts";
import { EARLIEST_TIMESTAMP, type FetchedPartition, LATEST_TIMESTAMP } from "../../protocol/messages.ts";
import { partitionName } from "../../protocol/partitions.ts";
import type { PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";
import { type TextRecord, writeBatch } from "../../protocol/wire/record-batch.ts";
import { firstWhere } from "../../util/search.ts";
import type { TopicLog } from "../topic-log.ts";
import type { Topics } from "../topics.ts";
import type { GeneratedRecords } from "./generated-records.ts";
import type { WirePorts } from "./request.ts";

/** This is lower than Kafka's `fetch.max.bytes`, because heartbeats wait while a reply's records are generated. */
const MAX_FETCH_BYTES = 4 * 2 ** 20;
/** Keeps that wait near 15 ms, since a record takes about 8 µs to generate. */
const MAX_GENERATED_RECORDS = 2_000;

/** Turns the offset ranges of the logs into the record batches that a real client reads. */
export class RecordReader {
  /** The wall time at the run's time 0. */
  readonly #originMs: number;

  constructor(
    private readonly topics: Topics,
    private readonly generated: GeneratedRecords,
    private readonly ports: WirePorts,
  ) {
    this.#originMs = ports.wallTimeMs() - ports.clock.nowMs();
  }

  /** The reply lists every partition that was asked for, because the listener declines fetch sessions. */
  fetchReply(
    request: WireRequestBody<"Fetch">,
    found: FetchedPartition[],
  ): { body: PartialReply<"Fetch">; delivered: OffsetRange[] } {
    const byName = new Map(found.map((each) => [partitionName(each.topic, each.partitionIndex), each]));
    const nowMs = this.ports.clock.nowMs();
    const delivered: OffsetRange[] = [];
    let roomBytes = Math.min(request.maxBytes, MAX_FETCH_BYTES);
    let roomRecords = MAX_GENERATED_RECORDS;

    const responses = request.topics.map(({ topic, partitions }) => ({
      topic,
      partitions: partitions.map(({ partition, partitionMaxBytes }) => {
        const log = this.topics.named(topic);
        const range = byName.get(partitionName(topic, partition));
        if (!log?.has(partition) || range?.errorCode) {
          return { partitionIndex: partition, errorCode: range?.errorCode, highWatermark: -1 };
        }
        const highWatermark = log.endOffset(partition, nowMs);
        const idle = { partitionIndex: partition, highWatermark, lastStableOffset: highWatermark, logStartOffset: 0 };
        if (!range || roomRecords === 0) return idle;

        const from = range.fetchOffset;
        const maxBytes = Math.min(partitionMaxBytes, roomBytes);
        const written = log.written(partition);
        // As in Kafka, only a reply's first batch may exceed the limits. It may, so that a consumer always makes progress.
        const fits = (bytes: number): boolean => bytes <= maxBytes || delivered.length === 0;
        let records: Buffer;
        let to: number;
        if (from < written.endOffset) {
          const { nextOffset, bytes } = written.read(from, maxBytes);
          if (!fits(bytes)) return idle;
          to = nextOffset;
          records = written.batches(from, to);
        } else {
          const limit = Math.min(highWatermark, from + roomRecords);
          const { bytes, count } = writeBatch(from, this.#generate(log, partition, from, limit), maxBytes);
          if (!fits(bytes.length)) return idle;
          to = from + count;
          records = bytes;
          roomRecords -= count;
        }
        roomBytes -= records.length;
        delivered.push({ topic, partition, from, to });
        return { ...idle, records };
      }),
    }));
    return { body: { responses }, delivered };
  }

  listOffsets(request: WireRequestBody<"ListOffsets">): PartialReply<"ListOffsets"> {
    const { topics } = this.topics.listOffsets(request);
    return {
      topics: topics.map(({ name, partitions }, topicIndex) => ({
        name,
        partitions: partitions.map((found, index) => {
          if (found.errorCode !== Code.NONE) return found;
          const timestamp = request.topics[topicIndex]?.partitions[index]?.timestamp ?? LATEST_TIMESTAMP;
          if (timestamp === LATEST_TIMESTAMP || timestamp === EARLIEST_TIMESTAMP) return { ...found, leaderEpoch: 0 };
          const { partitionIndex, offset: endOffset } = found;
          const log = this.topics.named(name) as TopicLog;
          return { partitionIndex, ...this.#firstSince(log, partitionIndex, endOffset, timestamp) };
        }),
      })),
    };
  }

  /** Among produced records, this finds the start of the batch and not the exact record. */
  #firstSince(
    log: TopicLog,
    partition: number,
    endOffset: number,
    sinceMs: number,
  ): { offset: number; timestamp: number } | null {
    const written = log.written(partition);
    const produced = written.firstBatchSince(sinceMs);
    if (produced) return produced;
    const offset = firstWhere(written.endOffset, endOffset, (each) => this.#timestamp(log, partition, each) >= sinceMs);
    return offset < endOffset ? { offset, timestamp: this.#timestamp(log, partition, offset) } : null;
  }

  #timestamp(log: TopicLog, partition: number, offset: number): number {
    return Math.floor(this.#originMs + log.generatedAtMs(partition, offset));
  }

  *#generate(log: TopicLog, partition: number, from: number, to: number): Generator<TextRecord> {
    for (let offset = from; offset < to; offset++) {
      const { key, value, headers } = this.generated.at(log, partition, offset);
      yield { timestamp: this.#timestamp(log, partition, offset), key, value, headers };
    }
  }
}
