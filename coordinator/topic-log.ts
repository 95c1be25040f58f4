import type { TopicChange } from "../model/control.ts";
import type { TopicSpec } from "../model/scenario.ts";
import type { Random } from "../ports/ports.ts";
import { seededRandom, seededUuid } from "../ports/random.ts";
import { Code } from "../protocol/errors.ts";
import type { TopicMetadata } from "../protocol/messages.ts";
import { ProducedLog } from "./produced-log.ts";
import type { Store } from "./store.ts";

/** From `fromMs` on, each partition gains `perMs` records a millisecond, on top of `base`. */
interface Segment {
  fromMs: number;
  perMs: number;
  base: number;
}

/** The generated records of one partition. */
interface Partition {
  /** As of the last call of `endOffset`. */
  generatedCount: number;
  /** When `generatedCount` must next be worked out again. */
  growsAtMs: number;
  /** When its producer batch arrives within each `batchEveryMs`. */
  phaseMs: number;
  createdMs: number;
  /** Added before rounding down. It holds the backlog, and a fraction that makes the partitions add up to the rate. */
  lead: number;
  /** The round of its first generated record. */
  firstRound: number;
}

/**
 * Generated records are numbered in rounds, each with one record of every partition. From `firstRound` on, a round has
 * this many `partitions`.
 */
interface Numbering {
  firstRound: number;
  firstNumber: number;
  partitions: number;
  /** How many records a partition had gained from the rate by then, less its share of the backlog. */
  base: number;
}

/** Allows for floating-point rounding, which would otherwise delay a record by one batch. */
const EPSILON = 1e-6;

/** Unlike in Kafka, a topic that is deleted and created again keeps its id. */
export function topicIdOf(name: string, seed: number): string {
  return seededUuid(seed, "topic", name);
}

/** A topic's partition logs. Generated records are computed from the time, so they need no storage. */
export class TopicLog {
  readonly id: string;
  /** The parked fetches to try again when a client produces to this topic. */
  readonly waiters = new Set<{ attempt(): void }>();
  /** Once a topic has a rate or a backlog, clients cannot write to it. */
  generates = false;
  /** Generated records per second. */
  rate = 0;
  readonly #random: Random;
  readonly #segments: Segment[] = [];
  readonly #partitions: Partition[] = [];
  readonly #numberings: Numbering[];
  /** What clients have written, by partition. Generated records come after it. */
  readonly #written: (ProducedLog | undefined)[] = [];
  #metadata: TopicMetadata | null = null;

  constructor(
    readonly spec: TopicSpec,
    seed: number,
    private readonly store: Store,
    /** The configs that a client created it with. */
    readonly configs = new Map<string, string>(),
  ) {
    const { partitions, backlog } = spec;
    this.id = topicIdOf(spec.name, seed);
    this.#numberings = [{ firstRound: 0, firstNumber: 1, partitions, base: -backlog / partitions }];
    this.#random = seededRandom(seed, "producer", spec.name);
    this.change({ atMs: 0, partitions: spec.partitions, rate: spec.rate }, spec.backlog);
  }

  get partitionCount(): number {
    return this.#partitions.length;
  }

  has(partition: number): boolean {
    return partition >= 0 && partition < this.partitionCount;
  }

