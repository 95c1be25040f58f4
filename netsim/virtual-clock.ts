import type { Clock, Timer } from "../protocol/ports.ts";

class Scheduled implements Timer {
  constructor(
    readonly timeMs: number,
    readonly order: number,
    public fire: (() => void) | null,
  ) {}

  cancel(): void {
    this.fire = null;
  }
}

function before(a: Scheduled, b: Scheduled): boolean {
  return a.timeMs < b.timeMs || (a.timeMs === b.timeMs && a.order < b.order);
}

/** An event queue that visits each deadline in turn. Timers of one instant fire in the order in which they were set. */
export class VirtualClock implements Clock {
  #nowMs = 0;
  #order = 0;
  #stopped = false;
  readonly #heap: Scheduled[] = [];

  nowMs(): number {
    return this.#nowMs;
  }

  at(timeMs: number, fire: () => void): Timer {
    const timer = new Scheduled(Math.max(timeMs, this.#nowMs), this.#order++, fire);
    const heap = this.#heap;
    let index = heap.length;
    while (index > 0) {
      const parentIndex = (index - 1) >> 1;
      const parent = heap[parentIndex] as Scheduled;
      if (!before(timer, parent)) break;
      heap[index] = parent;
      index = parentIndex;
    }
    heap[index] = timer;
    return timer;
  }

  /** Fires every timer up to and including `timeMs`, unless one of them calls `stop`. */
  runUntil(timeMs: number): void {
    this.#stopped = false;
    for (let next = this.#heap[0]; next && next.timeMs <= timeMs; next = this.#heap[0]) {
      this.#removeFirst();
      if (!next.fire) continue;
      this.#nowMs = next.timeMs;
      next.fire();
      if (this.#stopped) return;
    }
    this.#nowMs = timeMs;
  }

  advance(durationMs: number): void {
    this.runUntil(this.#nowMs + durationMs);
  }

  stop(): void {
    this.#stopped = true;
  }

  #removeFirst(): void {
    const heap = this.#heap;
    const last = heap.pop() as Scheduled;
    const size = heap.length;
    if (size === 0) return;
    let index = 0;
    for (let child = 1; child < size; child = 2 * index + 1) {
      if (child + 1 < size && before(heap[child + 1] as Scheduled, heap[child] as Scheduled)) child++;
      if (!before(heap[child] as Scheduled, last)) break;
      heap[index] = heap[child] as Scheduled;
      index = child;
    }
    heap[index] = last;
  }
}
