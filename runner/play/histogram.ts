import type { Histogram } from "../../model/events.ts";

/** Counts durations, to a hundredth of a millisecond below 10 ms and to three digits or a millisecond above. */
export class HistogramBuilder {
  /** Keyed by hundredths, since small integers make the cheapest keys. */
  readonly #counts = new Map<number, number>();

  add(valueMs: number): void {
    const step = valueMs < 10 ? 1 : valueMs < 100 ? 10 : 100;
    const hundredths = Math.round((valueMs * 100) / step) * step;
    this.#counts.set(hundredths, (this.#counts.get(hundredths) ?? 0) + 1);
  }

  /** Empties it. */
  take(): Histogram {
    const histogram: Histogram = Array.from(this.#counts, ([hundredths, count]) => [hundredths / 100, count]);
    this.#counts.clear();
    return histogram;
  }
}
