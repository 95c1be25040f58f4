// Where the observations of a member, and of the broker, come from. Code asks a source what it can see, not which source it is.
import type { EventOf, LabEvent } from "../../model/events.ts";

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

/** Where the coordinator's events come from. */
export interface BrokerSource {
  name: "lab" | "kafka";
  /** How much later than it happened an eviction may be dated. */
  resolutionMs: number;
  /**
   * Whether the broker's timers are seen as they fire. If not, an eviction's reason is worked out from the timers that
   * should have run out, and so cannot be checked against them.
   */
  seesTimers: boolean;
  /** Whether requests on different connections are logged in the order in which the broker handled them. */
  seesOrder: boolean;
}

const LAB_COORDINATOR: BrokerSource = { name: "lab", resolutionMs: 0, seesTimers: true, seesOrder: true };

/** The gateway sees every request and reply of the members. The rest it learns by describing the groups at intervals. */
export function brokerSourceOf(events: LabEvent[]): BrokerSource {
  const started = events.find((event) => event.type === "coordinator-started");
  if (started?.describeEveryMs === undefined) return LAB_COORDINATOR;
  // A broker that is slow to answer makes the gap between two descriptions longer than the interval.
  const resolutionMs = events.reduce(
    (most, event) => Math.max(most, (event.type === "member-removed" && event.withinMs) || 0),
    started.describeEveryMs,
  );
  return { name: "kafka", resolutionMs, seesTimers: false, seesOrder: false };
}

/**
 * Whether a group's members, rebalances and assignments are seen. The gateway does not read the Streams protocol, so of
 * such a group it sees only the commits, the offsets and the records.
 */
export function seesMembership(groupEvents: LabEvent[]): boolean {
  return !groupEvents.some(({ type }) => type === "group-unobserved");
}
