import type { Clock, Random, Timer } from "../ports/ports.ts";
import type { Shape } from "./link-faults.ts";

/** One direction of a link, which the lanes of all its connections share. */
export interface Road {
  readonly clock: Clock;
  readonly random: Random;
  shape: Shape | null;
}

interface Waiting<T> {
  item: T;
  sentMs: number;
  /** In [-1, 1): its share of the jitter, drawn once so that a change of faults does not draw again. */
  spread: number;
}

/**
 * One direction of one connection: a queue that delays, then throttles, then holds, in the order of the Toxiproxy
 * network's toxics. A change of shape applies to what is waiting too, so healing a thin link frees its backlog.
 */
export class Lane<T> {
  readonly #road: Road;
  readonly #sizeOf: (item: T) => number;
  readonly #deliver: (item: T) => void;
  #waiting: Waiting<T>[] = [];
  /** When the last item was due. The next one counts from there, so that late timers cost no bandwidth. */
  #freeMs = -Infinity;
  #timer: Timer | null = null;

  constructor(road: Road, sizeOf: (item: T) => number, deliver: (item: T) => void) {
    this.#road = road;
    this.#sizeOf = sizeOf;
    this.#deliver = deliver;
  }

  push(item: T): void {
    const road = this.#road;
    if (road.shape === null && this.#waiting.length === 0) {
      this.#deliver(item);
      return;
    }
    const length = this.#waiting.push({ item, sentMs: road.clock.nowMs(), spread: 2 * road.random() - 1 });
    if (length === 1) this.flow();
  }

  /** Delivers what is due and waits for the next. Call it whenever the road's shape has changed. */
  flow(): void {
    this.#timer?.cancel();
    this.#timer = null;
    const { clock, shape } = this.#road;
    if (shape?.held) return;
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      const dueMs = shape ? this.#dueMs(next, shape) : next.sentMs;
      if (dueMs > clock.nowMs()) {
        this.#timer = clock.at(dueMs, () => this.flow());
        return;
      }
      this.#freeMs = dueMs;
      this.#waiting.shift();
      this.#deliver(next.item);
    }
  }

  discard(): void {
    this.#waiting = [];
    this.flow();
  }

  #dueMs({ item, sentMs, spread }: Waiting<T>, { delayMs, jitterMs, bytesPerSecond }: Shape): number {
    const startMs = Math.max(this.#freeMs, sentMs + Math.max(0, delayMs + spread * jitterMs));
    return bytesPerSecond === null ? startMs : startMs + (1000 * this.#sizeOf(item)) / bytesPerSecond;
  }
}
