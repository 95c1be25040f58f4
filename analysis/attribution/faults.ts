// Picks the injected fault behind a symptom. What each kind of fault does comes from the table in model/faults.ts.
import { lacksHeartbeatThread } from "../../model/clients.ts";
import { COORDINATOR, type LabEvent } from "../../model/events.ts";
import { effectOn, FAULTS, type FaultProperties, stopsAnything } from "../../model/faults.ts";
import { highest } from "../../util/collections.ts";
import {
  during,
  type FaultSpan,
  isSignal,
  type MemberProcess,
  ofType,
  type ProcessIndex,
} from "../observations/processes.ts";
import { type Eviction, timerStartMs } from "../symptoms/evictions.ts";
import type { Holdup } from "../symptoms/holdups.ts";

export function categoryOf({ fault }: FaultSpan): FaultProperties["category"] {
  return FAULTS[fault.do].category;
}

/** Takes a fault on the coordinator. */
function reloadsGroups(span: FaultSpan): boolean {
  return isSignal(span) || categoryOf(span) === "moves-coordinator";
}

export function halts({ fault }: FaultSpan): boolean {
  return stopsAnything(fault.do);
}

export function closesConnections({ fault }: FaultSpan): boolean {
  return FAULTS[fault.do].closesConnections;
}

export function onDataLinkOnly({ fault }: FaultSpan): boolean {
  return "link" in fault && fault.link === "data";
}

/** What the fault adds to a round trip to the coordinator. */
export function commitDelayMs(span: FaultSpan): number {
  const { fault } = span;
  return "delayMs" in fault && !onDataLinkOnly(span) ? fault.delayMs * (fault.direction === "both" ? 2 : 1) : 0;
}

/** Whether a fetch that has been sent waits for its reply, as opposed to failing at once or being unaffected. */
export function delaysFetchReplies(span: FaultSpan): boolean {
  const { actsOn } = FAULTS[span.fault.do];
  const holdsTraffic = actsOn === "process" || (actsOn === "network" && !closesConnections(span));
  return holdsTraffic && effectOn("fetching", span.fault) !== "none";
}

/** How directly a fault makes this timer run out. Higher is more direct, and 0 means that it cannot. */
function directness(span: FaultSpan, timer: Eviction["kind"]): number {
  const { heartbeats, polling } = FAULTS[span.fault.do];
  if (timer === "maxPoll") {
    // The poll timer is the client's own, so it cannot expire in a process that has ended.
    // While the coordinator is down, a synchronous commit waits for it as it does for a cut link.
    if (isSignal(span)) return span.member === COORDINATOR ? 2 : 0;
    if (polling === "none") return halts(span) ? 2 : 1;
    return polling === "stops" && heartbeats === "none" ? 4 : 3;
  }
  if (timer === "sessionTimeout" ? heartbeats === "stops" : halts(span)) return 3;
  return polling === "none" ? 1 : 2;
}

/** A signal counts only for the process that received it. Other faults apply to whichever process has the name. */
function faultsOnMember(member: string, proc: MemberProcess | null, processes: ProcessIndex): FaultSpan[] {
  return [...(proc?.signals ?? []), ...processes.faultsOn(member).filter((span) => !isSignal(span))];
}

/** The `refuse` step that gave this process the error that it reports. */
export function refusalBehind(
  { error, atMs }: { error: string; atMs: number },
  proc: MemberProcess,
  processes: ProcessIndex,
): FaultSpan | undefined {
  return processes
    .faultsOn(proc.member)
    .findLast(
      ({ fault, startMs, endMs }) =>
        fault.do === "refuse" && fault.error === error && startMs <= atMs && endMs >= proc.startMs,
    );
}

