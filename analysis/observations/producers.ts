import type { TopicChange } from "../../model/control.ts";
import type { LabEvent } from "../../model/events.ts";
import { Producer } from "../../model/producer.ts";
import type { TopicSpec } from "../../model/scenario.ts";
import { seededRandom } from "../../ports/random.ts";
import { TICK_MS } from "../sorted.ts";

/** Rebuilds the coordinator's producers from the events, to tell when each record reached the log. */
export class Producers {
  readonly #specs: Map<string, TopicSpec>;
  readonly #changes: TopicChange[] = [];
  readonly #built = new Map<string, Producer>();

  constructor(
    topics: TopicSpec[],
    private readonly seed: number,
  ) {
    this.#specs = new Map(topics.map((spec) => [spec.name, spec]));
  }

  see(event: LabEvent): void {
    if (event.type === "topic-changed") {
      const { atMs, topic, partitions, rate } = event;
      this.#changes.push({ atMs, topic, partitions, rate });
    } else if (event.type === "topic-change-delayed") {
      const change = this.#changes.find(
        ({ topic, atMs }) => topic === event.topic && Math.abs(atMs - event.dueMs) < TICK_MS,
      );
      if (change) change.atMs = event.atMs;
    } else if (event.type === "topic-deleted") {
      this.#specs.delete(event.topic);
    } else return;
    this.#built.delete(event.topic);
  }

  /** Null for a topic that a client created or deleted. */
  of(topic: string): Producer | null {
    return this.#built.get(topic) ?? this.#build(topic);
  }

  #build(topic: string): Producer | null {
    const spec = this.#specs.get(topic);
    if (!spec) return null;
    const producer = new Producer(spec, seededRandom(this.seed, "producer", topic));
    let atMs = 0;
    for (const change of this.#changes.filter((each) => each.topic === topic)) {
      atMs = Math.max(atMs, change.atMs);
      producer.change({ ...change, atMs });
    }
    this.#built.set(topic, producer);
    return producer;
  }
}