  /** Returns the same object until the topic changes. `Topics.metadata` relies on that to drop repeated topics. */
  metadata(): TopicMetadata {
    this.#metadata ??= {
      errorCode: Code.NONE,
      name: this.spec.name,
      topicId: this.id,
      partitions: Array.from({ length: this.partitionCount }, (_, partitionIndex) => ({ partitionIndex })),
    };
    return this.#metadata;
  }

  change({ atMs, partitions: asked, rate }: Omit<TopicChange, "topic">, backlog = 0): void {
    // A client may have added more partitions than a step asks for.
    const partitions = Math.max(asked, this.partitionCount);
    this.rate = rate;
    this.generates ||= rate > 0 || backlog > 0;
    const base = this.#produced(atMs);
    this.#segments.push({ fromMs: atMs, perMs: rate / partitions / 1000, base });
    for (const partition of this.#partitions) partition.growsAtMs = 0;
    const { firstRound } = this.#numberingFor(partitions, base);
    for (let index = this.partitionCount; index < partitions; index++) {
      this.#partitions.push({
        generatedCount: 0,
        growsAtMs: 0,
        phaseMs: this.#random() * this.spec.batchEveryMs,
        createdMs: atMs,
        lead: (backlog + index) / partitions - base + EPSILON,
        firstRound,
      });
    }
    this.#metadata = null;
  }

  endOffset(index: number, nowMs: number): number {
    const partition = this.#partition(index);
    if (nowMs >= partition.growsAtMs) this.#advance(partition, nowMs);
    return partition.generatedCount + (this.#written[index]?.endOffset ?? 0);
  }

  written(index: number): ProducedLog {
    this.#written[index] ??= new ProducedLog(this.store, this.id, index);
    return this.#written[index];
  }

  /** How far one fetch reads. It always reads at least one record or batch, however small `maxBytes` is. */
  read(index: number, from: number, endOffset: number, maxBytes: number): { nextOffset: number; bytes: number } {
    const written = this.#written[index];
    if (written && from < written.endOffset) return written.read(from, maxBytes);
    const count = Math.min(endOffset - from, Math.max(1, Math.floor(maxBytes / this.spec.recordBytes)));
    return { nextOffset: from + count, bytes: count * this.spec.recordBytes };
  }

  /** When a generated record was produced. The backlog counts as produced at time 0. */
  generatedAtMs(index: number, offset: number): number {
    const { lead, createdMs } = this.#partition(index);
    const due = offset - (this.#written[index]?.endOffset ?? 0) + 1 - lead;
    const segment = this.#segments.findLast(({ base, perMs }) => base < due && perMs > 0);
    return Math.max(createdMs, segment ? segment.fromMs + (due - segment.base) / segment.perMs : 0);
  }

  /** A running number from 1, unique in the topic. It has a small gap wherever partitions were added. */
  recordNumber(index: number, offset: number): number {
    const round = this.#partition(index).firstRound + offset - (this.#written[index]?.endOffset ?? 0);
    const numbering = this.#numberings.findLast(({ firstRound }) => firstRound <= round) as Numbering;
    return numbering.firstNumber + (round - numbering.firstRound) * numbering.partitions + index;
  }

  /** Removes the files of the produced batches. */
  removeFiles(): void {
    for (const written of this.#written) if (written?.endOffset) written.removeFiles();
  }

  /** The earliest time at which `endOffset` can return more than it last did. */
  growsAtMs(index: number): number {
    return this.#partition(index).growsAtMs;
  }

  /** A wider numbering starts after every round that can have been served, so that no record changes its number. */
  #numberingFor(partitions: number, base: number): Numbering {
    const last = this.#numberings.at(-1) as Numbering;
    if (partitions === last.partitions) return last;
    const rounds = Math.ceil(base - last.base) + 1;
    const firstNumber = last.firstNumber + rounds * last.partitions;
    const next = { firstRound: last.firstRound + rounds, firstNumber, partitions, base };
    this.#numberings.push(next);
    return next;
  }

  #partition(index: number): Partition {
    return this.#partitions[index] as Partition;
  }

  #advance(partition: Partition, nowMs: number): void {
    const { batchEveryMs } = this.spec;
    const { phaseMs, lead, createdMs } = partition;
    const batch = Math.floor((nowMs - phaseMs) / batchEveryMs + EPSILON);
    const batchMs = Math.max(phaseMs + batch * batchEveryMs, createdMs);
    const endOffset = Math.max(partition.generatedCount, Math.floor(this.#produced(batchMs) + lead));

    const { fromMs, perMs, base } = this.#segments[this.#segments.length - 1] as Segment;
    const missing = endOffset + 1 - lead - base;
    const nextRecordMs = missing > 0 ? fromMs + missing / perMs : 0;
    const nextBatch = Math.max(batch + 1, Math.ceil((nextRecordMs - phaseMs) / batchEveryMs));
    partition.generatedCount = endOffset;
    partition.growsAtMs = phaseMs + nextBatch * batchEveryMs;
  }

  #produced(timeMs: number): number {
    const segment = this.#segments.findLast(({ fromMs }) => fromMs <= timeMs);
    return segment ? segment.base + (timeMs - segment.fromMs) * segment.perMs : 0;
  }
}
