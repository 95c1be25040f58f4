// The findings about evictions. There is one kind for each root cause.
import { commitsInBackground, lacksHeartbeatThread } from "../../model/clients.ts";
import { COORDINATOR } from "../../model/events.ts";
import type { ExplainedEviction, ExplainedGroup } from "../attribution/explained-group.ts";
import { categoryOf, closesConnections, halts } from "../attribution/faults.ts";
import { appOf, slowestRecord } from "../attribution/root-causes.ts";
import { isSignal, type MemberProcess } from "../observations/processes.ts";
import { fetchCanOutlastSession, workMs } from "../symptoms/activity.ts";
import { hasSetting, isClassic, isStatic } from "../symptoms/membership.ts";
import { rebalanceAt } from "../symptoms/rebalances.ts";
import { duration, listed, number, plural, sentence } from "../wording.ts";
import {
  commitsSynchronously,
  lowerSession,
  raisePollTimerToo,
  raiseSession,
  raiseTimer,
  smallerBatches,
} from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost, describeEviction, describeRepeats, describeTimer } from "./phrases.ts";
import { type Advice, findingRule, type Occurrence, worstOfEach } from "./rule.ts";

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
} as const;

type Kind =
  | (typeof KIND_BY_CATEGORY)[keyof typeof KIND_BY_CATEGORY]
  | "static-not-back"
  | "dead-leader"
  | "slow-batch"
  | "poison-record";

function hadExited({ proc, removal }: ExplainedEviction): boolean {
  return proc.endMs <= removal.atMs;
}

/** Whether the leader fell silent between its JoinGroup and its SyncGroup. */
function diedLeading({ removal, proc }: ExplainedEviction, { rebalances }: ExplainedGroup): boolean {
  const reached = rebalanceAt(rebalances, removal.lastContactMs)?.reached;
  return isClassic(proc) && removal.lastContact === "join" && reached?.leader === proc.member && reached.members > 1;
}

/** Null for the evictions that `coordinator-outage` and `missed-barrier` report. */
function kindOf(eviction: ExplainedEviction, group: ExplainedGroup): Kind | null {
  const { removal, kind, proc, fault, batch, poison } = eviction;
  if (fault?.member === COORDINATOR) return null;
  if (batch) return poison ? "poison-record" : "slow-batch";
  if (removal.reason === "rebalance-timeout" && kind === "rebalanceTimeout") return null;
  const neverKilled = proc.signals.every((signal) => signal.fault.do === "stop");
  if (hadExited(eviction) && isStatic(proc) && neverKilled) return "static-not-back";
  if (kind !== "maxPoll" && diedLeading(eviction, group)) return "dead-leader";
  if (fault) return KIND_BY_CATEGORY[categoryOf(fault)];
  return hadExited(eviction) ? "crash" : "unexplained-eviction";
}

/** How long the batch or the fault behind the eviction lasted. */
function causeLengthMs({ fault, batch }: ExplainedEviction): number {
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
      const spanMs = (occurrences.at(-1)?.endMs ?? 0) - (occurrences[0]?.endMs ?? 0);
      return [
        `A rebalance storm: ${count} evictions of ${plural(members.length, "member")} in ${duration(spanMs)}, because batches outlast ${describeTimer(timer)}.`,
        `For example, ${rootCause?.text}.`,
        batchIsCommitted ? null : "An evicted member cannot commit its batch, so the next owner starts it again.",
        total,
      ];
    }
    if (kind === "poison-record" && batch && occurrences.length > 1) {
      return [
        `The record at ${slowestRecord(batch)} takes ${duration(batch.slowest.ms)} against ${describeTimer(timer)}, and evicted its owner ${count} times (${listed(members)}).`,
        "An evicted member cannot commit, so each next owner meets it again.",
        total,
      ];
    }
    const details: Partial<Record<typeof kind, string>> = {
      "dead-leader": `It was the leader and had not yet sent the assignment, so every member waited ${duration(atMs - lastContactMs)} for it.`,
      "static-not-back": "A static member does not leave when it closes, and none took its place in time.",
      crash: `The session ran from its last ${lastContact}, at ${duration(lastContactMs)}.`,
    };
    const lingered = "Being static, it kept its place after the poll timer until its session ended too.";
    return [
      sentence(`${describeEviction(worst)} at ${duration(atMs)}`),
      details[kind] ?? (pollExpiry && isStatic(proc) ? lingered : null),
      describeRepeats(occurrences),
      total,
    ];
  },
  advise: ({ cause, worst }, group) => adviceFor(cause, worst, group),
  kafkaLog({ worst }) {
    const log = kafkaLog(worst.kind, worst.proc);
    // A process that has exited logs nothing.
    return hadExited(worst) ? { ...log, client: [] } : log;
  },
});

