import { Code } from "../protocol/errors.ts";
import type { FetchedPartition, ReplyBody, RequestBody } from "../protocol/messages.ts";
import type { Clock, Timer } from "../protocol/ports.ts";
import type { Topics } from "./topics.ts";

const NOTHING: ReplyBody<"Fetch"> = { responses: [] };

/** A fetch that waits until there are records, and `minBytes` of them, or until `maxWaitMs` has passed. */
export class ParkedFetch implements Timer {
  readonly #deadlineMs: number;
  #timer: Timer | null = null;
  /** Whether it is among the waiters of a topic that clients can write to. */
  #listed = false;
  /** The topics' version at which the last look found nothing, and nothing to come in time; otherwise -1. */
  #barrenAt = -1;

  constructor(
    private readonly topics: Topics,
    private readonly clock: Clock,
    private readonly request: RequestBody<"Fetch">,
    private readonly respond: (reply: ReplyBody<"Fetch">) => void,
  ) {
    this.#deadlineMs = clock.nowMs() + request.maxWaitMs;
    this.attempt();
  }

  cancel(): void {
    this.#timer?.cancel();
    if (this.#listed) for (const { topic } of this.request.topics) this.topics.named(topic)?.waiters.delete(this);
  }

  attempt(): void {
    const nowMs = this.clock.nowMs();
    const responses: FetchedPartition[] = [];
    let bytes = 0;
    let growsAtMs = Infinity;
    for (const { topic, partitions } of this.request.topics) {
      const log = this.topics.named(topic);
      if (log?.generates === false) {
        log.waiters.add(this);
        this.#listed = true;
      }
      for (const { partition, fetchOffset, partitionMaxBytes } of partitions) {
        const known = log?.has(partition) === true;
        const endOffset = known ? log.endOffset(partition, nowMs) : -1;
        if (!known || fetchOffset < log.startOffset(partition) || fetchOffset > endOffset) {
          const errorCode = known ? Code.OFFSET_OUT_OF_RANGE : Code.UNKNOWN_TOPIC_OR_PARTITION;
          responses.push({ topic, partitionIndex: partition, errorCode, fetchOffset, nextOffset: fetchOffset });
          // An error is answered at once.
          bytes = Infinity;
          continue;
        }
        growsAtMs = Math.min(growsAtMs, log.growsAtMs(partition));
        if (fetchOffset === endOffset) continue;
        const { nextOffset, bytes: size } = log.read(partition, fetchOffset, endOffset, partitionMaxBytes);
        responses.push({ topic, partitionIndex: partition, errorCode: Code.NONE, fetchOffset, nextOffset });
        bytes += size;
      }
    }
    if ((responses.length > 0 && bytes >= (this.request.minBytes ?? 0)) || nowMs >= this.#deadlineMs) {
      this.#answer({ responses });
      return;
    }
    this.#barrenAt = responses.length === 0 && growsAtMs > this.#deadlineMs ? this.topics.version : -1;
    this.#wakeAt(Math.min(growsAtMs, this.#deadlineMs));
  }

  #wakeAt(timeMs: number): void {
    this.#timer?.cancel();
    this.#timer = this.clock.at(timeMs, () =>
      this.#barrenAt === this.topics.version ? this.#answer(NOTHING) : this.attempt(),
    );
  }

  #answer(reply: ReplyBody<"Fetch">): void {
    this.cancel();
    this.respond(reply);
  }
}