export function faultBehindEviction(eviction: Eviction, processes: ProcessIndex): FaultSpan | null {
  const { removal, kind, proc, pollExpiry } = eviction;
  const fromMs = timerStartMs(eviction);
  const toMs = pollExpiry?.atMs ?? removal.atMs;
  // The data link matters only to a client that may wait for a fetch before it sends its next heartbeat.
  const mayWaitForData = proc && (!proc.source.knowsCode || lacksHeartbeatThread(proc.client));
  const active = [...faultsOnMember(removal.member, proc, processes), ...processes.faultsOn(COORDINATOR)]
    .filter((span) => span.startMs <= toMs && span.endMs > fromMs && (mayWaitForData || !onDataLinkOnly(span)))
    .sort((a, b) => a.startMs - b.startMs);
  const most = Math.max(1, ...active.map((span) => directness(span, kind)));
  const likeliest = active.filter((span) => directness(span, kind) === most);
  // Prefer a fault that was still active when the timer ran out, or when the process ended.
  const lasting = likeliest.find(({ endMs }) => endMs >= Math.min(toMs, proc?.endMs ?? Infinity));
  return lasting ?? likeliest[0] ?? restartBehind(eviction, processes);
}

/**
 * The coordinator's restart or failover, if a running member never used its id again after it. librdkafka drops its id when its own
 * session timer runs out, and the restarted coordinator waits a whole session for that id.
 */
function restartBehind({ removal, kind, proc }: Eviction, processes: ProcessIndex): FaultSpan | null {
  if (removal.lastContact !== "reload" || kind === "maxPoll" || !proc || proc.endMs <= removal.atMs) return null;
  return (
    processes.faultsOn(COORDINATOR).findLast((span) => reloadsGroups(span) && span.startMs <= removal.lastContactMs) ??
    null
  );
}

/** A fault counts if it was active in the middle of the wait. A lost message is over at once, so it never does. */
export function faultBehindHoldup(
  { proc, fromMs, toMs, outcome, batch }: Pick<Holdup, "proc" | "fromMs" | "toMs"> & Partial<Holdup>,
  processes: ProcessIndex,
): FaultSpan | null {
  const active = faultsOnMember(proc.member, proc, processes).filter(
    (span) => during(span, (fromMs + toMs) / 2) && categoryOf(span) !== "loses-message",
  );
  // SIGTERM does not make the batch in hand any longer.
  const candidates = outcome === "late" && batch ? active.filter(({ fault }) => fault.do !== "stop") : active;
  return highest(candidates, (span) => directness(span, "rebalanceTimeout")) ?? null;
}

/** The time until the first eviction that each fault caused: from the fault or, if that was later, the start of the timer. */
export function detectionsMs(evictions: Eviction[], processes: ProcessIndex): number[] {
  const seen = new Set<string>();
  return evictions.flatMap((eviction) => {
    const fault = faultBehindEviction(eviction, processes);
    const key = `${eviction.removal.member} ${fault?.startMs}`;
    if (!fault || seen.has(key)) return [];
    seen.add(key);
    return [eviction.removal.atMs - Math.max(fault.startMs, timerStartMs(eviction))];
  });
}

/**
 * Whether a member whose state the lab cannot see left without a signal and gave no reason. Its poll timer may have
 * expired: only the classic Java client says so when it leaves.
 */
export function mayHidePollExpiry(events: LabEvent[], processes: MemberProcess[], fromMs: number): boolean {
  const gaveReason = new Set(ofType(events, "exchange").flatMap(({ reason, memberId }) => (reason ? memberId : [])));
  const byMemberId = new Map(processes.flatMap((proc) => proc.admissions.map(({ info }) => [info.memberId, proc])));
  return ofType(events, "member-removed").some(({ reason, memberId, atMs }) => {
    const proc = byMemberId.get(memberId);
    const unexplained = proc && !proc.source.seesMemberState && !proc.signals.some(({ startMs }) => startMs <= atMs);
    return reason === "left" && atMs >= fromMs && unexplained && !gaveReason.has(memberId);
  });
}
