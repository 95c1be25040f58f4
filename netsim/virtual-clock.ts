import TinyQueue from "tinyqueue";
import type { Clock, Timer } from "../ports/ports.ts";

/** A timer. Its callback is given the timer, so that a paused process can `run` it later and it can still be cancelled. */
export class Scheduled<Argument = unknown> implements Timer {
  constructor(
    readonly timeMs: number,
    readonly order: number,
    private fire: ((argument: Argument, timer: Scheduled) => void) | null,
    private readonly argument: Argument,
  ) {}

  run(): void {
    this.fire?.(this.argument, this as Scheduled);
  }

  cancel(): void {
    this.fire = null;
  }
}

const invoke = (fire: () => void): void => fire();
const compare = (a: Scheduled, b: Scheduled): number => a.timeMs - b.timeMs || a.order - b.order;

/** A clock that jumps from one timer to the next. Timers with the same time fire in the order of their creation. */
export class VirtualClock implements Clock {
  /** The time of the timer that is firing. It differs from `nowMs` only while deferred work is played. */
  presentMs = 0;
  #nowMs = 0;
  #order = 0;
  #stopped = false;
  readonly #timers = new TinyQueue<Scheduled>([], compare);

  nowMs(): number {
    return this.#nowMs;
  }

  /** Makes `nowMs` return an earlier time. The caller must turn the clock to `presentMs` again. */
  turnTo(timeMs: number): void {
    this.#nowMs = timeMs;
  }

  /** Runs `work` as if it were that earlier time. */
  asOf<Result>(timeMs: number, work: () => Result): Result {
    const nowMs = this.#nowMs;
    this.#nowMs = timeMs;
    const result = work();
    this.#nowMs = nowMs;
    return result;
  }

  at(timeMs: number, fire: () => void): Timer {
    return this.callAt(timeMs, invoke, fire);
  }

  /**
   * Like `at`, but needs no closure for each timer. With closures, `run --sim` of 300 members on 1,800 partitions (90 s
   * at 6,000 records/s) takes about 8% more CPU time.
   */
  callAt<Argument>(timeMs: number, fire: (argument: Argument, timer: Scheduled) => void, argument: Argument): Timer {
    const timer = new Scheduled(Math.max(timeMs, this.presentMs), this.#order++, fire, argument) as Scheduled;
    if (timeMs < Infinity) this.#timers.push(timer);
    return timer;
  }

  /** Fires every timer up to and including `timeMs`. Returns early after `maxTimers` timers, or if one calls `stop`. */
  runUntil(timeMs: number, maxTimers = Infinity): void {
    this.#stopped = false;
    for (let visited = 0; visited < maxTimers && !this.#stopped; visited++) {
      const timer = this.#timers.peek();
      if (!timer || timer.timeMs > timeMs) {
        this.#nowMs = this.presentMs = timeMs;
        return;
      }
      this.#timers.pop();
      this.#nowMs = this.presentMs = timer.timeMs;
      timer.run();
    }
  }

  advance(durationMs: number): void {
    this.runUntil(this.#nowMs + durationMs);
  }

  stop(): void {
    this.#stopped = true;
  }
}
