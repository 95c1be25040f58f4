// The summary's lists of rebalances and evictions.

import type { Contact } from "../../model/events.ts";
import type { Cause } from "../../model/metrics.ts";
import { sum } from "../../util/collections.ts";
import { BROKER_AWAY } from "../attribution/brokers.ts";
import type { ExplainedGroup, ExplainedRebalance } from "../attribution/explained-group.ts";
import type { RootCause } from "../attribution/root-causes.ts";
import { round } from "../metrics/distribution.ts";
import { ofType } from "../observations/processes.ts";
import { lengthWithin } from "../observations/window.ts";
import { between } from "../sorted.ts";
import type { Eviction } from "../symptoms/evictions.ts";
import type { TimerSetting } from "../symptoms/timers.ts";
import { duration, sentence } from "../wording.ts";
import { describeEviction, describeHoldup, describeOrigin, describeTimer } from "./phrases.ts";

export interface HistoryEntry {
  group: string;
  /** Null if the join barrier never closed. */
  generation: number | null;
  startMs: number;
  endMs: number | null;
  cause: Cause;
  member: string | null;
  waitedFor: string | null;
  /** The members that had not joined when the barrier timed out. */
  absent: string[];
  /** The member that kept the rebalance waiting for unusually long, whether or not it joined in the end. */
  heldUpBy: string | null;
  explanation: string;
  fault: RootCause | null;
  timer: TimerSetting | null;
  cost: {
    pausedPartitionSeconds: number;
    /** How far the group's lag rose. It is null if the lag was not sampled. */
    lag: number | null;
    /** Null for a user's client that wrote no acks. */
    duplicates: number | null;
  };
}

export interface EvictionEntry {
  group: string;
  member: string;
  /** Set if that member's process runs several consumers. */
  consumer?: string;
  kind: Eviction["kind"];
  atMs: number;
  lastContactMs: number;
  lastContact: Contact;
  fault: RootCause | null;
}

/** The request timeout, if the member triggered this rebalance because its SyncGroup went unanswered. */
function syncTimeout({ cause, proc, startMs }: ExplainedRebalance): TimerSetting | null {
  if (cause !== "member-rejoined" || !proc) return null;
  const [before, last] = ofType(between(proc.events, proc.startMs, startMs), "joining").slice(-2);
  const timedOut = ofType(between(proc.events, before?.atMs ?? 0, startMs), "disconnected").some(
    ({ reason }) => reason === "request-timeout",
  );
  if (!timedOut || !last?.reason.startsWith("SyncGroup failed")) return null;
  return { setting: "request.timeout.ms", valueMs: proc.settings["request.timeout.ms"] };
}

function describeTrigger(rebalance: ExplainedRebalance): string {
  const { cause, member, proc, eviction, afterEviction, rootCause, startMs } = rebalance;
  const timeout = syncTimeout(rebalance);
  if (timeout) return `${member} got no assignment within ${describeTimer(timeout)}, and joined again`;
  if (afterEviction && eviction) return describeEviction(afterEviction);
  const who = member ?? "a member";
  const because = rootCause ? ` because ${rootCause.text.replace(`${who} `, "it ")}` : "";
  switch (cause) {
    case "member-joined":
      return `${who} joined${because || (proc?.incarnation && proc.source.seesProcess ? " after a crash" : "")}`;
    case "member-left":
      return `${who} left${because || (proc?.failed ? " after a fatal error" : "")}`;
    case "cooperative-follow-up":
      return `${who} gave up partitions in the previous round, and joined again so that they could be reassigned`;
    case "subscription-changed":
      return `${who} changed its subscription${because}`;
    case "partitions-added":
      return rootCause
        ? `${rootCause.text}, and the group noticed ${duration(startMs - rootCause.startMs)} later`
        : "a topic gained partitions";
    case "topic-deleted":
      return "a client deleted a topic that the group read";
    case "coordinator-restarted":
      return `${who} had to join again${because || " after the coordinator restarted"}`;
    case "member-rejoined":
      if (afterEviction?.proc === proc) return `${who} came back after its eviction`;
      return `${who} joined again${rootCause?.member === member || rootCause?.kind === BROKER_AWAY ? because : ""}`;
    case "unknown":
      return member ? `Kafka removed ${member}, and does not show why` : "Kafka does not show why it rebalanced";
    default:
      return `${who} was evicted by ${cause}`;
  }
}

/**
 * One rebalance's share of the cost. An outage that overlaps several rebalances is split where each of them begins,
 * so that the shares add up to the run's total.
 */
function shareOfCost(rebalance: ExplainedRebalance, index: number, group: ExplainedGroup): HistoryEntry["cost"] {
  const { rebalances, window } = group;
  const [before, after] = [rebalances[index - 1], rebalances[index + 1]];
  const { outages, startMs, endMs } = rebalance;
  const nextMs = after?.startMs ?? Infinity;
  const pausesMs = outages.map((outage) => {
    const inherited = before && outage.startMs <= (before.endMs ?? Infinity);
    const share = { startMs: inherited ? startMs : outage.startMs, endMs: Math.min(outage.endMs, nextMs) };
    return lengthWithin(share, window);
  });
  const earliestMs = outages.reduce((least, outage) => Math.min(least, outage.startMs), startMs);
  const latestMs = outages.reduce((most, outage) => Math.max(most, outage.endMs), endMs ?? window.toMs);
  return {
    pausedPartitionSeconds: round(sum(pausesMs) / 1000),
    lag: group.lagRise(earliestMs <= (before?.endMs ?? -1) ? startMs : earliestMs, Math.min(latestMs, nextMs)),
    duplicates: group.observed.records.timesKnown ? rebalance.duplicates : null,
  };
}

export function historyOf(group: ExplainedGroup): HistoryEntry[] {
  return group.rebalances.map((rebalance, index) => {
    const { reached, startMs, endMs, cause, member, eviction, afterEviction, holdup } = rebalance;
    const what = sentence(`${describeTrigger(rebalance)}${holdup ? `; ${describeHoldup(holdup)}` : ""}`);
    const origin = describeOrigin(rebalance.rootCause?.origin);
    return {
      group: rebalance.group,
      generation: reached?.generation ?? null,
      startMs,
      endMs,
      cause,
      member,
      waitedFor: reached?.waitedFor ?? null,
      absent: reached?.absentConsumers ?? reached?.absent ?? [],
      heldUpBy: holdup?.proc.member ?? null,
      explanation: origin ? `${what} ${origin}` : what,
      fault: rebalance.rootCause ?? holdup?.rootCause ?? null,
      timer: (eviction && afterEviction?.timer) ?? syncTimeout(rebalance) ?? holdup?.timer ?? null,
      cost: shareOfCost(rebalance, index, group),
    };
  });
}

export function evictionsOf({ observed, evictions, window }: ExplainedGroup): EvictionEntry[] {
  const rootCauses = new Map(evictions.map(({ removal, rootCause }) => [removal, rootCause]));
  return observed.evictions
    .filter(({ removal }) => removal.atMs >= window.fromMs)
    .map(({ removal, kind }) => {
      const { group, member, consumer, atMs, lastContactMs, lastContact } = removal;
      const fault = rootCauses.get(removal) ?? null;
      return { group, member, ...(consumer && { consumer }), kind, atMs, lastContactMs, lastContact, fault };
    });
}
