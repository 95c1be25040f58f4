import type { DelaySample } from "../../model/events.ts";

// A delay's bin is the top of its 32-bit floating-point form: the exponent and six bits of the fraction. That needs no
// logarithm, and the middle of a bin is within 0.8% of every value in it.
const DROPPED_BITS = 17;
const BINS_PER_DOUBLING = 64;
/** Shorter delays share the bin of this one. */
const SHORTEST_MS = 0.001;
const float = new Float32Array(1);
const bits = new Int32Array(float.buffer);

function binOf(valueMs: number): number {
  float[0] = Math.max(valueMs, SHORTEST_MS);
  return (bits[0] as number) >> DROPPED_BITS;
}

function lowestIn(bin: number): number {
  bits[0] = bin << DROPPED_BITS;
  return float[0] as number;
}

/** Counts the delays of any number of records in little memory. */
export class DelayCounter {
  /** The counts of the bins from `#firstBin` on. */
  #counts = new Float64Array(0);
  #firstBin = 0;
  #totalMs = 0;
  #minMs = Infinity;
  #maxMs = 0;
  #late = 0;

  constructor(private readonly deadlineMs = Infinity) {}

  /** Adds `count` delays, of which the first is `firstMs` and each later one is `stepMs` longer. */
  add(firstMs: number, count = 1, stepMs = 0): void {
    const lastMs = firstMs + (count - 1) * stepMs;
    this.#totalMs += ((firstMs + lastMs) / 2) * count;
    if (firstMs < this.#minMs) this.#minMs = firstMs;
    if (lastMs > this.#maxMs) this.#maxMs = lastMs;
    if (firstMs > this.deadlineMs) this.#late += count;
    else if (lastMs > this.deadlineMs) this.#late += count - 1 - Math.floor((this.deadlineMs - firstMs) / stepMs);
    const lowest = binOf(firstMs);
    const highest = binOf(lastMs);
    if (lowest < this.#firstBin || highest >= this.#firstBin + this.#counts.length) this.#makeRoom(lowest, highest);
    const counts = this.#counts;
    const firstBin = this.#firstBin;
    if (lowest === highest) {
      (counts[lowest - firstBin] as number) += count;
      return;
    }
    // Taking one record at a time is quicker, unless there are many more records than bins.
    const oneByOne = count <= highest - lowest + BINS_PER_DOUBLING;
    for (let done = 0; done < count; ) {
      const valueMs = firstMs + done * stepMs;
      const bin = binOf(valueMs);
      const inBin = oneByOne ? 1 : Math.min(count - done, Math.ceil((lowestIn(bin + 1) - valueMs) / stepMs));
      (counts[bin - firstBin] as number) += inBin;
      done += inBin;
    }
  }

  #makeRoom(lowest: number, highest: number): void {
    const old = this.#counts;
    const oldFirst = old.length > 0 ? this.#firstBin : lowest;
    this.#firstBin = Math.min(oldFirst, lowest - BINS_PER_DOUBLING);
    this.#counts = new Float64Array(Math.max(oldFirst + old.length, highest + BINS_PER_DOUBLING) - this.#firstBin);
    this.#counts.set(old, oldFirst - this.#firstBin);
  }

  sample(): DelaySample {
    const middleOf = (bin: number): number => Math.round((lowestIn(bin) + lowestIn(bin + 1)) * 500) / 1000;
    const histogram: DelaySample["histogram"] = [];
    this.#counts.forEach((count, index) => {
      if (count > 0) histogram.push([middleOf(this.#firstBin + index), count]);
    });
    return {
      totalMs: this.#totalMs,
      minMs: this.#minMs,
      maxMs: this.#maxMs,
      late: this.#late,
      histogram,
    };
  }
}

/** A counter for each slice of the time in which records reached the log. */
export class SlicedDelays {
  readonly #counters: (DelayCounter | undefined)[] = [];

  constructor(
    private readonly startsMs: number[],
    private readonly deadlineMs: number | undefined,
  ) {}

  /** The counter for records that reached the log at this time. */
  at(arrivalMs: number): DelayCounter {
    let slice = this.startsMs.length - 1;
    while ((this.startsMs[slice] as number) > arrivalMs) slice--;
    let counter = this.#counters[slice];
    if (!counter) {
      counter = new DelayCounter(this.deadlineMs);
      this.#counters[slice] = counter;
    }
    return counter;
  }

  samples(): (DelaySample | null)[] {
    return this.startsMs.map((_, slice) => this.#counters[slice]?.sample() ?? null);
  }
}
