import type { Clock } from "../ports/ports.ts";
import type { ToMembership } from "./thread-messages.ts";

/** The poll timer starts at most this late, and only for a batch that is worked in several stretches. */
const BRIEF_MS = 20;

/** Spares the background thread two wake-ups for each brief batch: it cannot matter to the poll timer. */
export class Outbox {
  #idle = false;
  /** When the application left an idle poll, if the background thread has not been told. */
  #busySinceMs: number | null = null;

  constructor(
    private readonly clock: Clock,
    private readonly send: (message: ToMembership) => void,
  ) {}

  post(message: ToMembership): void {
    if (message.kind === "polled" && this.#idle) {
      this.#busySinceMs = message.idle ? null : this.clock.nowMs();
      return;
    }
    this.#flush();
    this.#idle = message.kind === "polled" && message.idle;
    this.send(message);
  }

  blockUntil(untilMs: number): void {
    if (untilMs - (this.#busySinceMs ?? Infinity) > BRIEF_MS) this.#flush();
  }

  #flush(): void {
    if (this.#busySinceMs === null) return;
    this.#busySinceMs = null;
    this.#idle = false;
    this.send({ kind: "polled", idle: false });
  }
}
