import type { CoordinatorSpec, TopicChange } from "../model/control.ts";
import type { TopicSpec } from "../model/scenario.ts";
import type { Clock } from "../ports/ports.ts";
import { Code } from "../protocol/errors.ts";
import { EARLIEST_TIMESTAMP, NO_TOPIC_ID, type ReplyBody, type RequestBody } from "../protocol/messages.ts";
import { MAX_NAME_CHARS } from "../protocol/partitions.ts";
import { BadFrame, MAX_SURPLUS_PARTITIONS } from "../protocol/wire/limits.ts";
import type { DataWrite, Store, TopicOperation } from "./store.ts";
import { TopicLog, topicIdOf } from "./topic-log.ts";

/** The broker's topics. They know nothing of groups, so a member that was evicted can still read them. */
export class Topics {
  /** Rises whenever a topic is created, changed or deleted. A group compares it to tell when to look at the topics again. */
  version = 0;
  #operations = 0;
  #partitionCount = 0;
  #changedMs = 0;
  readonly #byName = new Map<string, TopicLog>();
  /** This keeps deleted topics too, since group members may still name them by id. */
  readonly #namesById = new Map<string, string>();
  readonly #deletedNames = new Set<string>();

  constructor(
    private readonly spec: Pick<CoordinatorSpec, "seed" | "topics" | "topicChanges">,
    private readonly clock: Clock,
    readonly store: Store,
  ) {
    for (const topic of spec.topics) this.#open(topic);
    const stored = [...store.data.values()];
    let storedSteps = 0;
    for (const entry of stored) {
      if (entry.kind === "topic-created" || entry.kind === "topic-changed" || entry.kind === "topic-deleted") {
        this.#apply(entry);
        if (entry.kind === "topic-changed" && entry.by === "step") storedSteps++;
      }
    }
    for (const entry of stored) if (entry.kind === "log-end") this.withId(entry.topicId)?.written(entry.partition);
    // These steps fired while no coordinator was running.
    for (const change of spec.topicChanges.slice(storedSteps))
      this.#perform({ kind: "topic-changed", change, by: "step" });
  }

  /** Call this after a client has produced to this topic. */
  wrote(name: string): void {
    for (const fetch of this.named(name)?.waiters ?? []) fetch.attempt();
  }

  noteLabMemberFetch({ topics }: RequestBody<"Fetch">): void {
    for (const { topic } of topics) {
      const log = this.named(topic);
      if (log) log.readByLabMembers = true;
    }
  }

  /** Creates a topic at a client's request. */
  create(spec: TopicSpec, configs: [name: string, value: string][]): TopicLog {
    this.#perform({ kind: "topic-created", spec, configs });
    return this.named(spec.name) as TopicLog;
  }

  /** Grows a topic at a client's request. A generated topic keeps its rate. */
  addPartitions({ spec, rate }: TopicLog, partitions: number): void {
    const change = { atMs: this.clock.nowMs(), topic: spec.name, partitions, rate };
    this.#perform({ kind: "topic-changed", change, by: "client" });
  }

  /** Deletes a topic and its records at a client's request. Fetches that wait on it are answered with an error. */
  delete(log: TopicLog): void {
    const obsolete = [...this.store.data].filter(([, entry]) => "topicId" in entry && entry.topicId === log.id);
    this.#perform(
      { kind: "topic-deleted", topic: log.spec.name },
      obsolete.map(([key]) => [key, null]),
    );
    log.removeFiles();
    for (const fetch of log.waiters) fetch.attempt();
  }

  named(name: string): TopicLog | undefined {
    return this.#byName.get(name);
  }

  withId(topicId: string): TopicLog | undefined {
    return this.named(this.nameOf(topicId) ?? "");
  }

  wasDeleted(name: string): boolean {
    return this.#deletedNames.has(name);
  }

  /** This also knows deleted topics. */
  nameOf(topicId: string): string | undefined {
    return this.#namesById.get(topicId);
  }

  /** This also knows deleted topics. */
  idOf(name: string): string {
    return this.named(name)?.id ?? topicIdOf(name, this.spec.seed);
  }

  all(): TopicLog[] {
    return [...this.#byName.values()];
  }

  get partitionCount(): number {
    return this.#partitionCount;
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
    this.#perform({ kind: "topic-changed", change: { ...change, atMs }, by: "step" });
  }

  #perform(operation: TopicOperation, together: DataWrite[] = []): void {
    this.store.write({ data: [[`topic operation ${this.#operations}`, operation], ...together] });
    this.#apply(operation);
  }

  #apply(operation: TopicOperation): void {
    this.#operations++;
    if (operation.kind === "topic-created") {
      this.#open(operation.spec, new Map(operation.configs));
      return;
    }
    const log = this.named(operation.kind === "topic-deleted" ? operation.topic : operation.change.topic);
    if (!log) return;
    this.version++;
    this.#partitionCount -= log.partitionCount;
    if (operation.kind === "topic-deleted") {
      this.#byName.delete(operation.topic);
      this.#deletedNames.add(operation.topic);
      return;
    }
    this.#changedMs = Math.max(this.#changedMs, operation.change.atMs);
    log.change({ ...operation.change, atMs: this.#changedMs });
    this.#partitionCount += log.partitionCount;
  }

  #open(topic: TopicSpec, configs?: Map<string, string>): void {
    const log = new TopicLog(topic, this.spec.seed, this.store, configs);
    this.#byName.set(topic.name, log);
    this.#namesById.set(log.id, topic.name);
    this.#partitionCount += log.partitionCount;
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
          const offset = timestamp === EARLIEST_TIMESTAMP ? 0 : log.endOffset(partitionIndex, this.clock.nowMs());
          return { partitionIndex, errorCode: Code.NONE, offset };
        }),
      })),
    };
  }
}
