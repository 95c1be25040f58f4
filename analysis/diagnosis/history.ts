import type { Contact } from "../../model/events.ts";
import type { Cause } from "../../model/metrics.ts";
import { sum } from "../../util/collections.ts";
import type { Eviction } from "../evictions.ts";
import { round as rounded } from "../metrics/distribution.ts";
import { lengthWithin } from "../metrics/metrics.ts";
import { ofType } from "../observations/processes.ts";
import { NO_POOL } from "../observations/sources.ts";
import { between } from "../sorted.ts";
import { duration, sentence } from "../wording.ts";
import type { Dossier, Ouster } from "./dossier.ts";
import type { Cost, Culprit, Timer } from "./finding.ts";
import type { Holdup, Round } from "./rounds.ts";
import { isClassic, named } from "./timers.ts";

export interface HistoryEntry {
  group: string;
  /** Null if the barrier never closed. */
  generation: number | null;
  startMs: number;
  endMs: number | null;
  cause: Cause;
  member: string | null;
  waitedFor: string | null;
  /** Members that the barrier waited for in vain. */
  absent: string[];
  /** The member that kept the round open for longer than it takes to hear of one, also if it never came. */
  heldUpBy: string | null;
  explanation: string;
  fault: Culprit | null;
  timer: Timer | null;
  cost: Cost;
}

export interface EvictionEntry {
  group: string;
  member: string;
  kind: Eviction["kind"];
  atMs: number;
  lastContactMs: number;
  lastContact: Contact;
  fault: Culprit | null;
}

/** A clause: why the member was evicted. */
export function tellOuster({ culprit, timer, proc, eviction }: Ouster): string {
  const silence = eviction.kind === "sessionTimeout" ? "sent no heartbeat" : "did not poll";
  const fatal = ofType(proc.events, "fatal").find(({ atMs }) => atMs <= eviction.removal.atMs);
  const why = culprit?.text ?? `${proc.member} ${fatal ? `failed with ${fatal.error}` : silence}`;
  const whom = culprit && culprit.member !== proc.member ? proc.member : "it";
  return `${why}, so ${named(timer)} ran out and ${whom} was evicted`;
}

/** A clause: whom the round waited for, and why. */
export function tellHoldup({ proc, waitMs, culprit, outcome, timer }: Holdup): string {
  const wait = isClassic(proc)
    ? `the join barrier waited ${duration(waitMs)} for ${proc.member}`
    : `${proc.member} held on for ${duration(waitMs)} to partitions that it had to release`;
  const why = culprit ? `, ${isClassic(proc) ? "which" : "as it"}${culprit.text.slice(proc.member.length)}` : "";
  const ending = outcome === "timed-out" && isClassic(proc) ? "the group went on without it" : "it was evicted";
  return `${wait}${why}${timer ? `, until ${named(timer)} ran out and ${ending}` : ""}`;
}

/** Set if the member began this round because its SyncGroup went unanswered. */
function syncTimer({ cause, proc, startMs }: Round): Timer | null {
  if (cause !== "member-rejoined" || !proc) return null;
  const [before, last] = ofType(between(proc.events, proc.startMs, startMs), "joining").slice(-2);
  const timedOut = ofType(between(proc.events, before?.atMs ?? 0, startMs), "disconnected").some(
    ({ reason }) => reason === "request-timeout",
  );
  if (!timedOut || !last?.reason.startsWith("SyncGroup failed")) return null;
  return { setting: "request.timeout.ms", valueMs: proc.settings["request.timeout.ms"] };
}

