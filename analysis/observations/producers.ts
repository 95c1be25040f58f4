import type { TopicChange } from "../../model/control.ts";
import type { LabEvent, OffsetRange } from "../../model/events.ts";
import { Producer } from "../../model/producer.ts";
import type { Span } from "../../model/ranges.ts";
import type { TopicSpec } from "../../model/scenario.ts";
import { seededRandom } from "../../ports/random.ts";
import { firstFrom } from "../../util/search.ts";
import { TICK_MS } from "../sorted.ts";

/** A feed that is this late changes the load that a group gets. */
export const NOTABLY_LATE_FEED_MS = 1_000;

type Arrival = Span & { atMs: number };

/** The producer of a topic on a real cluster, which may have stored some batches later than they were due. */
class DelayedProducer extends Producer {
  constructor(
    spec: TopicSpec,
    random: () => number,
    /** By partition, in the order of their offsets. */
    private readonly lateArrivals: Arrival[][],
  ) {
    super(spec, random);
  }

  override batchOf(index: number, offset: number): { arrivalMs: number; to: number } | null {
    const batch = super.batchOf(index, offset);
    const arrivals = this.lateArrivals[index] ?? [];
    const late = arrivals[firstFrom(arrivals, ({ to }) => to > offset)];
    if (!batch || !late) return batch;
    if (late.from > offset) return { ...batch, to: Math.min(batch.to, late.from) };
    return { arrivalMs: late.atMs, to: Math.min(batch.to, late.to) };
  }
}

/** Rebuilds the coordinator's producers from the events, to tell when each record reached the log. */
export class Producers {
  readonly #specs: Map<string, TopicSpec>;
  readonly #changes: TopicChange[] = [];
  readonly #lateArrivals = new Map<string, Arrival[][]>();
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
    } else if (event.type === "feed-delayed") {
      for (const range of event.ranges) this.#arrivedLate(range, event.atMs);
      return;
    } else if (event.type === "topic-deleted") {
      this.#specs.delete(event.topic);
    } else return;
    this.#built.delete(event.topic);
  }

  /** Null for a topic that a client created or deleted. */
  of(topic: string): Producer | null {
    return this.#built.get(topic) ?? this.#build(topic);
  }

  #arrivedLate({ topic, partition, from, to }: OffsetRange, atMs: number): void {
    if (!this.#lateArrivals.has(topic)) this.#built.delete(topic);
    const byPartition = this.#lateArrivals.get(topic) ?? [];
    this.#lateArrivals.set(topic, byPartition);
    byPartition[partition] ??= [];
    byPartition[partition].push({ from, to, atMs });
  }

  #build(topic: string): Producer | null {
    const spec = this.#specs.get(topic);
    if (!spec) return null;
    const random = seededRandom(this.seed, "producer", topic);
    const late = this.#lateArrivals.get(topic);
    const producer = late ? new DelayedProducer(spec, random, late) : new Producer(spec, random);
    let atMs = 0;
    for (const change of this.#changes.filter((each) => each.topic === topic)) {
      atMs = Math.max(atMs, change.atMs);
      producer.change({ ...change, atMs });
    }
    this.#built.set(topic, producer);
    return producer;
  }
}
