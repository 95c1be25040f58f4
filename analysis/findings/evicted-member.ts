// The findings about evictions. There is one kind for each root cause.
import { commitsInBackground } from "../../model/clients.ts";
import { COORDINATOR } from "../../model/events.ts";
import type { ExplainedEviction, ExplainedGroup } from "../attribution/explained-group.ts";
import { categoryOf, closesConnections, halts } from "../attribution/faults.ts";
import { appOf, slowestRecord } from "../attribution/root-causes.ts";
import { isSignal } from "../observations/processes.ts";
import { isMostlyRetries, workMs } from "../symptoms/activity.ts";
import { isClassic, isStatic } from "../symptoms/membership.ts";
import { rebalanceAt } from "../symptoms/rebalances.ts";
import { duration, listed, number, plural, sentence } from "../wording.ts";
import { type EvictionCause, evictionAdvice, hadExited } from "./eviction-advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost, describeEviction, describeRepeats, describeTimer } from "./phrases.ts";
import { findingRule, type Occurrence, worstOfEach } from "./rule.ts";
import { batchesPerDeadline } from "./timer-advice.ts";

/** This many evictions for slow batches make a storm. */
const STORM_EVICTIONS = 3;

const KIND_BY_CATEGORY = {
  "ends-process": "crash",
  "freezes-process": "long-pause",
  "blocks-application": "blocked-application",
  "slows-application": "unexplained-eviction",
  "cuts-link": "cut-off",
  "slows-link": "cut-off",
  "loses-message": "cut-off",
  "refuses-request": null,
  "moves-coordinator": null,
} as const;

/** Whether the leader fell silent between its JoinGroup and its SyncGroup. */
function diedLeading({ removal, proc }: ExplainedEviction, { rebalances }: ExplainedGroup): boolean {
  const reached = rebalanceAt(rebalances, removal.lastContactMs)?.reached;
  return isClassic(proc) && removal.lastContact === "join" && reached?.leader === proc.member && reached.members > 1;
}

/** Null for the evictions of `coordinator-outage`, `injected-error`, `missed-barrier` and the findings on probes. */
function kindOf(eviction: ExplainedEviction, group: ExplainedGroup): EvictionCause | null {
  const { removal, kind, proc, fault, batch, callback, poison } = eviction;
  if (fault?.member === COORDINATOR || fault?.controller === "liveness") return null;
  if (callback) return callback.isDrain ? "slow-drain" : "slow-callback";
  if (batch && isMostlyRetries(batch)) return "slow-retries";
  if (batch) return poison ? "poison-record" : "slow-batch";
  if (removal.reason === "rebalance-timeout" && kind === "rebalanceTimeout") return null;
  const neverKilled = proc.signals.every((signal) => signal.fault.do === "stop");
  if (hadExited(eviction) && isStatic(proc) && neverKilled) return "static-not-back";
  if (kind !== "maxPoll" && diedLeading(eviction, group)) return "dead-leader";
  if (fault) return KIND_BY_CATEGORY[categoryOf(fault)];
  return hadExited(eviction) ? "crash" : "unexplained-eviction";
}

/** How long the batch, the callback or the fault behind the eviction lasted. */
function causeLengthMs({ fault, batch, callback, removal }: ExplainedEviction): number {
  if (callback) return (callback.endMs < Infinity ? callback.endMs : removal.atMs) - callback.startMs;
  return batch ? workMs(batch) : fault ? fault.endMs - fault.startMs : 0;
}

/** Its steps include later faults that prolonged the member's silence. */
function occurrenceOf({ removal, proc, rootCause }: ExplainedEviction, { processes }: ExplainedGroup): Occurrence {
  const startMs = rootCause?.startMs ?? removal.lastContactMs;
  const later = processes
    .faultsOn(proc.member)
    .filter((span) => halts(span) && !isSignal(span) && !closesConnections(span))
    .filter((span) => span.startMs >= startMs && span.startMs <= removal.atMs);
  const steps = [rootCause?.step, ...later.map(({ step }) => step)];
  return { members: [proc.member], startMs, endMs: removal.atMs, steps };
}

/** A fault on a process that runs several consumers evicts each of them, and still happened only once. */
function oncePerFault(evictions: ExplainedEviction[]): ExplainedEviction[] {
  const seen = new Set<unknown>();
  return evictions.filter((eviction) => {
    const cause = eviction.fault ?? (hadExited(eviction) ? eviction.proc : null);
    if (!eviction.removal.consumer || !cause) return true;
    return !seen.has(cause) && seen.add(cause);
  });
}

function missedRevokeDeadline({ kind, proc }: ExplainedEviction): boolean {
  return kind === "rebalanceTimeout" && !isClassic(proc);
}

