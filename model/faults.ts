// What each kind of fault does to a member. Code that needs to know asks this table, and keeps no list of its own.
import type { Fault, LinkName, RequestFault } from "./scenario.ts";

/** Anything that a step can do to a process, the two signals included. */
export type AnyFault = Fault | RequestFault | { do: "kill" | "stop" };

export type FaultKind = AnyFault["do"];

/** The three things that a member must keep doing. */
export type Activity = "heartbeats" | "polling" | "fetching";

export type Effect = "stops" | "slows" | "none";

/** For a fault on a link, each effect holds only if the activity uses that link. `effectOn` allows for that. */
export interface FaultProperties extends Record<Activity, Effect> {
  /** Faults of one category get the same findings and advice. */
  category:
    | "ends-process"
    | "freezes-process"
    | "blocks-application"
    | "slows-application"
    | "cuts-link"
    | "slows-link"
    | "loses-message"
    | "refuses-request"
    | "moves-coordinator";
  /** A signal ends the process and never heals. Every other kind leaves the process in place. */
  actsOn: "signal" | "process" | "application" | "network";
  /** Whether it needs a running process, and ends when that process exits. */
  boundToProcess: boolean;
  /** Whether a fault on a pool also applies to the members that the pool starts later. */
  appliesToNewMembers: boolean;
  /** Whether it closes the connections of a member that goes on running, so that requests in flight fail at once. */
  closesConnections: boolean;
  /** Completes "found no process to ...". */
  verb: string;
}

const SLOWS_APPLICATION = {
  category: "slows-application",
  heartbeats: "none",
  polling: "slows",
  fetching: "none",
  actsOn: "application",
  boundToProcess: false,
  appliesToNewMembers: true,
  closesConnections: false,
} as const;

export const FAULTS: Record<FaultKind, FaultProperties> = {
  kill: {
    category: "ends-process",
    heartbeats: "stops",
    polling: "stops",
    fetching: "stops",
    actsOn: "signal",
    boundToProcess: true,
    appliesToNewMembers: false,
    closesConnections: false,
    verb: "kill",
  },
  stop: {
    category: "ends-process",
    heartbeats: "stops",
    polling: "stops",
    fetching: "stops",
    actsOn: "signal",
    boundToProcess: true,
    appliesToNewMembers: false,
    closesConnections: false,
    verb: "stop",
  },
  pause: {
    category: "freezes-process",
    heartbeats: "stops",
    polling: "stops",
    fetching: "stops",
    actsOn: "process",
    boundToProcess: true,
    appliesToNewMembers: false,
    closesConnections: false,
    verb: "pause",
  },
  stall: {
    category: "blocks-application",
    heartbeats: "none",
    polling: "stops",
    fetching: "stops",
    actsOn: "application",
    boundToProcess: true,
    appliesToNewMembers: false,
    closesConnections: false,
    verb: "stall",
  },
  slow: { ...SLOWS_APPLICATION, verb: "slow" },
  throttle: { ...SLOWS_APPLICATION, verb: "throttle" },
  isolate: {
    category: "cuts-link",
    heartbeats: "stops",
    polling: "none",
    fetching: "stops",
    actsOn: "network",
    boundToProcess: false,
    appliesToNewMembers: false,
    closesConnections: false,
    verb: "isolate",
  },
  reset: {
    category: "cuts-link",
    heartbeats: "stops",
    polling: "none",
    fetching: "stops",
    actsOn: "network",
    boundToProcess: false,
    appliesToNewMembers: false,
    closesConnections: true,
    verb: "reset",
  },
  latency: {
    category: "slows-link",
    heartbeats: "slows",
    polling: "none",
    fetching: "slows",
    actsOn: "network",
    boundToProcess: false,
    appliesToNewMembers: true,
    closesConnections: false,
    verb: "delay",
  },
  bandwidth: {
    category: "slows-link",
    heartbeats: "slows",
    polling: "none",
    fetching: "slows",
    actsOn: "network",
    boundToProcess: false,
    appliesToNewMembers: true,
    closesConnections: false,
    verb: "throttle",
  },
  drop: {
    category: "loses-message",
    heartbeats: "slows",
    polling: "none",
    fetching: "none",
    actsOn: "network",
    boundToProcess: false,
    appliesToNewMembers: false,
    closesConnections: true,
    verb: "drop",
  },
  failover: {
    category: "moves-coordinator",
    heartbeats: "stops",
    polling: "none",
    fetching: "none",
    actsOn: "process",
    boundToProcess: true,
    appliesToNewMembers: false,
    closesConnections: true,
    verb: "fail over",
  },
  refuse: {
    category: "refuses-request",
    heartbeats: "slows",
    polling: "none",
    fetching: "none",
    actsOn: "network",
    boundToProcess: false,
    appliesToNewMembers: false,
    closesConnections: false,
    verb: "refuse",
  },
};

const LINK_USED_BY: Record<Activity, LinkName | null> = { heartbeats: "coordinator", polling: null, fetching: "data" };

/** The direct effect. A client without a heartbeat thread also stops its other activities while one of them waits. */
export function effectOn(activity: Activity, fault: AnyFault): Effect {
  const onOtherLink = "link" in fault && fault.link !== "all" && fault.link !== LINK_USED_BY[activity];
  return onOtherLink ? "none" : FAULTS[fault.do][activity];
}

/** Whether this kind stops at least one activity completely. */
export function stopsAnything(kind: FaultKind): boolean {
  const { heartbeats, polling, fetching } = FAULTS[kind];
  return [heartbeats, polling, fetching].includes("stops");
}

export function faultKindsActingOn(target: FaultProperties["actsOn"]): FaultKind[] {
  return (Object.keys(FAULTS) as FaultKind[]).filter((kind) => FAULTS[kind].actsOn === target);
}
