import { TimeHeap } from "../ports/time-heap.ts";
import { Code } from "../protocol/errors.ts";
import type { FetchedPartition, RequestBody } from "../protocol/messages.ts";
import type { TopicLog } from "./topic-log.ts";
import type { Topics } from "./topics.ts";

type Asked = RequestBody<"Fetch">["topics"];

interface Entry {
  /** Its place in the request, and so in a reply. */
  order: number;
  topic: string;
  log: TopicLog | undefined;
  partition: number;
  fetchOffset: number;
  maxBytes: number;
}

interface Found {
  responses: FetchedPartition[];
  /** Infinite with an error, which is answered at once. */
  bytes: number;
  /** When there may be more. */
  growsAtMs: number;
}

/** The partitions that a client fetches, as in KIP-227. One that is read to its end costs nothing until its log grows. */
export class FetchSession {
  /** The topics among them that clients can write to. */
  writable: TopicLog[] = [];
  readonly #entries: Entry[] = [];
  /** Those that had records or an error at the last look. */
  #behind: Entry[] = [];
  #caughtUp = new TimeHeap<Entry>();
  #revision = -1;

  constructor(
    private readonly topics: Topics,
    asked: Asked,
  ) {
    for (const { topic, partitions } of asked) {
      for (const { partition, fetchOffset, partitionMaxBytes: maxBytes } of partitions)
        this.#entries.push({ order: this.#entries.length, topic, log: undefined, partition, fetchOffset, maxBytes });
    }
  }

  /** Only what the last reply brought can have been read, so `moved` names those partitions, in that order. */
  move(moved: Asked): void {
    let index = 0;
    for (const { topic, partitions } of moved) {
      for (const { partition, fetchOffset } of partitions) {
        const entry = this.#behind[index++];
        if (entry?.topic === topic && entry.partition === partition) entry.fetchOffset = fetchOffset;
      }
    }
  }

  look(nowMs: number): Found {
    if (this.#revision !== this.topics.revision) this.#startOver();
    const caughtUp = this.#caughtUp;
    const behind = this.#behind;
    while (caughtUp.firstMs <= nowMs) behind.push(caughtUp.shift());
    if (behind.length > 1) behind.sort((a, b) => a.order - b.order);

    const found: Found = { responses: [], bytes: 0, growsAtMs: caughtUp.firstMs };
    let kept = 0;
    for (const entry of behind) if (this.#read(entry, nowMs, found)) behind[kept++] = entry;
    while (behind.length > kept) behind.pop();
    return found;
  }

  /** Adds the entry's answer to `found`, or else sets the entry aside. */
  #read(entry: Entry, nowMs: number, found: Found): boolean {
    const { topic, log, partition, fetchOffset } = entry;
    const known = log?.has(partition) === true;
    const endOffset = known ? log.endOffset(partition, nowMs) : -1;
    if (!known || fetchOffset < log.startOffset(partition) || fetchOffset > endOffset) {
      const errorCode = known ? Code.OFFSET_OUT_OF_RANGE : Code.UNKNOWN_TOPIC_OR_PARTITION;
      found.responses.push({ topic, partitionIndex: partition, errorCode, fetchOffset, nextOffset: fetchOffset });
      found.bytes = Infinity;
      return true;
    }
    const growsAtMs = log.growsAtMs(partition);
    found.growsAtMs = Math.min(found.growsAtMs, growsAtMs);
    if (fetchOffset === endOffset) {
      this.#caughtUp.push(growsAtMs, entry);
      return false;
    }
    const { nextOffset, bytes } = log.read(partition, fetchOffset, endOffset, entry.maxBytes);
    found.responses.push({ topic, partitionIndex: partition, errorCode: Code.NONE, fetchOffset, nextOffset });
    found.bytes += bytes;
    return true;
  }

  /** Any log may now grow at another time than it said. */
  #startOver(): void {
    this.#revision = this.topics.revision;
    this.#caughtUp = new TimeHeap();
    this.#behind = [...this.#entries];
    const writable = new Set<TopicLog>();
    for (const entry of this.#entries) {
      entry.log = this.topics.named(entry.topic);
      if (entry.log?.generates === false) writable.add(entry.log);
    }
    this.writable = [...writable];
  }
}