function tellTrigger(round: Round): string {
  const { cause, member, proc, eviction, ouster, culprit } = round;
  const gaveUp = syncTimer(round);
  if (gaveUp) return `${member} got no assignment within ${named(gaveUp)}, and joined again`;
  const who = member ?? "a member";
  const because = culprit ? ` because ${culprit.text.replace(`${who} `, "it ")}` : "";
  if (ouster && eviction) return tellOuster(ouster);
  switch (cause) {
    case "member-joined":
      return `${who} joined${because || (proc?.incarnation && proc.pool !== NO_POOL ? " after a crash" : "")}`;
    case "member-left":
      return `${who} left${because || (proc?.failed ? " after a fatal error" : "")}`;
    case "cooperative-follow-up":
      return `${who} gave up partitions in the round before, and joined again so that they could be handed on`;
    case "subscription-changed":
      return `${who} changed its subscription${because}`;
    case "partitions-added":
      return culprit
        ? `${culprit.text}, and the group noticed ${duration(round.startMs - culprit.startMs)} later`
        : "a topic gained partitions";
    case "coordinator-restarted":
      return `${who} had to join again${because || " after the coordinator restarted"}`;
    case "member-rejoined":
      if (ouster?.proc === proc) return `${who} came back after its eviction`;
      return `${who} joined again${culprit?.member === member ? because : ""}`;
    default:
      return `${who} was evicted by ${cause}`;
  }
}

/** Time counts towards the round that had last begun; time before an outage's first round, towards that one. */
function pausedIn(dossier: Dossier, index: number): number {
  const { rounds, window } = dossier;
  const [before, round, after] = [rounds[index - 1], rounds[index] as Round, rounds[index + 1]];
  const lengthsMs = dossier.outagesIn([round]).map(({ startMs, endMs }) => {
    const inherited = before && startMs <= (before.endMs ?? Infinity);
    const passedOn = after && after.startMs <= endMs;
    return lengthWithin(
      { startMs: inherited ? round.startMs : startMs, endMs: passedOn ? after.startMs : endMs },
      window,
    );
  });
  return rounded(sum(lengthsMs) / 1000);
}

export function historyOf(dossier: Dossier): HistoryEntry[] {
  const { rounds, window } = dossier;
  return rounds.map((round, index) => {
    const { group, reached, startMs, endMs, cause, member, eviction, ouster, holdup } = round;
    const outages = dossier.outagesIn([round]);
    const earliestMs = outages.reduce((least, outage) => Math.min(least, outage.startMs), startMs);
    const latestMs = outages.reduce((most, outage) => Math.max(most, outage.endMs), endMs ?? window.toMs);
    const [before, after] = [rounds[index - 1], rounds[index + 1]];
    const sinceMs = earliestMs <= (before?.endMs ?? -1) ? startMs : earliestMs;
    return {
      group,
      generation: reached?.generation ?? null,
      startMs,
      endMs,
      cause,
      member,
      waitedFor: reached?.waitedFor ?? null,
      absent: reached?.absent ?? [],
      heldUpBy: holdup?.proc.member ?? null,
      explanation: sentence([tellTrigger(round), ...(holdup ? [tellHoldup(holdup)] : [])].join("; ")),
      fault: round.culprit ?? holdup?.culprit ?? null,
      timer: (eviction && ouster?.timer) ?? syncTimer(round) ?? holdup?.timer ?? null,
      cost: {
        pausedPartitionSeconds: pausedIn(dossier, index),
        lag: dossier.lagRise(sinceMs, Math.min(latestMs, after?.startMs ?? Infinity)),
        duplicates: dossier.observed.records.known ? dossier.duplicatesIn([round]) : null,
      },
    };
  });
}

export function evictionsOf({ observed, ousters, window }: Dossier): EvictionEntry[] {
  const culprits = new Map(ousters.map(({ eviction, culprit }) => [eviction, culprit]));
  return observed.evictions
    .filter(({ removal }) => removal.atMs >= window.fromMs)
    .map((eviction) => {
      const { group, member, atMs, lastContactMs, lastContact } = eviction.removal;
      return {
        group,
        member,
        kind: eviction.kind,
        atMs,
        lastContactMs,
        lastContact,
        fault: culprits.get(eviction) ?? null,
      };
    });
}
