// Times sit in typed arrays: as fields they would be boxed, and each comparison would miss the cache twice.
import type { Timer } from "../protocol/ports.ts";

export class Scheduled implements Timer {
  constructor(
    readonly order: number,
    public fire: (() => void) | null,
  ) {}

  cancel(): void {
    this.fire = null;
  }
}

function doubled(times: Float64Array): Float64Array {
  const larger = new Float64Array(2 * times.length).fill(Infinity);
  larger.set(times);
  return larger;
}

/** For timers that come in the order in which they are due. */
export class TimerLine {
  #times: Float64Array = new Float64Array(64).fill(Infinity);
  #timers: (Scheduled | null)[] = Array(64).fill(null);
  #head = 0;
  #size = 0;

  /** Infinity when empty. */
  get firstMs(): number {
    return this.#times[this.#head] as number;
  }

  get first(): Scheduled {
    return this.#timers[this.#head] as Scheduled;
  }

  takes(timeMs: number): boolean {
    return (
      this.#size === 0 || timeMs >= (this.#times[(this.#head + this.#size - 1) & (this.#times.length - 1)] as number)
    );
  }

  push(timeMs: number, timer: Scheduled): void {
    if (this.#size === this.#times.length) this.#grow();
    const index = (this.#head + this.#size++) & (this.#times.length - 1);
    this.#times[index] = timeMs;
    this.#timers[index] = timer;
  }

  shift(): Scheduled {
    const { first } = this;
    this.#times[this.#head] = Infinity;
    this.#timers[this.#head] = null;
    this.#head = (this.#head + 1) & (this.#times.length - 1);
    this.#size--;
    return first;
  }

  /** The part of the ring that had wrapped around moves into the new half. */
  #grow(): void {
    const [head, size] = [this.#head, this.#size];
    this.#times = doubled(this.#times).copyWithin(size, 0, head).fill(Infinity, 0, head);
    this.#timers = this.#timers.concat(Array(size).fill(null)).copyWithin(size, 0, head).fill(null, 0, head);
  }
}

export class TimerHeap {
  #times: Float64Array = new Float64Array(64).fill(Infinity);
  readonly #timers: Scheduled[] = [];

  /** Infinity when empty. */
  get firstMs(): number {
    return this.#times[0] as number;
  }

  get first(): Scheduled {
    return this.#timers[0] as Scheduled;
  }

  /** The newest timer loses every tie. */
  push(timeMs: number, timer: Scheduled): void {
    const timers = this.#timers;
    if (timers.length + 1 === this.#times.length) this.#times = doubled(this.#times);
    const times = this.#times;
    let index = timers.push(timer) - 1;
    for (let parent = (index - 1) >> 1; index > 0 && timeMs < (times[parent] as number); parent = (index - 1) >> 1) {
      times[index] = times[parent] as number;
      timers[index] = timers[parent] as Scheduled;
      index = parent;
    }
    times[index] = timeMs;
    timers[index] = timer;
  }

  shift(): Scheduled {
    const times = this.#times;
    const timers = this.#timers;
    const { first } = this;
    const last = timers.length - 1;
    let index = 0;
    for (let child = 1; child < last; child = 2 * index + 1) {
      if (child + 1 < last && this.#before(child + 1, child)) child++;
      if (!this.#before(child, last)) break;
      times[index] = times[child] as number;
      timers[index] = timers[child] as Scheduled;
      index = child;
    }
    times[index] = times[last] as number;
    timers[index] = timers[last] as Scheduled;
    times[last] = Infinity;
    timers.pop();
    return first;
  }

  #before(a: number, b: number): boolean {
    const aMs = this.#times[a] as number;
    const bMs = this.#times[b] as number;
    return aMs < bMs || (aMs === bMs && (this.#timers[a] as Scheduled).order < (this.#timers[b] as Scheduled).order);
  }
}
