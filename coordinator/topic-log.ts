import type { TopicChange } from "../model/control.ts";
import { Producer } from "../model/producer.ts";
import type { TopicSpec } from "../model/scenario.ts";
import { largestWeight, totalWeight } from "../model/weights.ts";
import { seededRandom, seededUuid } from "../ports/random.ts";
import { Code } from "../protocol/errors.ts";
import type { TopicMetadata } from "../protocol/messages.ts";
import { ProducedLog } from "./produced-log.ts";
import type { Store } from "./store.ts";

/** The generated records of one partition. */
interface Partition {
  /** As of the last call of `endOffset`. */
  generatedCount: number;
  /** When it was worked out. A simulation asks about earlier times too. */
  countedAtMs: number;
  /** When `generatedCount` must next be worked out again. */
  growsAtMs: number;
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
  /** How many records a partition of weight 1 had gained from the rate by then, less its share of the backlog. */
  base: number;
}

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
  /** Clients cannot delete such a topic, because the lab's members do not model what a real consumer does then. */
  readByLabMembers = false;
  /** Generated records per second. */
  rate = 0;
  readonly #producer: Producer;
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
    this.#numberings = [{ firstRound: 0, firstNumber: 1, partitions, base: -backlog / totalWeight(spec, partitions) }];
    this.#producer = new Producer(spec, seededRandom(seed, "producer", spec.name));
    this.generates = backlog > 0;
    this.#followProducer(0, spec.rate);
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

  change(change: Omit<TopicChange, "topic">): void {
    this.#producer.change(change);
    this.#followProducer(change.atMs, change.rate);
  }

  endOffset(index: number, nowMs: number): number {
    const partition = this.#partition(index);
    const isEarlier = nowMs < partition.countedAtMs;
    if (isEarlier || nowMs >= partition.growsAtMs) {
      const atLeast = isEarlier ? 0 : partition.generatedCount;
      partition.generatedCount = Math.max(atLeast, this.#producer.arrivedBy(index, nowMs));
      partition.countedAtMs = nowMs;
      partition.growsAtMs = this.#producer.nextArrivalMs(index, partition.generatedCount, nowMs);
    }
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
    return this.#producer.producedAtMs(index, offset - (this.#written[index]?.endOffset ?? 0));
  }

  /** When a generated record reaches the log, in a partition that no client has written to. */
  arrivalMs(index: number, offset: number): number {
    return this.#producer.batchOf(index, offset)?.arrivalMs ?? Infinity;
  }

  /** A running number from 1, unique in the topic. It has gaps where partitions were added, or have unequal weights. */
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
    const rounds = Math.ceil(largestWeight(this.spec) * (base - last.base)) + 1;
    const firstNumber = last.firstNumber + rounds * last.partitions;
    const next = { firstRound: last.firstRound + rounds, firstNumber, partitions, base };
    this.#numberings.push(next);
    return next;
  }

  #partition(index: number): Partition {
    return this.#partitions[index] as Partition;
  }

  #followProducer(atMs: number, rate: number): void {
    const { partitionCount } = this.#producer;
    this.rate = rate;
    this.generates ||= rate > 0;
    for (const partition of this.#partitions) partition.growsAtMs = 0;
    const { firstRound } = this.#numberingFor(partitionCount, this.#producer.producedBy(atMs));
    while (this.partitionCount < partitionCount)
      this.#partitions.push({ generatedCount: 0, countedAtMs: -Infinity, growsAtMs: 0, firstRound });
    this.#metadata = null;
  }
}
