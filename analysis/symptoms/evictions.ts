import type { EventOf } from "../../model/events.ts";
import type { Scenario } from "../../model/scenario.ts";
import { type Admission, type MemberProcess, ofType, type ProcessIndex } from "../observations/processes.ts";
import { activityDuring, type ObservedActivity } from "./activity.ts";
import { pollTimer, rebalanceTimer, sessionTimer, type TimerSetting } from "./timers.ts";

/** A member's removal from its group because a timer ran out. */
export interface Eviction {
  removal: EventOf<"member-removed">;
  /** The timer that ran out first. A static member whose poll timer expires is removed only when its session ends. */
  kind: "sessionTimeout" | "maxPoll" | "rebalanceTimeout";
  admission: Admission | null;
  proc: MemberProcess | null;
  pollExpiry: EventOf<"poll-expired"> | null;
}

/** The eviction of a known process, with the timer's setting and what the member was doing while it ran. */
export interface EvictionSymptom extends Eviction, ObservedActivity {
  proc: MemberProcess;
  timer: TimerSetting;
}

/** The last time that the poll timer expired while the process held this member id. */
function pollExpiryOf({ proc, atMs, info }: Admission, removedMs: number): EventOf<"poll-expired"> | null {
  if (!proc) return null;
  const nextMs = proc.admissions.find((next) => next.atMs > atMs && next.info.memberId !== info.memberId)?.atMs;
  const untilMs = Math.min(removedMs, nextMs ?? Infinity);
  return ofType(proc.events, "poll-expired").findLast((event) => event.atMs >= atMs && event.atMs <= untilMs) ?? null;
}

export function findEvictions(removals: EventOf<"member-removed">[], processes: ProcessIndex): Eviction[] {
  return removals.flatMap((removal) => {
    const { reason, memberId, atMs } = removal;
    if (reason === "replaced" || reason === "group-full") return [];
    const admission = processes.admission(memberId, atMs);
    const pollExpiry = admission && pollExpiryOf(admission, atMs);
    if ((reason === "left" || reason === "unknown") && !pollExpiry) return [];
    const kind = pollExpiry ? "maxPoll" : reason === "session-timeout" ? "sessionTimeout" : "rebalanceTimeout";
    return [{ removal, kind, admission, proc: admission?.proc ?? null, pollExpiry }];
  });
}

/** When the timer that ran out was last started. */
export function timerStartMs({ removal, kind, admission, pollExpiry }: Eviction): number {
  if (pollExpiry) return pollExpiry.lastPollMs;
  return kind === "sessionTimeout" ? removal.lastContactMs : removal.atMs - (admission?.info.rebalanceTimeoutMs ?? 0);
}

export function evictionSymptom(eviction: Eviction, proc: MemberProcess, scenario: Scenario): EvictionSymptom {
  const { removal, kind, pollExpiry } = eviction;
  const silent = kind === "sessionTimeout";
  const timer = silent ? sessionTimer(proc, scenario) : pollExpiry ? pollTimer(proc) : rebalanceTimer(proc);
  const fromMs = timerStartMs(eviction);
  const toMs = (pollExpiry ?? removal).atMs;
  return { ...eviction, proc, timer, ...activityDuring(proc, { fromMs, toMs, silent }) };
}