function adviceFor(cause: Kind, eviction: ExplainedEviction, group: ExplainedGroup): (Advice | null)[] {
  const { proc, timer, batch, kind } = eviction;
  const { scenario } = group;
  const forMs = causeLengthMs(eviction);
  switch (cause) {
    case "crash":
    case "dead-leader":
      return [...(hadExited(eviction) ? exitAdvice(eviction, group) : []), lowerSession(proc, scenario)];
    case "static-not-back":
      return [staticAdvice(eviction, group)];
    case "long-pause":
      return [
        ["Shorten the pause: look at the heap, the collector and CPU limits."],
        raiseSession(proc, forMs, "such a pause instead", scenario),
        raisePollTimerToo(proc, forMs),
      ];
    case "cut-off":
      if (!eviction.fault || categoryOf(eviction.fault) !== "cuts-link")
        return [[`Mend the link, or raise ${timer.setting} to several of its round trips.`, timer.setting]];
      if (forMs === Infinity)
        return [["The link never healed, so the eviction was right. No timeout would have helped."]];
      return [
        ["The eviction let the others take over, which is what the timeout is for."],
        raiseSession(proc, forMs, "a cut this long instead", scenario),
        // A synchronous commit waits for the link, and the application does not poll meanwhile.
        commitsSynchronously(proc, scenario) || kind === "maxPoll" ? raisePollTimerToo(proc, forMs) : null,
      ];
    case "blocked-application":
      return [
        [`Give the call that blocked a timeout below ${timer.setting}.`],
        raiseTimer(timer, forMs, "such a wait instead"),
      ];
    case "slow-batch":
      if (!lacksHeartbeatThread(proc.client) || kind !== "sessionTimeout")
        return [smallerBatches(proc, batch, timer.valueMs / 2) ?? raiseTimer(timer, forMs, "such a batch")];
      return [
        ["This client sends heartbeats only between records: call heartbeat() during long work."],
        raiseSession(proc, forMs, "such a record instead", scenario),
      ];
    case "poison-record":
      return [
        [
          "Put a time limit on each record, and move one that exceeds it to a dead-letter topic; smaller batches cannot help.",
        ],
        raiseTimer(timer, batch?.slowest.ms ?? 0, "this record instead"),
      ];
    case "unexplained-eviction": {
      const fetchWait =
        "This client sends no heartbeat while a fetch waits: keep fetch.max.wait.ms plus the heartbeat interval below the session timeout.";
      const search = proc.source.seesMemberState
        ? "No fault or slow batch explains it. Look for a long callback or commit"
        : `The lab did nothing to it, and cannot see inside. Look for a crash, a long pause or slow work between ${kind === "maxPoll" ? "polls" : "heartbeats"}`;
      return [
        fetchCanOutlastSession(proc) ? [fetchWait, "fetch.max.wait.ms"] : null,
        [`${search}, or raise ${timer.setting}.`, timer.setting],
      ];
    }
  }
}

function staticAdvice({ proc }: ExplainedEviction, { scenario, observed }: ExplainedGroup): Advice | null {
  const next = observed.processes.find(
    (each) => each.startMs >= proc.endMs && each.settings["group.instance.id"] === proc.settings["group.instance.id"],
  );
  const backMs = (next?.admissions[0]?.atMs ?? Infinity) - proc.endMs;
  if (next) return raiseSession(proc, backMs, `a restart of ${duration(backMs)}`, scenario);
  if (scenario.pools.find(({ name }) => name === proc.pool)?.names === "fresh")
    return [
      "Each replacement has a new group.instance.id, so nobody takes the old place. Keep ids stable across restarts, as a StatefulSet does, or leave group.instance.id unset.",
      "group.instance.id",
    ];
  return [
    "A static member keeps its place when it closes. When one goes for good, remove it with the admin client's removeMembersFromConsumerGroup.",
  ];
}

function exitAdvice({ proc, removal }: ExplainedEviction, { processes }: ExplainedGroup): (Advice | null)[] {
  // A restarted dynamic member is a new member, so the rebalance that it triggers waits for its old process.
  const backMs = processes.of(proc.member)[proc.incarnation + 1]?.admissions[0]?.atMs ?? Infinity;
  const couldBeStatic = !isStatic(proc) && isClassic(proc) && hasSetting(proc, "group.instance.id");
  const goStatic: Advice = [
    `It was back ${duration(backMs - proc.endMs)} after it died, but as a new member, and the group waited for the old one. With a stable group.instance.id it would take its place at once.`,
    "group.instance.id",
  ];
  return [backMs < removal.atMs && couldBeStatic ? goStatic : null, [howToClose(proc)]];
}

function howToClose(proc: MemberProcess): string {
  const [first, second] = proc.signals;
  if (first?.fault.do === "stop")
    return second
      ? "It was killed before it had closed: give it a grace period that outlasts a batch."
      : "It closed, but its leave did not reach the coordinator.";
  if (isStatic(proc) && isClassic(proc))
    return "A static member that is restarted within its session takes its partitions back with no rebalance.";
  const gain = isStatic(proc)
    ? "only then can a new process take its place before the session ends"
    : "it then leaves at once";
  return `Where the stop is planned, send SIGTERM and close the consumer: ${gain}.`;
}
