import type { Reply, Request } from "../protocol/messages.ts";

export interface Timer {
  cancel(): void;
}

/** Time counts in fractional milliseconds from the start of the run. A timer never fires early. */
export interface Clock {
  nowMs(): number;
  at(timeMs: number, fire: () => void): Timer;
  /** Called when a `Deadline` is due. A simulation then plays the work that it has deferred, which may move the deadline. */
  beforeDeadline?: (() => void) | undefined;
}

/** Uniform in [0, 1). */
export type Random = () => number;

/**
 * One end of an ordered connection. A sender must not change a message until it is answered, because virtual links pass
 * the object itself.
 */
export interface Link<Out> {
  /** Does nothing on a closed link. */
  send(message: Out): void;
  /** Messages sent earlier still arrive, if the handshake had finished. This end's own listener is not called again. */
  close(): void;
}

export interface LinkListener<In> {
  message(message: In): void;
  /** The peer closed, the connection was reset, or it could not be made. */
  closed(): void;
}

/**
 * Opens a connection from the client's side. Messages can be sent at once, and wait for the handshake. The listener is
 * never called before this returns.
 */
export type Dial = (listener: LinkListener<Reply>) => Link<Request>;

/** Accepts a connection on the coordinator's side. */
export type Accept = (link: Link<Reply>) => LinkListener<Request>;
