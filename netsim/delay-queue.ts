import type { Clock, Random, Timer } from "../ports/ports.ts";
import type { Shape } from "./link-faults.ts";

/** One direction of a link. All of the link's connections share it. */
export interface LinkDirection {
  readonly clock: Clock;
  readonly random: Random;
  shape: Shape | null;
}

interface Waiting<T> {
  item: T;
  sentMs: number;
  /** The item's jitter factor, in [-1, 1). It is drawn once, so that it stays the same when the faults change. */
  spread: number;
}

/**
 * The data in flight in one direction of one connection. It applies delay, then bandwidth, then isolation, in the same
 * order as the Toxiproxy network. A new shape also applies to waiting data, so healing a bandwidth fault releases the
 * backlog.
 */
export class DelayQueue<T> {
  readonly #direction: LinkDirection;
  readonly #sizeOf: (item: T) => number;
  readonly #deliver: (item: T) => void;
  #waiting: Waiting<T>[] = [];
  /** When the last item was due. The next one counts from there, so that late timers cost no bandwidth. */
  #freeMs = -Infinity;
  #timer: Timer | null = null;

  constructor(direction: LinkDirection, sizeOf: (item: T) => number, deliver: (item: T) => void) {
    this.#direction = direction;
    this.#sizeOf = sizeOf;
    this.#deliver = deliver;
  }

  push(item: T): void {
    const direction = this.#direction;
    if (direction.shape === null && this.#waiting.length === 0) {
      this.#deliver(item);
      return;
    }
    const length = this.#waiting.push({ item, sentMs: direction.clock.nowMs(), spread: 2 * direction.random() - 1 });
    if (length === 1) this.deliverDue();
  }

  /** Delivers what is due and waits for the next. Call it whenever the direction's shape has changed. */
  deliverDue(): void {
    this.#timer?.cancel();
    this.#timer = null;
    const { clock, shape } = this.#direction;
    if (shape?.held) return;
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      const dueMs = shape ? this.#dueMs(next, shape) : next.sentMs;
      if (dueMs > clock.nowMs()) {
        this.#timer = clock.at(dueMs, () => this.deliverDue());
        return;
      }
      this.#freeMs = dueMs;
      this.#waiting.shift();
      this.#deliver(next.item);
    }
  }

  discard(): void {
    this.#waiting = [];
    this.deliverDue();
  }

  #dueMs({ item, sentMs, spread }: Waiting<T>, { delayMs, jitterMs, bytesPerSecond }: Shape): number {
    const startMs = Math.max(this.#freeMs, sentMs + Math.max(0, delayMs + spread * jitterMs));
    return bytesPerSecond === null ? startMs : startMs + (1000 * this.#sizeOf(item)) / bytesPerSecond;
  }
}
