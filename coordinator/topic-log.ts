import type { TopicChange } from "../protocol/control.ts";
import { Code } from "../protocol/errors.ts";
import type { TopicMetadata } from "../protocol/messages.ts";
import type { Random } from "../protocol/ports.ts";
import { seededRandom, seededUuid } from "../protocol/random.ts";
import type { TopicSpec } from "../protocol/scenario.ts";

/** From `fromMs` on, each partition gains `perMs` records a millisecond, on top of `base`. */
interface Segment {
  fromMs: number;
  perMs: number;
  base: number;
}

interface Partition {
  /** When in each `batchEveryMs` its producer batch lands. */
  phaseMs: number;
  createdMs: number;
  /** Added before rounding down. It holds the backlog, and a fraction that makes the partitions add up to the rate. */
  lead: number;
  endOffset: number;
  growsAtMs: number;
}

/** Absorbs floating-point error, which would otherwise hold a record back by one batch. */
const EPSILON = 1e-6;

/** A topic's partition logs. Their length is a function of time, so producing costs nothing and survives a restart. */
export class TopicLog {
  readonly id: string;
  readonly #random: Random;
  readonly #segments: Segment[] = [];
  readonly #partitions: Partition[] = [];
  #metadata: TopicMetadata | null = null;

  constructor(
    readonly spec: TopicSpec,
    seed: number,
  ) {
    this.id = seededUuid(seed, "topic", spec.name);
    this.#random = seededRandom(seed, "producer", spec.name);
    this.change({ atMs: 0, partitions: spec.partitions, rate: spec.rate }, spec.backlog);
  }

  get partitionCount(): number {
    return this.#partitions.length;
  }

  has(partition: number): boolean {
    return this.#partitions[partition] !== undefined;
  }

  metadata(): TopicMetadata {
    this.#metadata ??= {
      errorCode: Code.NONE,
      name: this.spec.name,
      topicId: this.id,
      partitions: this.#partitions.map((_, partitionIndex) => ({ partitionIndex })),
    };
    return this.#metadata;
  }

  change({ atMs, partitions, rate }: Omit<TopicChange, "topic">, backlog = 0): void {
    const base = this.#produced(atMs);
    this.#segments.push({ fromMs: atMs, perMs: rate / partitions / 1000, base });
    for (const partition of this.#partitions) partition.growsAtMs = 0;
    for (let index = this.#partitions.length; index < partitions; index++) {
      const lead = (backlog + index) / partitions - base + EPSILON;
      const phaseMs = this.#random() * this.spec.batchEveryMs;
      this.#partitions.push({ phaseMs, createdMs: atMs, lead, endOffset: 0, growsAtMs: 0 });
    }
    this.#metadata = null;
  }

  endOffset(index: number, nowMs: number): number {
    const partition = this.#partitions[index] as Partition;
    if (nowMs >= partition.growsAtMs) this.#advance(partition, nowMs);
    return partition.endOffset;
  }

  /** When the end offset that was last asked for may next grow. */
  growsAtMs(index: number): number {
    return (this.#partitions[index] as Partition).growsAtMs;
  }

  #advance(partition: Partition, nowMs: number): void {
    const { batchEveryMs } = this.spec;
    const batch = Math.floor((nowMs - partition.phaseMs) / batchEveryMs + EPSILON);
    const batchMs = Math.max(partition.phaseMs + batch * batchEveryMs, partition.createdMs);
    partition.endOffset = Math.max(partition.endOffset, Math.floor(this.#produced(batchMs) + partition.lead));

    const { fromMs, perMs, base } = this.#segments.at(-1) as Segment;
    const missing = partition.endOffset + 1 - partition.lead - base;
    const nextRecordMs = missing > 0 ? fromMs + missing / perMs : 0;
    const nextBatch = Math.max(batch + 1, Math.ceil((nextRecordMs - partition.phaseMs) / batchEveryMs));
    partition.growsAtMs = partition.phaseMs + nextBatch * batchEveryMs;
  }

  #produced(timeMs: number): number {
    const segment = this.#segments.findLast(({ fromMs }) => fromMs <= timeMs);
    return segment ? segment.base + (timeMs - segment.fromMs) * segment.perMs : 0;
  }
}
