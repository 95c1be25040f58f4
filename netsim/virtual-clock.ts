import type { Clock, Timer } from "../ports/ports.ts";
import { TimeHeap } from "../ports/time-heap.ts";
import { Scheduled, TimerLine } from "./timer-queues.ts";

/** Most timers are for this instant or one network hop away. They come in order, and so need no heap. */
const NEAR_MS = 0.25;

const invoke = (fire: () => void): void => fire();

/** An event queue that visits each deadline in turn. Timers of one instant fire in the order in which they were set. */
export class VirtualClock implements Clock {
  #nowMs = 0;
  #order = 0;
  #stopped = false;
  readonly #present = new TimerLine();
  readonly #near = new TimerLine();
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

  /** Fires every timer up to and including `timeMs`, unless one of them calls `stop`, and `atMost` so many. */
  runUntil(timeMs: number, atMost = Infinity): void {
    const [present, near, far] = [this.#present, this.#near, this.#far];
    this.#stopped = false;
    for (let visited = 0; visited < atMost && !this.#stopped; visited++) {
      const nearMs = near.firstMs;
      const farMs = far.firstMs;
      const laterMs = Math.min(nearMs, farMs);
      const dueMs = Math.min(laterMs, present.firstMs);
      if (dueMs > timeMs || dueMs === Infinity) {
        this.#nowMs = timeMs;
        return;
      }
      // What was set for this instant before it came goes ahead of what was set in it.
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
