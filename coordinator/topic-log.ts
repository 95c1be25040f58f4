import type { TopicChange } from "../model/control.ts";
import type { TopicSpec } from "../model/scenario.ts";
import type { Random } from "../ports/ports.ts";
import { seededRandom, seededUuid } from "../ports/random.ts";
import { Code } from "../protocol/errors.ts";
import type { TopicMetadata } from "../protocol/messages.ts";
import { ProducedLog } from "./produced-log.ts";

/** From `fromMs` on, each partition gains `perMs` records a millisecond, on top of `base`. */
interface Segment {
  fromMs: number;
  perMs: number;
  base: number;
}

/** Each partition is a row of one typed array, since every fetch reads many and boxed numbers would miss the cache. */
const END_OFFSET = 0;
const GROWS_AT_MS = 1;
/** When in each `batchEveryMs` its producer batch lands. */
const PHASE_MS = 2;
const CREATED_MS = 3;
/** Added before rounding down. It holds the backlog, and a fraction that makes the partitions add up to the rate. */
const LEAD = 4;
const COLUMNS = 5;

/** Absorbs floating-point error, which would otherwise hold a record back by one batch. */
const EPSILON = 1e-6;

/** A topic's partition logs. Generated records are a function of time, so they cost nothing and survive a restart. */
export class TopicLog {
  readonly id: string;
  /** Parked fetches that a producer should wake. */
  readonly waiters = new Set<{ attempt(): void }>();
  /** Once a topic has a rate or a backlog, clients cannot write to it. */
  generates = false;
  readonly #random: Random;
  readonly #segments: Segment[] = [];
  #rows = new Float64Array(0);
  /** What clients have written, by partition. Generated records come after it. */
  readonly #written: (ProducedLog | undefined)[] = [];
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
    return this.#rows.length / COLUMNS;
  }

  has(partition: number): boolean {
    return partition >= 0 && partition * COLUMNS < this.#rows.length;
  }

  metadata(): TopicMetadata {
    this.#metadata ??= {
      errorCode: Code.NONE,
      name: this.spec.name,
      topicId: this.id,
      partitions: Array.from({ length: this.partitionCount }, (_, partitionIndex) => ({ partitionIndex })),
    };
    return this.#metadata;
  }

  change({ atMs, partitions, rate }: Omit<TopicChange, "topic">, backlog = 0): void {
    this.generates ||= rate > 0 || backlog > 0;
    const base = this.#produced(atMs);
    this.#segments.push({ fromMs: atMs, perMs: rate / partitions / 1000, base });
    const before = this.partitionCount;
    const rows = new Float64Array(Math.max(before, partitions) * COLUMNS);
    rows.set(this.#rows);
    for (let index = 0; index < before; index++) rows[index * COLUMNS + GROWS_AT_MS] = 0;
    for (let index = before; index < partitions; index++) {
      rows[index * COLUMNS + PHASE_MS] = this.#random() * this.spec.batchEveryMs;
      rows[index * COLUMNS + CREATED_MS] = atMs;
      rows[index * COLUMNS + LEAD] = (backlog + index) / partitions - base + EPSILON;
    }
    this.#rows = rows;
    this.#metadata = null;
  }

  endOffset(index: number, nowMs: number): number {
    if (nowMs >= this.growsAtMs(index)) this.#advance(index, nowMs);
    return this.#cell(index, END_OFFSET) + (this.#written[index]?.endOffset ?? 0);
  }

  startOffset(index: number): number {
    return this.#written[index]?.startOffset ?? 0;
  }

  written(index: number): ProducedLog {
    this.#written[index] ??= new ProducedLog();
    return this.#written[index];
  }

  /** How far one fetch gets. It always gets something, however small `maxBytes` is. */
  read(index: number, from: number, endOffset: number, maxBytes: number): { nextOffset: number; bytes: number } {
    const written = this.#written[index];
    if (written && from < written.endOffset) return written.read(from, maxBytes);
    const count = Math.min(endOffset - from, Math.max(1, Math.floor(maxBytes / this.spec.recordBytes)));
    return { nextOffset: from + count, bytes: count * this.spec.recordBytes };
  }

  /** When the rate called for a generated record. The backlog is there at time 0. */
  generatedAtMs(index: number, offset: number): number {
    const due = offset - (this.#written[index]?.endOffset ?? 0) + 1 - this.#cell(index, LEAD);
    const segment = this.#segments.findLast(({ base, perMs }) => base < due && perMs > 0);
    return Math.max(this.#cell(index, CREATED_MS), segment ? segment.fromMs + (due - segment.base) / segment.perMs : 0);
  }

  /** When the end offset that was last asked for may next grow. */
  growsAtMs(index: number): number {
    return this.#cell(index, GROWS_AT_MS);
  }

  #cell(index: number, column: number): number {
    return this.#rows[index * COLUMNS + column] as number;
  }

  #advance(index: number, nowMs: number): void {
    const { batchEveryMs } = this.spec;
    const phaseMs = this.#cell(index, PHASE_MS);
    const lead = this.#cell(index, LEAD);
    const batch = Math.floor((nowMs - phaseMs) / batchEveryMs + EPSILON);
    const batchMs = Math.max(phaseMs + batch * batchEveryMs, this.#cell(index, CREATED_MS));
    const endOffset = Math.max(this.#cell(index, END_OFFSET), Math.floor(this.#produced(batchMs) + lead));

    const { fromMs, perMs, base } = this.#segments[this.#segments.length - 1] as Segment;
    const missing = endOffset + 1 - lead - base;
    const nextRecordMs = missing > 0 ? fromMs + missing / perMs : 0;
    const nextBatch = Math.max(batch + 1, Math.ceil((nextRecordMs - phaseMs) / batchEveryMs));
    this.#rows[index * COLUMNS + END_OFFSET] = endOffset;
    this.#rows[index * COLUMNS + GROWS_AT_MS] = phaseMs + nextBatch * batchEveryMs;
  }

  #produced(timeMs: number): number {
    const segment = this.#segments.findLast(({ fromMs }) => fromMs <= timeMs);
    return segment ? segment.base + (timeMs - segment.fromMs) * segment.perMs : 0;
  }
}
