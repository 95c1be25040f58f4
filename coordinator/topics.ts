import type { CoordinatorSpec, TopicChange } from "../protocol/control.ts";
import { Code } from "../protocol/errors.ts";
import { EARLIEST_TIMESTAMP, type FetchedPartition, type ReplyBody, type RequestBody } from "../protocol/messages.ts";
import type { Clock } from "../protocol/ports.ts";
import { TopicLog } from "./topic-log.ts";

const NO_TOPIC_ID = "00000000-0000-0000-0000-000000000000";

/** The broker's data side. It knows nothing of groups, so a zombie reads as well as anyone. */
export class Topics {
  /** Rises with every change of the topics, so that a group can tell cheaply that there was none. */
  version = 0;
  readonly #byName = new Map<string, TopicLog>();
  readonly #byId = new Map<string, TopicLog>();

  constructor(
    spec: Pick<CoordinatorSpec, "seed" | "topics" | "topicChanges">,
    private readonly clock: Clock,
  ) {
    for (const topic of spec.topics) {
      const log = new TopicLog(topic, spec.seed);
      this.#byName.set(topic.name, log);
      this.#byId.set(log.id, log);
    }
    for (const change of spec.topicChanges) this.change(change);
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

  change(change: TopicChange): void {
    this.named(change.topic)?.change(change);
    this.version++;
  }

  metadata({ topics }: RequestBody<"Metadata">): ReplyBody<"Metadata"> {
    if (topics === null) return { topics: this.all().map((log) => log.metadata()) };
    return {
      topics: topics.map(({ name, topicId = NO_TOPIC_ID }) => {
        const log = name === null ? this.withId(topicId) : this.named(name);
        const errorCode = name === null ? Code.UNKNOWN_TOPIC_ID : Code.UNKNOWN_TOPIC_OR_PARTITION;
        return log?.metadata() ?? { errorCode, name, topicId, partitions: [] };
      }),
    };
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

  /** Parks until some partition has records, or `maxWaitMs` has passed. */
  fetch(request: RequestBody<"Fetch">, respond: (reply: ReplyBody<"Fetch">) => void): void {
    const deadlineMs = this.clock.nowMs() + request.maxWaitMs;
    const attempt = (): void => {
      const nowMs = this.clock.nowMs();
      const responses: FetchedPartition[] = [];
      let wakeMs = deadlineMs;
      for (const { topic, partitions } of request.topics) {
        const log = this.named(topic);
        for (const { partition, fetchOffset, partitionMaxBytes } of partitions) {
          const known = log?.has(partition) === true;
          const endOffset = known ? log.endOffset(partition, nowMs) : -1;
          if (known && fetchOffset === endOffset) {
            wakeMs = Math.min(wakeMs, log.growsAtMs(partition));
          } else if (known && fetchOffset >= 0 && fetchOffset < endOffset) {
            const fits = Math.max(1, Math.floor(partitionMaxBytes / log.spec.recordBytes));
            const nextOffset = Math.min(endOffset, fetchOffset + fits);
            responses.push({ topic, partitionIndex: partition, errorCode: Code.NONE, fetchOffset, nextOffset });
          } else {
            const errorCode = known ? Code.OFFSET_OUT_OF_RANGE : Code.UNKNOWN_TOPIC_OR_PARTITION;
            responses.push({ topic, partitionIndex: partition, errorCode, fetchOffset, nextOffset: fetchOffset });
          }
        }
      }
      if (responses.length > 0 || nowMs >= deadlineMs) respond({ responses });
      else this.clock.at(wakeMs, attempt);
    };
    attempt();
  }
}