/** Explains how a batch that is shorter than the timer can make it run out. */
function describeSeveralBatches(eviction: ExplainedEviction): string | null {
  const { proc, batch, timer } = eviction;
  if (!batch || workMs(batch) >= timer.valueMs || batchesPerDeadline(proc) === 1) return null;
  return missedRevokeDeadline(eviction)
    ? "Under KIP-848 the Java client needs up to four polls to give up a partition, and it processes a batch after each poll."
    : "Under KIP-848 a busy Java client restarts that timer only at every second poll, so two batches must fit into it.";
}

export const evictedMember = findingRule({
  detect(group) {
    const classified = group.evictions.flatMap((eviction) => {
      const cause = kindOf(eviction, group);
      if (!cause) return [];
      const record = cause === "poison-record" && eviction.batch ? slowestRecord(eviction.batch) : "";
      return [{ eviction, cause, key: `${cause} ${record} ${cause === "slow-batch" ? "" : eviction.timer.setting}` }];
    });
    return worstOfEach(
      classified,
      ({ key }) => key,
      ({ eviction }) => causeLengthMs(eviction),
    ).map(({ worst: { cause, eviction: worst }, all }) => {
      const evictions = all.map(({ eviction }) => eviction);
      const app = appOf(worst.proc, group.scenario);
      return {
        kind: cause === "slow-batch" && all.length >= STORM_EVICTIONS ? "storm" : cause,
        occurrences: oncePerFault(evictions).map((eviction) => occurrenceOf(eviction, group)),
        cost: group.costOfEvictions(evictions),
        cause,
        worst,
        batchIsCommitted: !!app && commitsInBackground({ client: worst.proc.client, app }),
      };
    });
  },
  describe({ kind, occurrences, cost, worst, batchIsCommitted }) {
    const { proc, batch, timer, rootCause, pollExpiry } = worst;
    const { atMs, lastContactMs, lastContact } = worst.removal;
    const members = [...new Set(occurrences.flatMap((each) => each.members))];
    const count = number(occurrences.length);
    const total = `That cost ${describeCost(cost)}.`;
    if (kind === "storm") {
      const missed = missedRevokeDeadline(worst)
        ? `members miss the deadline to revoke partitions, which is ${describeTimer(timer)}`
        : `batches outlast ${describeTimer(timer)}`;
      const spanMs = (occurrences.at(-1)?.endMs ?? 0) - (occurrences[0]?.endMs ?? 0);
      return [
        `A rebalance storm: ${count} evictions of ${plural(members.length, "member")} in ${duration(spanMs)}, because ${missed}.`,
        `For example, ${rootCause?.text}.`,
        describeSeveralBatches(worst),
        batchIsCommitted ? null : "An evicted member cannot commit its batch, so the next owner starts it again.",
        total,
      ];
    }
    if (kind === "poison-record" && batch && occurrences.length > 1) {
      return [
        `The record at ${slowestRecord(batch)} takes ${duration(batch.slowest.ms)}, which is too long for ${describeTimer(timer)}. Its owner was evicted ${count} times (${listed(members)}).`,
        "An evicted member cannot commit, so each new owner reads that record again.",
        total,
      ];
    }
    const details: Partial<Record<typeof kind, string>> = {
      "dead-leader": `It was the leader and had not yet sent the assignment, so every member waited ${duration(atMs - lastContactMs)} for it.`,
      "static-not-back":
        "A static member does not leave the group when it closes, and no process joined with its instance id before its session ended.",
      "slow-retries": batchIsCommitted
        ? undefined
        : "An evicted member cannot commit, so the next owner reads the same records again.",
      crash: `Its session timer started at its last ${lastContact}, at ${duration(lastContactMs)}.`,
    };
    const lingered =
      "Because it is a static member, it stayed in the group after the poll timer ran out, until its session ended too.";
    return [
      sentence(`${describeEviction(worst)} at ${duration(atMs)}`),
      describeSeveralBatches(worst),
      pollExpiry && !batch && worst.fault && causeLengthMs(worst) < timer.valueMs
        ? "Its own work between the two polls took the rest of that time."
        : null,
      details[kind] ?? (pollExpiry && isStatic(proc) ? lingered : null),
      describeRepeats(occurrences),
      total,
    ];
  },
  advise: ({ cause, worst }, group) => evictionAdvice(cause, worst, group),
  kafkaLog({ worst }) {
    const log = kafkaLog(worst.removal.reason === "sync-timeout" ? "syncTimeout" : worst.kind, worst.proc);
    // A process that has exited logs nothing.
    return hadExited(worst) ? { ...log, client: [] } : log;
  },
});
