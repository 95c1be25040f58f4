import type { TopicChange } from "./control.ts";
import type { TopicSpec } from "./scenario.ts";
import { totalWeight, weightOf } from "./weights.ts";

/** From `fromMs` on, a partition of weight 1 gains `perMs` records a millisecond, on top of `base`. */
interface Segment {
  fromMs: number;
  perMs: number;
  base: number;
}

interface Partition {
  /** When its batch arrives within each `batchEveryMs`. */
  phaseMs: number;
  createdMs: number;
  weight: number;
  /** Added before rounding down. It holds the backlog, and a fraction that makes the partitions add up to the rate. */
  lead: number;
}

/** Allows for floating-point rounding, which would otherwise delay a record by one batch. */
const EPSILON = 1e-6;

/** The lab's producer of one topic. When each record is produced, and when it reaches the log, follows from the rate. */
export class Producer {
  readonly #segments: Segment[] = [];
  readonly #partitions: Partition[] = [];

  constructor(
    private readonly spec: TopicSpec,
    private readonly random: () => number,
  ) {
    this.change({ atMs: 0, partitions: spec.partitions, rate: spec.rate }, spec.backlog);
  }

  get partitionCount(): number {
    return this.#partitions.length;
  }

  get batchEveryMs(): number {
    return this.spec.batchEveryMs;
  }

  get rateChangesMs(): number[] {
    return this.#segments.map(({ fromMs }) => fromMs);
  }

  change({ atMs, partitions: asked, rate }: Omit<TopicChange, "topic">, backlog = 0): void {
    // A client may have added more partitions than a step asks for.
    const partitions = Math.max(asked, this.partitionCount);
    const base = this.producedBy(atMs);
    const total = totalWeight(this.spec, partitions);
    this.#segments.push({ fromMs: atMs, perMs: rate / total / 1000, base });
    let weightBefore = 0;
    const backlogOf = (weight: number): number => Math.round((backlog * weight) / total);
    for (let index = this.partitionCount; index < partitions; index++) {
      const phaseMs = this.random() * this.spec.batchEveryMs;
      const weight = weightOf(this.spec, index);
      // Unequal shares are rounded as a running total, so that they add up to the backlog.
      const first = this.spec.weights
        ? backlogOf(weightBefore + weight) - backlogOf(weightBefore) + index / partitions
        : (backlog + index) / partitions;
      weightBefore += weight;
      this.#partitions.push({ phaseMs, createdMs: atMs, weight, lead: first - weight * base + EPSILON });
    }
  }

  /** How many records one of the first partitions has gained from the rate by then, at a weight of 1. It is not rounded. */
  producedBy(timeMs: number): number {
    for (let index = this.#segments.length - 1; index >= 0; index--) {
      const { fromMs, perMs, base } = this.#segments[index] as Segment;
      if (fromMs <= timeMs) return base + (timeMs - fromMs) * perMs;
    }
    return 0;
  }

  /** How many records have reached this partition's log by then. */
  arrivedBy(index: number, timeMs: number): number {
    const partition = this.#partition(index);
    return this.#countAfter(partition, this.#lastBatch(partition, timeMs));
  }

  /** When a record was produced. The backlog counts as produced at time 0. */
  producedAtMs(index: number, offset: number): number {
    const { lead, createdMs, weight } = this.#partition(index);
    if (weight === 0) return createdMs;
    const due = (offset + 1 - lead) / weight;
    for (let at = this.#segments.length - 1; at >= 0; at--) {
      const { fromMs, perMs, base } = this.#segments[at] as Segment;
      if (base < due && perMs > 0) return Math.max(createdMs, fromMs + (due - base) / perMs);
    }
    return createdMs;
  }

  /** The batch in which a record reaches the log, and the offset after it. Null if the record is never produced. */
  batchOf(index: number, offset: number): { arrivalMs: number; to: number } | null {
    const partition = this.#partitions[index];
    if (!partition) return null;
    // Starting from the last batch before the record was produced allows for rounding in both directions.
    const first = this.#lastBatch(partition, this.producedAtMs(index, offset));
    for (let batch = first; batch <= first + 2; batch++) {
      const to = this.#countAfter(partition, batch);
      if (to > offset) return { arrivalMs: this.#batchMs(partition, batch), to };
    }
    return null;
  }

  /** The earliest time after `nowMs` at which a partition that has `count` records can gain one at the present rate. */
  nextArrivalMs(index: number, count: number, nowMs: number): number {
    const partition = this.#partition(index);
    const { phaseMs, lead, weight } = partition;
    const { batchEveryMs } = this.spec;
    const { fromMs, perMs, base } = this.#segments[this.#segments.length - 1] as Segment;
    const missing = (count + 1 - lead) / weight - base;
    const nextRecordMs = missing > 0 ? fromMs + missing / perMs : 0;
    const batch = Math.max(this.#lastBatch(partition, nowMs) + 1, Math.ceil((nextRecordMs - phaseMs) / batchEveryMs));
    return phaseMs + batch * batchEveryMs;
  }

  #partition(index: number): Partition {
    return this.#partitions[index] as Partition;
  }

  #lastBatch({ phaseMs }: Partition, timeMs: number): number {
    return Math.floor((timeMs - phaseMs) / this.spec.batchEveryMs + EPSILON);
  }

  #batchMs({ phaseMs, createdMs }: Partition, batch: number): number {
    return Math.max(phaseMs + batch * this.spec.batchEveryMs, createdMs);
  }

  #countAfter(partition: Partition, batch: number): number {
    return Math.floor(partition.weight * this.producedBy(this.#batchMs(partition, batch)) + partition.lead);
  }
}
