import type { OffsetRange } from "../../model/events.ts";
import { Code } from "../../protocol/errors.ts";
import { EARLIEST_TIMESTAMP, type FetchedPartition, LATEST_TIMESTAMP } from "../../protocol/messages.ts";
import { partitionName } from "../../protocol/partitions.ts";
import type { PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";
import { writeBatch } from "../../protocol/wire/record-batch.ts";
import { firstWhere } from "../../util/search.ts";
import type { TopicLog } from "../topic-log.ts";
import type { Topics } from "../topics.ts";
import type { WirePorts } from "./request.ts";

/** Like the broker's `fetch.max.bytes`, but lower: heartbeats wait while a reply's records are generated. */
const MAX_FETCH_BYTES = 4 * 2 ** 20;
/** For the same reason, since tiny records cost more time than bytes. */
const MAX_GENERATED_RECORDS = 10_000;

/** Turns the offset ranges of the logs into the record batches that a real client reads. */
export class RecordReader {
  /** The wall time at the run's time 0. */
  readonly #originMs: number;

  constructor(
    private readonly topics: Topics,
    private readonly ports: WirePorts,
  ) {
    this.#originMs = ports.wallTimeMs() - ports.clock.nowMs();
  }

  /** Lists every partition that was asked for, since it declines fetch sessions. */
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
      partitions: partitions.map(({ partition }) => {
        const log = this.topics.named(topic);
        const range = byName.get(partitionName(topic, partition));
        if (!log?.has(partition) || range?.errorCode) {
          return { partitionIndex: partition, errorCode: range?.errorCode, highWatermark: -1 };
        }
        const highWatermark = log.endOffset(partition, nowMs);
        const logStartOffset = log.startOffset(partition);
        const idle = { partitionIndex: partition, highWatermark, lastStableOffset: highWatermark, logStartOffset };
        if (!range || roomRecords === 0) return idle;

        const from = range.fetchOffset;
        const generated = from >= log.written(partition).endOffset;
        const limit = generated ? Math.min(range.nextOffset, from + roomRecords) : range.nextOffset;
        const { nextOffset, bytes } = log.read(partition, from, limit, roomBytes);
        // Only the first batch may go beyond the limit, so that a consumer always makes progress.
        if (bytes > roomBytes && delivered.length > 0) return idle;
        const to = Math.min(limit, nextOffset);
        const sent = { topic, partition, from, to };
        const records = generated ? this.#generate(log, sent) : storedBatches(log, sent);
        roomBytes -= records.length;
        if (generated) roomRecords -= to - from;
        delivered.push(sent);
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

  /** Among produced records it finds the start of the batch, which it cannot look into. */
  #firstSince(
    log: TopicLog,
    partition: number,
    endOffset: number,
    sinceMs: number,
  ): { offset: number; timestamp: number } | null {
    const written = log.written(partition);
    let offset = written.startOffset;
    for (const batch of written.from(offset)) {
      if (batch.maxTimestamp >= sinceMs) return { offset, timestamp: batch.maxTimestamp };
      offset = batch.endOffset;
    }
    offset = firstWhere(offset, endOffset, (each) => this.#timestamp(log, partition, each) >= sinceMs);
    return offset < endOffset ? { offset, timestamp: this.#timestamp(log, partition, offset) } : null;
  }

  #timestamp(log: TopicLog, partition: number, offset: number): number {
    return Math.floor(this.#originMs + log.generatedAtMs(partition, offset));
  }

  #generate(log: TopicLog, { topic, partition, from, to }: OffsetRange): Uint8Array {
    const prefix = `{"topic":${JSON.stringify(topic)},"partition":${partition},"offset":`;
    const records = Array.from({ length: to - from }, (_, index) => ({
      timestamp: this.#timestamp(log, partition, from + index),
      value: `${prefix}${from + index}}`,
    }));
    return writeBatch(from, records, log.spec.recordBytes);
  }
}

function storedBatches(log: TopicLog, { partition, from, to }: OffsetRange): Uint8Array {
  const batches: Uint8Array[] = [];
  for (const { endOffset, bytes } of log.written(partition).from(from)) {
    if (endOffset > to) break;
    batches.push(bytes);
  }
  return Buffer.concat(batches);
}
