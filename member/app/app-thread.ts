import { Deadline } from "../../ports/deadline.ts";
import type { Clock } from "../../ports/ports.ts";
import type { Shortcuts } from "./shortcuts.ts";

/** Sequential code on the application thread. It yields the time at which it wants to go on, and may be resumed sooner. */
export type Task<Result = void> = Generator<number, Result, void>;

/** Blocks the real thread until `untilMs`, or until a command comes. Runs on the virtual clock do not need it. */
export type Block = (untilMs: number, resume: () => void) => void;

/**
 * Runs the application's one task. While the task waits for I/O, any message resumes it. While it is blocked, only its
 * timer or `interrupt` does.
 */
export class AppThread {
  stalled = false;
  /** Counts the calls of `interrupt`, so that the task can tell when to plan its work again. */
  interruptions = 0;
  readonly #timer: Pick<Deadline, "set">;
  #task: Task | null = null;
  #blocked = false;
  #running = false;

  constructor(
    private readonly clock: Clock,
    private readonly blockThread?: Block,
    shortcuts?: Shortcuts,
  ) {
    this.#timer = shortcuts?.timer(this.#resume) ?? new Deadline(clock, this.#resume);
  }

  run(task: Task): void {
    this.#task = task;
    this.#resume();
  }

  /** Resumes the task after a message or a reply has arrived, unless it is blocked. */
  wake(): void {
    if (!this.#blocked) this.#resume();
  }

  interrupt(): void {
    this.interruptions++;
    this.#resume();
  }

  /** Yield the result to block until `untilMs` or the next interruption. */
  blocking(untilMs: number): number {
    this.#blocked = true;
    return untilMs;
  }

  *block(durationMs: number): Task {
    const untilMs = this.clock.nowMs() + durationMs;
    while (this.clock.nowMs() < untilMs) yield this.blocking(untilMs);
    yield* this.waitWhileStalled();
  }

  *waitWhileStalled(): Task {
    while (this.stalled) yield this.blocking(Infinity);
  }

  readonly #resume = (): void => {
    if (this.#running || !this.#task) return;
    this.#running = true;
    this.#blocked = false;
    const step = this.#task.next();
    this.#running = false;
    if (step.done) this.#task = null;
    else if (this.#blocked && this.blockThread) this.blockThread(step.value, this.#resume);
    else this.#timer.set(step.value);
  };
}
