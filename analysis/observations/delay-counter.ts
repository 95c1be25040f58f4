import type { DelaySample } from "../../model/events.ts";

// A delay's bin is the top of its 32-bit floating-point form: the exponent and six bits of the fraction. That needs no
// logarithm, and the middle of a bin is within 0.8% of every value in it.
const DROPPED_BITS = 17;
const float = new Float32Array(1);
const bits = new Int32Array(float.buffer);

function binOf(valueMs: number): number {
  float[0] = valueMs;
  return (bits[0] as number) >> DROPPED_BITS;
}

function lowestIn(bin: number): number {
  bits[0] = bin << DROPPED_BITS;
  return float[0] as number;
}

/** Counts the delays of any number of records in little memory. */
export class DelayCounter {
  readonly #counts = new Map<number, number>();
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
    for (let done = 0; done < count; ) {
      const valueMs = firstMs + done * stepMs;
      const bin = binOf(valueMs);
      const left = count - done;
      const inBin = left === 1 ? 1 : Math.min(left, Math.ceil((lowestIn(bin + 1) - valueMs) / stepMs));
      this.#counts.set(bin, (this.#counts.get(bin) ?? 0) + inBin);
      done += inBin;
    }
  }

  sample(): DelaySample {
    const middleOf = (bin: number): number => Math.round((lowestIn(bin) + lowestIn(bin + 1)) * 500) / 1000;
    return {
      totalMs: this.#totalMs,
      minMs: this.#minMs,
      maxMs: this.#maxMs,
      late: this.#late,
      histogram: Array.from(this.#counts, ([bin, count]) => [middleOf(bin), count]),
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
