import type { Histogram } from "../../model/events.ts";

/** Counts durations. They are rounded to 0.01 ms below 10 ms, to 0.1 ms below 100 ms, and to 1 ms above that. */
export class HistogramBuilder {
  /** The keys are hundredths of a millisecond. */
  readonly #counts = new Map<number, number>();

  add(valueMs: number, count = 1): void {
    const step = valueMs < 10 ? 1 : valueMs < 100 ? 10 : 100;
    const hundredths = Math.round((valueMs * 100) / step) * step;
    this.#counts.set(hundredths, (this.#counts.get(hundredths) ?? 0) + count);
  }

  /** Returns the counts so far, and resets them. */
  take(): Histogram {
    const histogram: Histogram = Array.from(this.#counts, ([hundredths, count]) => [hundredths / 100, count]);
    this.#counts.clear();
    return histogram;
  }
}
