import type { CoordinatorSpec, TopicChange } from "../model/control.ts";
import type { TopicSpec } from "../model/scenario.ts";
import type { Clock } from "../ports/ports.ts";
import { Code } from "../protocol/errors.ts";
import { EARLIEST_TIMESTAMP, NO_TOPIC_ID, type ReplyBody, type RequestBody } from "../protocol/messages.ts";
import { MAX_NAME_CHARS } from "../protocol/partitions.ts";
import { BadFrame, MAX_SURPLUS_PARTITIONS } from "../protocol/wire/limits.ts";
import type { Store } from "./store.ts";
import { TopicLog } from "./topic-log.ts";

/** The broker's topics. They know nothing of groups, so a member that was evicted can still read them. */
export class Topics {
  /** Rises whenever a topic is created or changed. A group compares it to tell when to look at the topics again. */
  version = 0;
  #writes = 0;
  #changes = 0;
  #changedMs = 0;
  readonly #byName = new Map<string, TopicLog>();
  readonly #byId = new Map<string, TopicLog>();

  constructor(
    private readonly spec: Pick<CoordinatorSpec, "seed" | "topics" | "topicChanges">,
    private readonly clock: Clock,
    readonly store: Store,
  ) {
    for (const topic of spec.topics) this.#open(topic);
    for (const change of spec.topicChanges) {
      const stored = store.data.get(`change ${this.#changes}`);
      this.#apply(change, stored?.kind === "change" ? stored.atMs : change.atMs);
    }
    for (const entry of store.data.values()) {
      if (entry.kind === "topic") this.#open(entry.spec);
      else if (entry.kind === "batch") this.named(entry.topic)?.written(entry.partition).append(entry.batch);
      else if (entry.kind === "start") this.named(entry.topic)?.written(entry.partition).startAt(entry.offset);
    }
  }

  /** Rises whenever a log may have grown before its `growsAtMs`: after a change of a topic, or a client's write. */
  get revision(): number {
    return this.version + this.#writes;
  }

  /** Call this after a client has produced to this topic. */
  wrote(name: string): void {
    this.#writes++;
    for (const fetch of this.named(name)?.waiters ?? []) fetch.attempt();
  }

  /** Creates a topic at a client's request. */
  create(spec: TopicSpec): TopicLog {
    this.store.write({ data: [[`topic ${spec.name}`, { kind: "topic", spec }]] });
    return this.#open(spec);
  }

  #open(topic: TopicSpec): TopicLog {
    const log = new TopicLog(topic, this.spec.seed);
    this.#byName.set(topic.name, log);
    this.#byId.set(log.id, log);
    this.version++;
    return log;
  }

  named(name: string): TopicLog | undefined {
    return this.#byName.get(name);
  }

  withId(topicId: string): TopicLog | undefined {
    return this.#byId.get(topicId);
  }

  all(): TopicLog[] {
    return [...this.#byName.values()];
  }

  get partitionCount(): number {
    return this.all().reduce((sum, log) => sum + log.partitionCount, 0);
  }

  /** Throws `BadFrame` for a list of partitions that would need far more memory than any real client's. */
  checkLimits(asked: { topic?: string; partitions: unknown[] }[]): void {
    let count = 0;
    for (const { topic = "", partitions } of asked) {
      // The reply to a fetch repeats the name for every partition.
      if (topic.length > MAX_NAME_CHARS) throw new BadFrame("A topic's name is too long.");
      count += partitions.length || 1;
    }
    if (count > MAX_SURPLUS_PARTITIONS && count > MAX_SURPLUS_PARTITIONS + this.partitionCount)
      throw new BadFrame("A request names far more partitions than exist.");
  }

  /**
   * The change takes effect now, even if it was due earlier. A paused broker gets the command late, and must not alter
   * records that it has already served.
   */
  change(change: TopicChange): void {
    const atMs = Math.max(change.atMs, this.clock.nowMs());
    this.store.write({ data: [[`change ${this.#changes}`, { kind: "change", atMs }]] });
    this.#apply(change, atMs);
  }

  #apply(change: TopicChange, atMs: number): void {
    this.#changedMs = Math.max(this.#changedMs, atMs);
    this.named(change.topic)?.change({ ...change, atMs: this.#changedMs });
    this.#changes++;
    this.version++;
  }

  metadata({ topics }: RequestBody<"Metadata">): ReplyBody<"Metadata"> {
    if (topics === null) return { topics: this.all().map((log) => log.metadata()) };
    const found = topics.map(({ name, topicId = NO_TOPIC_ID }) => {
      const log = name === null ? this.withId(topicId) : this.named(name);
      const errorCode = name === null ? Code.UNKNOWN_TOPIC_ID : Code.UNKNOWN_TOPIC_OR_PARTITION;
      return log?.metadata() ?? { errorCode, name, topicId, partitions: [] };
    });
    // A topic that is asked for twice is answered once.
    return { topics: [...new Set(found)] };
  }

  listOffsets(request: RequestBody<"ListOffsets">): ReplyBody<"ListOffsets"> {
    return {
      topics: request.topics.map(({ name, partitions }) => ({
        name,
        partitions: partitions.map(({ partitionIndex, timestamp }) => {
          const log = this.named(name);
          if (!log?.has(partitionIndex))
            return { partitionIndex, errorCode: Code.UNKNOWN_TOPIC_OR_PARTITION, offset: -1 };
          const offset =
            timestamp === EARLIEST_TIMESTAMP
              ? log.startOffset(partitionIndex)
              : log.endOffset(partitionIndex, this.clock.nowMs());
          return { partitionIndex, errorCode: Code.NONE, offset };
        }),
      })),
    };
  }
}
