import type { Reply, Request } from "../protocol/messages.ts";

export interface Timer {
  cancel(): void;
}

/** Time counts in fractional milliseconds from the start of the run. A timer never fires early. */
export interface Clock {
  nowMs(): number;
  at(timeMs: number, fire: () => void): Timer;
}

/** Uniform in [0, 1). */
export type Random = () => number;

/** One end of an ordered connection. A message is not changed until it is answered, so virtual links share it. */
export interface Link<Out> {
  /** Does nothing on a closed link. */
  send(message: Out): void;
  /** What was sent before still arrives, if the handshake was over. The closing end's own listener hears nothing more. */
  close(): void;
}

export interface LinkListener<In> {
  message(message: In): void;
  /** The peer closed, the connection was reset, or it could not be made. */
  closed(): void;
}

/** The client's side. Sends may follow at once: they wait for the handshake. Never calls the listener before it returns. */
export type Dial = (listener: LinkListener<Reply>) => Link<Request>;

/** The coordinator's side. */
export type Accept = (link: Link<Reply>) => LinkListener<Request>;
