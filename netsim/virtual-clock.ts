import TinyQueue from "tinyqueue";
import type { Clock, Timer } from "../ports/ports.ts";

/** A timer. It stores an argument for its callback, so that frequent callers need no closure for each timer. */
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

/** Most timers are for the current instant or one network hop later. */
const NEAR_MS = 0.25;

/**
 * A clock that jumps from one timer to the next. Timers with the same time fire in the order in which they were set.
 */
export class VirtualClock implements Clock {
  #nowMs = 0;
  #order = 0;
  #stopped = false;
  readonly #near = new TinyQueue<Scheduled>([], compare);
  readonly #far = new TinyQueue<Scheduled>([], compare);

  nowMs(): number {
    return this.#nowMs;
  }

  at(timeMs: number, fire: () => void): Timer {
    return this.callAt(timeMs, invoke, fire);
  }

  callAt<Argument>(timeMs: number, fire: (argument: Argument, timer: Scheduled) => void, argument: Argument): Timer {
    const timer = new Scheduled(Math.max(timeMs, this.#nowMs), this.#order++, fire, argument) as Scheduled;
    if (timeMs <= this.#nowMs + NEAR_MS) this.#near.push(timer);
    else if (timeMs < Infinity) this.#far.push(timer);
    return timer;
  }

  /** Fires every timer up to and including `timeMs`. Returns early after `maxTimers` timers, or if one calls `stop`. */
  runUntil(timeMs: number, maxTimers = Infinity): void {
    this.#stopped = false;
    for (let visited = 0; visited < maxTimers && !this.#stopped; visited++) {
      const [near, far] = [this.#near.peek(), this.#far.peek()];
      const timer = near && (!far || compare(near, far) < 0) ? near : far;
      if (!timer || timer.timeMs > timeMs) {
        this.#nowMs = timeMs;
        return;
      }
      (timer === near ? this.#near : this.#far).pop();
      this.#nowMs = timer.timeMs;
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
