import { Deadline } from "../../ports/deadline.ts";
import type { Clock } from "../../ports/ports.ts";

/** Sequential code on the application thread. It yields the time at which it wants to go on, and may be resumed sooner. */
export type Task<Result = void> = Generator<number, Result, void>;

/** Really holds the thread until `untilMs`, or until a command comes. The virtual clock needs none. */
export type Block = (untilMs: number, resume: () => void) => void;

/** Runs the application's one task, which either waits for I/O or blocks and hears nothing but the runner. */
export class AppThread {
  stalled = false;
  /** Counts what has cut into work, such as the runner's commands, so that work can tell when to plan again. */
  interruptions = 0;
  readonly #timer: Deadline;
  #task: Task | null = null;
  #blocked = false;
  #running = false;

  constructor(
    private readonly clock: Clock,
    private readonly hold?: Block,
  ) {
    this.#timer = new Deadline(clock, this.#resume);
  }

  run(task: Task): void {
    this.#task = task;
    this.#resume();
  }

  /** Something arrived. */
  wake(): void {
    if (!this.#blocked) this.#resume();
  }

  interrupt(): void {
    this.interruptions++;
    this.#resume();
  }

  /** To be yielded: blocks once, until `untilMs` or an interruption. */
  blocking(untilMs: number): number {
    this.#blocked = true;
    return untilMs;
  }

  *block(durationMs: number): Task {
    const untilMs = this.clock.nowMs() + durationMs;
    while (this.clock.nowMs() < untilMs) yield this.blocking(untilMs);
    yield* this.sitOutStall();
  }

  *sitOutStall(): Task {
    while (this.stalled) yield this.blocking(Infinity);
  }

  readonly #resume = (): void => {
    if (this.#running || !this.#task) return;
    this.#running = true;
    this.#blocked = false;
    const step = this.#task.next();
    this.#running = false;
    if (step.done) this.#task = null;
    else if (this.#blocked && this.hold) this.hold(step.value, this.#resume);
    else this.#timer.set(step.value);
  };
}
