import type { Period } from "./address.ts";
import { isNarrow } from "./medium.ts";
import type { Pane } from "./pane.ts";

/** In every track, the room for labels on the left and for a scroll bar on the right. */
export const MARGIN = { left: 124, right: 18 };

const LABEL_ROOM = { narrow: 96, least: 124, compared: 160, most: 250 };
const CHARACTER_WIDTH = 6.2;

/** Widens the room for labels if the members or topics have long names. */
export function fitMargin(panes: Pane[]): void {
  const lengths = panes.flatMap(({ view }) =>
    view.groups.flatMap(({ members, topics }) => [...members, ...topics].map(({ name }) => name.length)),
  );
  const wanted = lengths.reduce((most, length) => Math.max(most, length), 0) * CHARACTER_WIDTH + 30;
  const most = panes.length > 1 ? LABEL_ROOM.compared : LABEL_ROOM.most;
  MARGIN.left = isNarrow() ? LABEL_ROOM.narrow : Math.round(Math.max(LABEL_ROOM.least, Math.min(wanted, most)));
}

/** During a run the axis starts at one minute and doubles when it is full, up to the run's planned duration. */
export function extentMsOf(panes: Pane[]): number {
  const extentsMs = panes.map(({ view: { verdict, endMs, plannedMs } }) => {
    const doubledMs = 60_000 * 2 ** Math.max(0, Math.ceil(Math.log2(endMs / 60_000)));
    return verdict === "running" ? Math.max(endMs, Math.min(plannedMs || Infinity, doubledMs)) : endMs;
  });
  return Math.max(1, ...extentsMs);
}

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

/** A short period gets more digits, so that its ends differ. */
export function formatPeriod(fromMs: number, toMs: number): string {
  const digits = toMs - fromMs < 1_000 ? 3 : toMs - fromMs < 60_000 ? 1 : 0;
  const [from, to] = [formatTime(fromMs, digits), formatTime(toMs, digits)];
  return from === to ? `at ${from}` : `${from} to ${to}`;
}

/** The period that is visible. All tracks of all runs share it. */
class TimeAxis {
  wholeMs = 1;
  /** Hears of the reader's own zooms, and not of those that are set through `zoomed`. */
  onZoom = (_zoom: Period | null): void => {};
  #zoom: Period | null = null;

  set zoomed(zoom: Period | null) {
    this.#zoom = zoom && this.within(...zoom);
  }

  get fromMs(): number {
    return this.#zoom?.[0] ?? 0;
  }

  get toMs(): number {
    return this.#zoom?.[1] ?? this.wholeMs;
  }

  get spanMs(): number {
    return this.toMs - this.fromMs;
  }

  /** Moves a period into the run. Returns null if it covers the whole run. */
  within(fromMs: number, toMs: number): Period | null {
    const spanMs = Math.max(toMs - fromMs, SHORTEST_MS);
    const startMs = Math.max(0, Math.min(fromMs, this.wholeMs - spanMs));
    return spanMs >= this.wholeMs ? null : [startMs, startMs + spanMs];
  }

  show(fromMs: number, toMs: number): void {
    this.zoomed = [fromMs, toMs];
    this.onZoom(this.#zoom);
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
