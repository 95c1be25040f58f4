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

/** How many series of delays a counter holds back. See `add`. */
const SERIES_BITS = 11;
/** A held series takes four numbers: its first delay, its step, its length, and how often it has come. */
const SERIES_SIZE = 4;
/** A counter holds series back only after this many, so that a counter with little to count stays small. */
const SERIES_BEFORE_HOLDING = 1_000;

/** Counts the delays of any number of records in little memory. */
export class DelayCounter {
  /** The counts of the bins from `#firstBin` on. */
  #counts = new Float64Array(0);
  #firstBin = 0;
  #totalMs = 0;
  #minMs = Infinity;
  #maxMs = 0;
  #late = 0;
  #heldSeries: Float64Array | null = null;
  #seriesSeen = 0;

  constructor(private readonly deadlineMs = Infinity) {}

  /**
   * Adds `count` delays, of which the first is `firstMs` and each later one is `stepMs` longer. A steady group gives the
   * same few series over and over, so a series is spread over the bins only when another takes its place in a table.
   */
  add(firstMs: number, count = 1, stepMs = 0): void {
    const lastMs = firstMs + (count - 1) * stepMs;
    this.#totalMs += ((firstMs + lastMs) / 2) * count;
    if (firstMs < this.#minMs) this.#minMs = firstMs;
    if (lastMs > this.#maxMs) this.#maxMs = lastMs;
    if (firstMs > this.deadlineMs) this.#late += count;
    else if (lastMs > this.deadlineMs) this.#late += count - 1 - Math.floor((this.deadlineMs - firstMs) / stepMs);
    const held = this.#heldSeries;
    if (!held || count === 1) {
      if (count > 1 && ++this.#seriesSeen > SERIES_BEFORE_HOLDING)
        this.#heldSeries = new Float64Array(SERIES_SIZE << SERIES_BITS);
      this.#spread(firstMs, stepMs, count, 1);
      return;
    }
    // Rounding to 32 bits makes the series equal that differ only by the rounding of the clock.
    const roundedMs = Math.fround(firstMs);
    const at = SERIES_SIZE * (Math.imul((roundedMs * 1024 + count) | 0, 0x9e3779b1) >>> (32 - SERIES_BITS));
    if (held[at] !== roundedMs || held[at + 1] !== stepMs || held[at + 2] !== count) {
      this.#release(held, at);
      held[at] = roundedMs;
      held[at + 1] = stepMs;
      held[at + 2] = count;
    }
    (held[at + 3] as number)++;
  }

  /** Adds the delay `baseMs + afterMs[index]` for each index from `from` and below `to`. `afterMs` is sorted. */
  addEach(baseMs: number, afterMs: number[], from: number, to: number): void {
    const firstMs = Math.max(0, baseMs + (afterMs[from] as number));
    const lastMs = Math.max(0, baseMs + (afterMs[to - 1] as number));
    if (firstMs < this.#minMs) this.#minMs = firstMs;
    if (lastMs > this.#maxMs) this.#maxMs = lastMs;
    this.#makeRoom(binOf(firstMs), binOf(lastMs));
    const { deadlineMs } = this;
    const counts = this.#counts;
    const firstBin = this.#firstBin;
    let totalMs = this.#totalMs;
    for (let index = from; index < to; index++) {
      const valueMs = Math.max(0, baseMs + (afterMs[index] as number));
      totalMs += valueMs;
      if (valueMs > deadlineMs) this.#late++;
      (counts[binOf(valueMs) - firstBin] as number)++;
    }
    this.#totalMs = totalMs;
  }

  #release(held: Float64Array, at: number): void {
    const times = held[at + 3] as number;
    if (times > 0) this.#spread(held[at] as number, held[at + 1] as number, held[at + 2] as number, times);
    held[at + 3] = 0;
  }

  #spread(firstMs: number, stepMs: number, count: number, times: number): void {
    const lowest = binOf(firstMs);
    const highest = binOf(firstMs + (count - 1) * stepMs);
    this.#makeRoom(lowest, highest);
    const counts = this.#counts;
    const firstBin = this.#firstBin;
    if (lowest === highest) {
      (counts[lowest - firstBin] as number) += count * times;
      return;
    }
    // Taking one record at a time is quicker, unless there are many more records than bins.
    if (count <= 2 * (highest - lowest + BINS_PER_DOUBLING)) {
      for (let done = 0; done < count; done++) (counts[binOf(firstMs + done * stepMs) - firstBin] as number) += times;
      return;
    }
    for (let done = 0; done < count; ) {
      const valueMs = firstMs + done * stepMs;
      const bin = binOf(valueMs);
      const inBin = Math.min(count - done, Math.ceil((lowestIn(bin + 1) - valueMs) / stepMs));
      (counts[bin - firstBin] as number) += inBin * times;
      done += inBin;
    }
  }

  #makeRoom(lowest: number, highest: number): void {
    const old = this.#counts;
    if (lowest >= this.#firstBin && highest < this.#firstBin + old.length) return;
    const oldFirst = old.length > 0 ? this.#firstBin : lowest;
    this.#firstBin = Math.min(oldFirst, lowest - BINS_PER_DOUBLING);
    this.#counts = new Float64Array(Math.max(oldFirst + old.length, highest + BINS_PER_DOUBLING) - this.#firstBin);
    this.#counts.set(old, oldFirst - this.#firstBin);
  }

  sample(): DelaySample {
    const held = this.#heldSeries;
    for (let at = 0; held && at < held.length; at += SERIES_SIZE) this.#release(held, at);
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
    readonly startsMs: number[],
    readonly deadlineMs: number | undefined,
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
