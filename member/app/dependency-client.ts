import type { ThreadPorts } from "../broker-client.ts";

/**
 * A live thread wakes a little late, and so its next piece of work is dated from the end of the previous one. After a
 * longer gap the process was frozen or blocked, and could start nothing meanwhile.
 */
const MAX_BACKDATING_MS = 50;

export function continuationMs(plannedMs: number, nowMs: number): number {
  return nowMs - plannedMs <= MAX_BACKDATING_MS ? plannedMs : nowMs;
}

/** Calls the dependency that `app.uses` names. The runner keeps its queue, and answers each call at once with its wait. */
export class DependencyClient {
  /** The answers come in the order of the calls. */
  readonly #unanswered: ((waitMs: number) => void)[] = [];

  constructor(private readonly ports: ThreadPorts) {}

  call(call: { startMs: number; holdMs: number; records: number }, queued: (waitMs: number) => void): void {
    this.#unanswered.push(queued);
    this.ports.report({ type: "dependency-called", ...call });
  }

  answered(waitMs: number): void {
    this.#unanswered.shift()?.(waitMs);
  }
}
