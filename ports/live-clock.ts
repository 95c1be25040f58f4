import type { Clock, Timer } from "./ports.ts";

/** A longer delay overflows `setTimeout`, which then fires at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** One monotonic clock for all the processes and containers of a host. */
export function hostTimeMs(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

export class LiveClock implements Clock {
  /** The run's time 0 on the host's clock. It may be changed until the first timer is set. */
  originMs = hostTimeMs();
  readonly #pending = new Set<Timer>();

  /** `fired` is told how late each timer fired, which measures the lab's own timing error. */
  constructor(private readonly fired: (dueMs: number, lateMs: number) => void = () => {}) {}

  nowMs(): number {
    return hostTimeMs() - this.originMs;
  }

  at(timeMs: number, fire: () => void): Timer {
    const dueMs = Math.max(timeMs, this.nowMs());
    const arm = (): NodeJS.Timeout => setTimeout(check, Math.min(Math.ceil(dueMs - this.nowMs()), MAX_DELAY_MS));
    // setTimeout can fire most of a millisecond early.
    const check = (): void => {
      const lateMs = this.nowMs() - dueMs;
      if (lateMs < 0) {
        timeout = arm();
        return;
      }
      this.#pending.delete(timer);
      this.fired(dueMs, lateMs);
      fire();
    };
    let timeout = arm();
    const timer = {
      cancel: (): void => {
        this.#pending.delete(timer);
        clearTimeout(timeout);
      },
    };
    this.#pending.add(timer);
    return timer;
  }

  /** Cancels every timer, so that none keeps the process alive. */
  stop(): void {
    for (const timer of this.#pending) timer.cancel();
  }
}
