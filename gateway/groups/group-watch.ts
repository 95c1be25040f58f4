// Describes one group again and again, and hands each answer to its history.
import type { Clock, Timer } from "../../ports/ports.ts";
import type { Answer, GroupProtocol } from "./description.ts";
import type { Exchange } from "./exchange.ts";
import type { GroupHistory } from "./group-history.ts";

/** How often a group with members is described. An eviction is seen up to this long after it happened. */
export const DESCRIBE_EVERY_MS = 50;
/** After a request that may change the group, the broker gets this long to handle it before it is asked. */
const SETTLE_MS = 5;

export type Describe = (expected: GroupProtocol, done: (answer: Answer) => void) => void;

export class GroupWatch {
  #next: { timer: Timer; atMs: number } | null = null;
  #isAsking = false;
  #awaitingFlush: (() => void)[] = [];
  /** The broker that gave the last description. */
  #coordinator: string | null = null;
  #lostCoordinator = false;

  constructor(
    private readonly history: GroupHistory,
    private readonly clock: Clock,
    private readonly describe: Describe,
  ) {}

  add(kind: "sent" | "answered", exchange: Exchange): void {
    const nowMs = this.clock.nowMs();
    const isNews = this.history.add(kind, exchange, nowMs);
    this.#askBy(nowMs + (isNews ? SETTLE_MS : DESCRIBE_EVERY_MS));
  }

  /** Calls `done` once all that has happened so far is reported. */
  flush(done: () => void): void {
    this.#awaitingFlush.push(done);
    this.#askBy(this.clock.nowMs());
  }

  #askBy(atMs: number): void {
    if (this.#isAsking || (this.#next && this.#next.atMs <= atMs)) return;
    this.#next?.timer.cancel();
    this.#next = { atMs, timer: this.clock.at(atMs, () => this.#ask()) };
  }

  #ask(): void {
    const { history, clock } = this;
    const askedMs = clock.nowMs();
    const flushed = this.#awaitingFlush.splice(0);
    this.#next = null;
    this.#isAsking = true;
    this.describe(history.protocol, (answer) => {
      const description = answer?.description ?? null;
      history.described({ askedMs, answeredMs: clock.nowMs(), description, reloaded: this.#isReloaded(answer) });
      this.#isAsking = false;
      for (const done of flushed) done();
      const soon = history.hasNews || this.#awaitingFlush.length > 0;
      if (soon || history.isActive)
        this.#askBy(soon ? clock.nowMs() + SETTLE_MS : Math.max(clock.nowMs(), askedMs + DESCRIBE_EVERY_MS));
    });
  }

  /** Whether this description is the first since the group's coordinator moved or restarted. */
  #isReloaded(answer: Answer): boolean {
    this.#lostCoordinator ||= answer === null;
    if (!answer?.description) return false;
    const reloaded = this.#coordinator !== null && (this.#lostCoordinator || this.#coordinator !== answer.coordinator);
    this.#coordinator = answer.coordinator;
    this.#lostCoordinator = false;
    return reloaded;
  }
}
