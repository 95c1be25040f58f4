// Where the observations of a member come from. Code asks a source what it can see, not which source it is.
import type { EventOf } from "../../model/events.ts";

export interface Source {
  /**
   * Whether the member reports its own state: what it holds, its callbacks, its poll timer, its failed commits and its
   * connections. If not, user-clients.ts infers what it can from the coordinator's events.
   */
  seesMemberState: boolean;
  /** Whether the lab started the process, and so sees its signals and its exit. */
  seesProcess: boolean;
  /** Whether every processed record is reported. If not, only the acks that a program writes are known. */
  seesAllProcessing: boolean;
  /** Whether the records that the broker sent to the client are logged. */
  seesDeliveries: boolean;
  /**
   * Whether the lab knows the client library and the application: which settings exist, how it commits, and that it
   * processes records in order and loses none by itself.
   */
  knowsCode: boolean;
}

const LAB_MEMBER: Source = {
  seesMemberState: true,
  seesProcess: true,
  seesAllProcessing: true,
  seesDeliveries: false,
  knowsCode: true,
};

/** A user's client that the lab started, for a pool with `client: app`. */
const USER_PROGRAM: Source = {
  seesMemberState: false,
  seesProcess: true,
  seesAllProcessing: false,
  seesDeliveries: true,
  knowsCode: false,
};

/** A user's client that connected to a standing lab by itself. */
export const CONNECTED_CLIENT: Source = { ...USER_PROGRAM, seesProcess: false };

/** The pool of a client that the lab did not start. */
export const NO_POOL = "";

export function sourceOf({ client, pool }: Pick<EventOf<"process-started">, "client" | "pool">): Source {
  if (client !== "app") return LAB_MEMBER;
  return pool === NO_POOL ? CONNECTED_CLIENT : USER_PROGRAM;
}

/** What can be known of several members together is limited by the one that shows least of itself. */
export function leastVisible(sources: Source[]): Source {
  return [CONNECTED_CLIENT, USER_PROGRAM].find((source) => sources.includes(source)) ?? LAB_MEMBER;
}
