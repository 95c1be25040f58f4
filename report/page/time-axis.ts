import { redrawAfterZoom } from "./surfaces.ts";

/** In every track, the room for labels on the left and for a scroll bar on the right. */
export const MARGIN = { left: 124, right: 18 };

const SHORTEST_MS = 1;
const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400];
const TICK_STEPS_MS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, ...CLOCK_STEPS_S.map((each) => each * 1000)];
const TICK_GAP = 60;

/** In runs longer than this, times are given in minutes and seconds. */
const LONG_RUN_MS = 600_000;

export function formatTime(timeMs: number, digits = 1): string {
  const whole = Number((timeMs / 1000).toFixed(digits));
  if (time.wholeMs < LONG_RUN_MS || whole < 60) return `${whole} s`;
  const rest = Number((whole % 60).toFixed(digits));
  return `${Math.floor(whole / 60)} min${rest > 0 ? ` ${rest} s` : ""}`;
}

/** The period that is visible. All tracks of all runs share it. */
class TimeAxis {
  wholeMs = 1;
  #zoom: [fromMs: number, toMs: number] | null = null;

  get fromMs(): number {
    return this.#zoom?.[0] ?? 0;
  }

  get toMs(): number {
    return this.#zoom?.[1] ?? this.wholeMs;
  }

  get spanMs(): number {
    return this.toMs - this.fromMs;
  }

  show(fromMs: number, toMs: number): void {
    const spanMs = Math.max(toMs - fromMs, SHORTEST_MS);
    const startMs = Math.max(0, Math.min(fromMs, this.wholeMs - spanMs));
    this.#zoom = spanMs >= this.wholeMs ? null : [startMs, startMs + spanMs];
    redrawAfterZoom();
  }

  reset(): void {
    this.show(0, this.wholeMs);
  }

  zoom(factor: number, aroundMs = this.fromMs + this.spanMs / 2): void {
    this.show(aroundMs - (aroundMs - this.fromMs) * factor, aroundMs + (this.toMs - aroundMs) * factor);
  }

  pan(fraction: number): void {
    this.show(this.fromMs + this.spanMs * fraction, this.toMs + this.spanMs * fraction);
  }

  msPerPixel(width: number): number {
    return this.spanMs / (width - MARGIN.left - MARGIN.right);
  }

  x(timeMs: number, width: number): number {
    return MARGIN.left + (timeMs - this.fromMs) / this.msPerPixel(width);
  }

  timeAt(x: number, width: number): number {
    return Math.min(this.toMs, this.fromMs + Math.max(0, x - MARGIN.left) * this.msPerPixel(width));
  }

  ticks(width: number): { atMs: number; text: string }[] {
    // Labels with both minutes and seconds need more room.
    const leastMs =
      this.msPerPixel(width) * TICK_GAP * (this.wholeMs >= LONG_RUN_MS && this.spanMs < LONG_RUN_MS ? 1.5 : 1);
    const stepMs = TICK_STEPS_MS.find((each) => each >= leastMs) ?? leastMs;
    const first = Math.ceil(this.fromMs / stepMs);
    return Array.from({ length: Math.floor(this.toMs / stepMs) - first + 1 }, (_, index) => {
      const atMs = (first + index) * stepMs;
      return { atMs, text: formatTime(atMs, 4) };
    });
  }
}

export const time = new TimeAxis();
