import type { Clock, Timer } from "../ports/ports.ts";
import { TimeHeap } from "../ports/time-heap.ts";
import { Scheduled, TimerQueue } from "./timer-queues.ts";

/**
 * Most timers are for the current instant or one network hop later. They are set in the order in which they are due, so
 * a queue can hold them and they bypass the heap.
 */
const NEAR_MS = 0.25;

const invoke = (fire: () => void): void => fire();

/**
 * A clock that jumps from one timer to the next. Timers with the same time fire in the order in which they were set.
 * The two queues, `TimeHeap` and `callAt` exist for speed. With one ordinary heap and a closure for each timer, `run
 * --sim` of 300 members on 1,800 partitions (90 s at 6,000 records/s) takes 25% more CPU time.
 */
export class VirtualClock implements Clock {
  #nowMs = 0;
  #order = 0;
  #stopped = false;
  readonly #present = new TimerQueue();
  readonly #near = new TimerQueue();
  readonly #far = new TimeHeap<Scheduled>();

  nowMs(): number {
    return this.#nowMs;
  }

  at(timeMs: number, fire: () => void): Timer {
    return this.callAt(timeMs, invoke, fire);
  }

  callAt<Argument>(timeMs: number, fire: (argument: Argument, timer: Scheduled) => void, argument: Argument): Timer {
    const timer = new Scheduled(this.#order++, fire, argument) as Scheduled;
    if (timeMs <= this.#nowMs) this.#present.push(this.#nowMs, timer);
    else if (timeMs <= this.#nowMs + NEAR_MS && this.#near.takes(timeMs)) this.#near.push(timeMs, timer);
    else if (timeMs < Infinity) this.#far.push(timeMs, timer);
    return timer;
  }

  /** Fires every timer up to and including `timeMs`. Returns early after `maxTimers` timers, or if one calls `stop`. */
  runUntil(timeMs: number, maxTimers = Infinity): void {
    const [present, near, far] = [this.#present, this.#near, this.#far];
    this.#stopped = false;
    for (let visited = 0; visited < maxTimers && !this.#stopped; visited++) {
      const nearMs = near.firstMs;
      const farMs = far.firstMs;
      const laterMs = Math.min(nearMs, farMs);
      const dueMs = Math.min(laterMs, present.firstMs);
      if (dueMs > timeMs || dueMs === Infinity) {
        this.#nowMs = timeMs;
        return;
      }
      // Timers that were set for this instant beforehand fire before those that were set during it.
      let timer: Scheduled;
      if (dueMs < laterMs) timer = present.shift();
      else if (nearMs < farMs || (nearMs === farMs && near.first.order < far.first.order)) timer = near.shift();
      else timer = far.shift();
      this.#nowMs = dueMs;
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
