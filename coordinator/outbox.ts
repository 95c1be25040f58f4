import type { ChildMessage } from "../ipc/child.ts";

/** Few enough that the first members of a large group get on with their answers while the rest are written. */
const MAX_HELD = 64;

/**
 * The coordinator's messages to its agent. A barrier answers a whole group at once, so those reports share writes.
 * Each answer waits for its report, so that a kill never leaves a member knowing what the log does not.
 */
export class Outbox {
  #messages: ChildMessage[] = [];
  #held: (() => void)[] = [];

  constructor(private readonly write: (messages: ChildMessage[]) => void) {}

  send(message: ChildMessage): void {
    this.#messages.push(message);
    this.flush();
  }

  /** `then` runs once the message is written, which is within this turn of the event loop. */
  sendThen(message: ChildMessage, then: () => void): void {
    this.#messages.push(message);
    if (this.#held.push(then) === 1) setImmediate(this.flush);
    else if (this.#held.length === MAX_HELD) this.flush();
  }

  readonly flush = (): void => {
    if (this.#messages.length === 0) return;
    const held = this.#held;
    this.write(this.#messages);
    this.#messages = [];
    this.#held = [];
    for (const then of held) then();
  };
}
