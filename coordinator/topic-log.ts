import type { TopicChange } from "../protocol/control.ts";
import { Code } from "../protocol/errors.ts";
import type { TopicMetadata } from "../protocol/messages.ts";
import type { Random } from "../protocol/ports.ts";
import { seededRandom, seededUuid } from "../protocol/random.ts";
import type { TopicSpec } from "../protocol/scenario.ts";
import { ProducedLog } from "./produced-log.ts";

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
  /** What clients have written. Generated records come after it. */
  written: ProducedLog | null;
}

/** Absorbs floating-point error, which would otherwise hold a record back by one batch. */
const EPSILON = 1e-6;

/** A topic's partition logs. Generated records are a function of time, so they cost nothing and survive a restart. */
export class TopicLog {
  readonly id: string;
  /** Parked fetches that a producer should wake. */
  readonly waiters = new Set<() => void>();
  /** Once a topic has a rate or a backlog, clients cannot write to it. */
  generates = false;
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
    this.generates ||= rate > 0 || backlog > 0;
    const base = this.#produced(atMs);
    this.#segments.push({ fromMs: atMs, perMs: rate / partitions / 1000, base });
    for (const partition of this.#partitions) partition.growsAtMs = 0;
    for (let index = this.#partitions.length; index < partitions; index++) {
      const lead = (backlog + index) / partitions - base + EPSILON;
      const phaseMs = this.#random() * this.spec.batchEveryMs;
      this.#partitions.push({ phaseMs, createdMs: atMs, lead, endOffset: 0, growsAtMs: 0, written: null });
    }
    this.#metadata = null;
  }

  endOffset(index: number, nowMs: number): number {
    const partition = this.#partitions[index] as Partition;
    if (nowMs >= partition.growsAtMs) this.#advance(partition, nowMs);
    return partition.endOffset + (partition.written?.endOffset ?? 0);
  }

  startOffset(index: number): number {
    return this.#partitions[index]?.written?.startOffset ?? 0;
  }

  written(index: number): ProducedLog {
    const partition = this.#partitions[index] as Partition;
    partition.written ??= new ProducedLog();
    return partition.written;
  }

  /** How far one fetch gets. It always gets something, however small `maxBytes` is. */
  read(index: number, from: number, endOffset: number, maxBytes: number): { nextOffset: number; bytes: number } {
    const written = this.#partitions[index]?.written;
    if (written && from < written.endOffset) return written.read(from, maxBytes);
    const count = Math.min(endOffset - from, Math.max(1, Math.floor(maxBytes / this.spec.recordBytes)));
    return { nextOffset: from + count, bytes: count * this.spec.recordBytes };
  }

  /** When the rate called for a generated record. The backlog is there at time 0. */
  generatedAtMs(index: number, offset: number): number {
    const { lead, written, createdMs } = this.#partitions[index] as Partition;
    const due = offset - (written?.endOffset ?? 0) + 1 - lead;
    const segment = this.#segments.findLast(({ base, perMs }) => base < due && perMs > 0);
    return Math.max(createdMs, segment ? segment.fromMs + (due - segment.base) / segment.perMs : 0);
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
