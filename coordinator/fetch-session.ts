import { Code, type ErrorCode } from "../protocol/errors.ts";
import type { FetchedPartition, RequestBody } from "../protocol/messages.ts";
import type { TopicLog } from "./topic-log.ts";
import type { Topics } from "./topics.ts";

type Asked = RequestBody<"Fetch">["topics"];

interface Entry {
  topic: string;
  log: TopicLog | undefined;
  partition: number;
  /** Its place in the session. */
  index: number;
  fetchOffset: number;
  maxBytes: number;
  /** The log's end at the last read, and the earliest time at which it can grow. */
  endOffset: number;
  growsAtMs: number;
}

/** The partitions that a client fetches, and its offset in each, as in KIP-227. */
export class FetchSession {
  /** The session's topics that clients can produce to. */
  writable: TopicLog[] = [];
  /** After an `attempt` without an answer: the earliest time at which there may be one. */
  nextAttemptMs = Infinity;
  readonly #entries: Entry[] = [];
  /** For each entry, the time before which it has nothing to read. Most entries of a large session are skipped so. */
  readonly #emptyUntilMs: number[] = [];
  /** Starts with the partitions that had records or an error at the last attempt. */
  readonly #behind: Entry[] = [];
  #topicsVersion = -1;

  constructor(
    private readonly topics: Topics,
    asked: Asked,
  ) {
    for (const { topic, partitions } of asked) {
      for (const { partition, fetchOffset, partitionMaxBytes: maxBytes } of partitions) {
        const index = this.#emptyUntilMs.push(-Infinity) - 1;
        const entry = {
          topic,
          log: undefined,
          partition,
          index,
          fetchOffset,
          maxBytes,
          endOffset: -1,
          growsAtMs: -Infinity,
        };
        this.#entries.push(entry);
      }
    }
  }

  /** Takes the new offsets of an incremental fetch, which names the partitions of the last reply in the same order. */
  move(moved: Asked): void {
    let index = 0;
    for (const { topic, partitions } of moved) {
      for (const { partition, fetchOffset } of partitions) {
        const entry = this.#behind[index++];
        if (entry?.topic !== topic || entry.partition !== partition) continue;
        entry.fetchOffset = fetchOffset;
        this.#noteIfEmpty(entry);
      }
    }
  }

  /** Like `move`, for a caller that has just one offset for each partition of the last reply. */
  moveEach(moved: readonly { offset: number }[]): void {
    for (let index = 0; index < moved.length; index++) {
      const entry = this.#behind[index] as Entry;
      entry.fetchOffset = (moved[index] as { offset: number }).offset;
      this.#noteIfEmpty(entry);
    }
  }

  /** Answers once there are records, and `minBytes` of them, or an error, or the deadline has come. Until then null. */
  attempt(nowMs: number, deadlineMs: number, minBytes: number): FetchedPartition[] | null {
    if (this.#topicsVersion !== this.topics.version) this.#findLogs();
    const emptyUntilMs = this.#emptyUntilMs;
    let responses: FetchedPartition[] | null = null;
    let nextMs = deadlineMs;
    let bytes = 0;
    for (let index = 0; index < emptyUntilMs.length; index++) {
      const untilMs = emptyUntilMs[index] as number;
      if (nowMs < untilMs) {
        if (untilMs < nextMs) nextMs = untilMs;
        continue;
      }
      const entry = this.#entries[index] as Entry;
      const { topic, log, partition, fetchOffset } = entry;
      const known = log?.has(partition) === true;
      let errorCode: ErrorCode = known ? Code.OFFSET_OUT_OF_RANGE : Code.UNKNOWN_TOPIC_OR_PARTITION;
      let nextOffset = fetchOffset;
      entry.endOffset = known ? log.endOffset(partition, nowMs) : -1;
      if (known && fetchOffset >= 0 && fetchOffset <= entry.endOffset) {
        entry.growsAtMs = log.growsAtMs(partition);
        nextMs = Math.min(nextMs, entry.growsAtMs);
        if (this.#noteIfEmpty(entry)) continue;
        const read = log.read(partition, fetchOffset, entry.endOffset, entry.maxBytes);
        errorCode = Code.NONE;
        nextOffset = read.nextOffset;
        bytes += read.bytes;
      } else bytes = Infinity;
      const response = { topic, partitionIndex: partition, errorCode, fetchOffset, nextOffset };
      if (responses) responses.push(response);
      else responses = [response];
      this.#behind[responses.length - 1] = entry;
    }
    this.nextAttemptMs = nextMs;
    if (nowMs < deadlineMs && (!responses || bytes < minBytes)) return null;
    return responses ?? [];
  }

  /** Whether the client had all of the partition's records at the last read. A client can add to some logs at any time. */
  #noteIfEmpty({ log, index, fetchOffset, endOffset, growsAtMs }: Entry): boolean {
    const isEmpty = fetchOffset === endOffset;
    this.#emptyUntilMs[index] = isEmpty && log?.generates ? growsAtMs : -Infinity;
    return isEmpty;
  }

  #findLogs(): void {
    this.#topicsVersion = this.topics.version;
    this.#emptyUntilMs.fill(-Infinity);
    const writable = new Set<TopicLog>();
    for (const entry of this.#entries) {
      entry.log = this.topics.named(entry.topic);
      if (entry.log?.generates === false) writable.add(entry.log);
    }
    this.writable = [...writable];
  }
}
