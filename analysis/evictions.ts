import { lacksHeartbeatThread } from "../model/clients.ts";
import { COORDINATOR, type EventOf, type LabEvent } from "../model/events.ts";
import {
  type Admission,
  type FaultSpan,
  isSignal,
  type MemberProcess,
  ofType,
  type ProcessIndex,
} from "./observations/processes.ts";

/** An involuntary removal, with its root cause. */
export interface Eviction {
  removal: EventOf<"member-removed">;
  kind: "sessionTimeout" | "maxPoll" | "rebalanceTimeout";
  admission: Admission | null;
  proc: MemberProcess | null;
  pollExpiry: EventOf<"poll-expired"> | null;
  /** What the timeline did that explains it. */
  fault: FaultSpan | null;
}

type Kind = FaultSpan["fault"]["do"];

/** The faults that can lie behind each kind of eviction, the most telling first. */
const SUSPECTS: Record<Eviction["kind"], Kind[][]> = {
  sessionTimeout: [
    ["kill", "stop", "pause", "isolate", "reset"],
    ["stall", "slow"],
    ["latency", "bandwidth", "drop"],
  ],
  maxPoll: [["stall"], ["pause", "slow"], ["isolate", "reset"], ["latency", "bandwidth", "drop"]],
  rebalanceTimeout: [
    ["kill", "stop", "pause", "isolate", "reset", "stall"],
    ["slow"],
    ["latency", "bandwidth", "drop"],
  ],
};

function pollExpiryOf({ proc, atMs, info }: Admission, removedMs: number): EventOf<"poll-expired"> | null {
  if (!proc) return null;
  const nextMs = proc.admissions.find((next) => next.atMs > atMs && next.info.memberId !== info.memberId)?.atMs;
  const untilMs = Math.min(removedMs, nextMs ?? Infinity);
  return ofType(proc.events, "poll-expired").findLast((event) => event.atMs >= atMs && event.atMs <= untilMs) ?? null;
}

function mayWaitForData({ client }: MemberProcess): boolean {
  return client === "app" || lacksHeartbeatThread(client);
}

function blame(eviction: Omit<Eviction, "fault">, processes: ProcessIndex): FaultSpan | null {
  const { removal, kind, proc, admission, pollExpiry } = eviction;
  const barrierMs = removal.atMs - (admission?.info.rebalanceTimeoutMs ?? 0);
  const fromMs = pollExpiry?.lastPollMs ?? (kind === "sessionTimeout" ? removal.lastContactMs : barrierMs);
  const toMs = pollExpiry?.atMs ?? removal.atMs;
  const own = processes.faultsOn(removal.member).filter((span) => !isSignal(span));
  const candidates = [...(proc?.signals ?? []), ...own, ...processes.faultsOn(COORDINATOR)]
    .filter(({ startMs, endMs }) => startMs <= toMs && endMs > fromMs)
    .filter(({ fault }) => !("link" in fault) || fault.link !== "data" || (proc && mayWaitForData(proc)))
    .sort((a, b) => a.startMs - b.startMs);
  for (const kinds of SUSPECTS[kind]) {
    // Of a short fault and a later one that lasted, the one that lasted did it. One that ended with the process lasted.
    const alike = candidates.filter(({ fault }) => kinds.includes(fault.do));
    const found = alike.find(({ endMs }) => endMs >= Math.min(toMs, proc?.endMs ?? Infinity)) ?? alike[0];
    if (found) return found;
  }
  return null;
}

export function findEvictions(removals: EventOf<"member-removed">[], processes: ProcessIndex): Eviction[] {
  return removals.flatMap((removal) => {
    const { reason, memberId, atMs } = removal;
    if (reason === "replaced" || reason === "group-full") return [];
    const admission = processes.admission(memberId, atMs);
    const pollExpiry = admission && pollExpiryOf(admission, atMs);
    if (reason === "left" && !pollExpiry) return [];
    const kind = pollExpiry ? "maxPoll" : reason === "session-timeout" ? "sessionTimeout" : "rebalanceTimeout";
    const eviction = { removal, kind, admission, proc: admission?.proc ?? null, pollExpiry } as const;
    return [{ ...eviction, fault: blame(eviction, processes) }];
  });
}

/** Whether a real client left unasked and gave no reason, as all but the classic Java client do when the poll timer expires. */
export function mayHidePollExpiry(events: LabEvent[], processes: MemberProcess[], fromMs: number): boolean {
  const reasoned = new Set(ofType(events, "exchange").flatMap(({ reason, memberId }) => (reason ? memberId : [])));
  const holders = new Map(processes.flatMap((proc) => proc.admissions.map(({ info }) => [info.memberId, proc])));
  return ofType(events, "member-removed").some(({ reason, memberId, atMs }) => {
    const proc = holders.get(memberId);
    const unasked = proc?.client === "app" && !proc.signals.some(({ startMs }) => startMs <= atMs);
    return reason === "left" && atMs >= fromMs && unasked && !reasoned.has(memberId);
  });
}

/** From each fault to the first removal that it led to. */
export function detectionsMs(evictions: Eviction[]): number[] {
  const seen = new Set<string>();
  return evictions.flatMap(({ fault, removal }) => {
    const key = `${removal.member} ${fault?.startMs}`;
    if (!fault || seen.has(key)) return [];
    seen.add(key);
    return [removal.atMs - fault.startMs];
  });
}
