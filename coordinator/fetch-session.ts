import { Code } from "../protocol/errors.ts";
import type { FetchedPartition, RequestBody } from "../protocol/messages.ts";
import type { TopicLog } from "./topic-log.ts";
import type { Topics } from "./topics.ts";

type Asked = RequestBody<"Fetch">["topics"];

interface Entry {
  topic: string;
  log: TopicLog | undefined;
  partition: number;
  fetchOffset: number;
  maxBytes: number;
}

interface ReadResult {
  responses: FetchedPartition[];
  /** Infinity if there is an error, so that the fetch is answered at once whatever its `minBytes`. */
  bytes: number;
  /** The earliest time at which there may be more records. */
  growsAtMs: number;
}

/** The partitions that a client fetches, and its offset in each, as in KIP-227. */
export class FetchSession {
  /** The session's topics that clients can produce to. */
  writable: TopicLog[] = [];
  readonly #entries: Entry[] = [];
  /** The partitions that had records or an error at the last `read`. */
  #behind: Entry[] = [];
  #topicsVersion = -1;

  constructor(
    private readonly topics: Topics,
    asked: Asked,
  ) {
    for (const { topic, partitions } of asked) {
      for (const { partition, fetchOffset, partitionMaxBytes: maxBytes } of partitions)
        this.#entries.push({ topic, log: undefined, partition, fetchOffset, maxBytes });
    }
  }

  /** Takes the new offsets of an incremental fetch, which names the partitions of the last reply in the same order. */
  move(moved: Asked): void {
    let index = 0;
    for (const { topic, partitions } of moved) {
      for (const { partition, fetchOffset } of partitions) {
        const entry = this.#behind[index++];
        if (entry?.topic === topic && entry.partition === partition) entry.fetchOffset = fetchOffset;
      }
    }
  }

  read(nowMs: number): ReadResult {
    if (this.#topicsVersion !== this.topics.version) this.#findLogs();
    const found: ReadResult = { responses: [], bytes: 0, growsAtMs: Infinity };
    this.#behind = this.#entries.filter((entry) => this.#readPartition(entry, nowMs, found));
    return found;
  }

  /** Adds the partition's records or error to `found` and returns true. Returns false if it has neither. */
  #readPartition(entry: Entry, nowMs: number, found: ReadResult): boolean {
    const { topic, log, partition, fetchOffset } = entry;
    const known = log?.has(partition) === true;
    const endOffset = known ? log.endOffset(partition, nowMs) : -1;
    if (!known || fetchOffset < 0 || fetchOffset > endOffset) {
      const errorCode = known ? Code.OFFSET_OUT_OF_RANGE : Code.UNKNOWN_TOPIC_OR_PARTITION;
      found.responses.push({ topic, partitionIndex: partition, errorCode, fetchOffset, nextOffset: fetchOffset });
      found.bytes = Infinity;
      return true;
    }
    found.growsAtMs = Math.min(found.growsAtMs, log.growsAtMs(partition));
    if (fetchOffset === endOffset) return false;
    const { nextOffset, bytes } = log.read(partition, fetchOffset, endOffset, entry.maxBytes);
    found.responses.push({ topic, partitionIndex: partition, errorCode: Code.NONE, fetchOffset, nextOffset });
    found.bytes += bytes;
    return true;
  }

  #findLogs(): void {
    this.#topicsVersion = this.topics.version;
    const writable = new Set<TopicLog>();
    for (const entry of this.#entries) {
      entry.log = this.topics.named(entry.topic);
      if (entry.log?.generates === false) writable.add(entry.log);
    }
    this.writable = [...writable];
  }
}
