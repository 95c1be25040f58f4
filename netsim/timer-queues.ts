// The virtual clock's timers and queues. `VirtualClock` says how much time they save. Times are stored in typed arrays,
// because V8 would allocate each one separately as a field of an object.
import type { Timer } from "../ports/ports.ts";

/** A timer. It stores an argument for its callback, so that frequent callers need no closure for each timer. */
export class Scheduled<Argument = unknown> implements Timer {
  constructor(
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

function doubled(times: Float64Array): Float64Array {
  const larger = new Float64Array(2 * times.length).fill(Infinity);
  larger.set(times);
  return larger;
}

/** A ring buffer for timers that are added in the order in which they are due. */
export class TimerQueue {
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
