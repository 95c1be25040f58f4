import type { Clock, Timer } from "./ports.ts";

/**
 * A timer that can be moved, such as a session timeout. Moving it to a later time does not set a new timer on the
 * clock.
 */
export class Deadline {
  #dueMs = Infinity;
  #timer: Timer | null = null;
  #timerMs = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly fire: () => void,
  ) {}

  get dueMs(): number {
    return this.#dueMs;
  }

  /** Infinity clears it. */
  set(dueMs: number): void {
    this.#dueMs = dueMs;
    if (dueMs >= this.#timerMs) return;
    this.#timer?.cancel();
    this.#timerMs = dueMs;
    this.#timer = this.clock.at(dueMs, this.#check);
  }

  setAfter(delayMs: number): void {
    this.set(this.clock.nowMs() + delayMs);
  }

  /** Also frees the underlying timer, which `set(Infinity)` leaves to run out. */
  cancel(): void {
    this.#timer?.cancel();
    this.#timer = null;
    this.#dueMs = this.#timerMs = Infinity;
  }

  readonly #check = (): void => {
    this.#timer = null;
    this.#timerMs = Infinity;
    if (this.#dueMs <= this.clock.nowMs()) this.clock.beforeDeadline?.();
    if (this.#dueMs > this.clock.nowMs()) {
      this.set(this.#dueMs);
      return;
    }
    this.#dueMs = Infinity;
    this.fire();
  };
}
