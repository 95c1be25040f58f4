// Findings about evictions, one for each root cause.

import { commitsInBackground, lacksHeartbeatThread } from "../../model/clients.ts";
import { COORDINATOR } from "../../model/events.ts";
import { groupBy } from "../../util/collections.ts";
import { isSignal, type MemberProcess } from "../observations/processes.ts";
import { duration, listed, number, plural, sentence } from "../wording.ts";
import {
  appOf,
  has,
  isStatic,
  lowerSession,
  raisePollToo,
  raiseSession,
  raiseTimer,
  smallerBatches,
} from "./advice.ts";
import { hasPoison, recordName } from "./culprits.ts";
import type { Dossier, Ouster } from "./dossier.ts";
import { bill, type Draft, foldBy, type Incident, repeats, type Tip } from "./draft.ts";
import type { FindingKind } from "./finding.ts";
import { tellOuster } from "./history.ts";
import { kafkaLog } from "./kafka-log.ts";
import { isClassic, named } from "./timers.ts";

const STORM_EVICTIONS = 3;

type Kind = Extract<
  FindingKind,
  | "crash"
  | "static-not-back"
  | "dead-leader"
  | "long-pause"
  | "cut-off"
  | "blocked-application"
  | "slow-batch"
  | "poison-record"
  | "unexplained-eviction"
>;

function diedLeading({ eviction: { removal }, proc }: Ouster, dossier: Dossier): boolean {
  const { reached } = dossier.roundAt(removal.lastContactMs) ?? {};
  return isClassic(proc) && removal.lastContact === "join" && reached?.leader === proc.member && reached.members > 1;
}

/** Null for those that other findings tell of. */
function kindOf(ouster: Ouster, dossier: Dossier): Kind | null {
  const { eviction, proc, fault, batch } = ouster;
  if (fault?.member === COORDINATOR) return null;
  if (batch) return hasPoison(ouster, proc, dossier.scenario) ? "poison-record" : "slow-batch";
  if (eviction.removal.reason === "rebalance-timeout" && eviction.kind === "rebalanceTimeout") return null;
  if (
    proc.endMs <= eviction.removal.atMs &&
    isStatic(proc) &&
    proc.signals.every((signal) => signal.fault.do === "stop")
  )
    return "static-not-back";
  if (eviction.kind !== "maxPoll" && diedLeading(ouster, dossier)) return "dead-leader";
  if (fault ? isSignal(fault) : proc.endMs <= eviction.removal.atMs) return "crash";
  if (!fault || fault.fault.do === "slow") return "unexplained-eviction";
  return fault.fault.do === "pause" ? "long-pause" : fault.fault.do === "stall" ? "blocked-application" : "cut-off";
}

function lengthMs({ fault, batch }: Ouster): number {
  return batch ? batch.records * batch.meanRecordMs : fault ? fault.endMs - fault.startMs : 0;
}

function incidentOf({ eviction: { removal }, proc, culprit }: Ouster, { processes }: Dossier): Incident {
  const startMs = culprit?.startMs ?? removal.lastContactMs;
  const halts = processes.faultsOn(proc.member).filter(({ fault }) => ["pause", "stall", "isolate"].includes(fault.do));
  const also = halts.filter((span) => span.startMs >= startMs && span.startMs <= removal.atMs);
  return {
    members: [proc.member],
    startMs,
    endMs: removal.atMs,
    steps: [culprit?.step, ...also.map(({ step }) => step)],
  };
}

function staticTips({ proc }: Ouster, { scenario, observed }: Dossier): (Tip | null)[] {
  const next = observed.processes.find(
    (each) => each.startMs >= proc.endMs && each.settings["group.instance.id"] === proc.settings["group.instance.id"],
  );
  const backMs = (next?.admissions[0]?.atMs ?? Infinity) - proc.endMs;
  if (next) return [raiseSession(proc, backMs, `a restart of ${duration(backMs)}`, scenario)];
  const renamed = scenario.pools.find(({ name }) => name === proc.pool)?.names === "fresh";
  return [
    renamed
      ? [
          "Each replacement has a new group.instance.id, so nobody takes the old place. Keep ids stable across restarts, as a StatefulSet does, or leave group.instance.id unset.",
          "group.instance.id",
        ]
      : [
          "A static member keeps its place when it closes. When one goes for good, remove it with the admin client's removeMembersFromConsumerGroup.",
        ],
  ];
}

/** A new process is a new member, so the barrier that it begins waits for its dead predecessor. */
function successorTip({ proc, eviction }: Ouster, { processes }: Dossier): Tip | null {
  const backMs = processes.of(proc.member)[proc.incarnation + 1]?.admissions[0]?.atMs ?? Infinity;
  if (backMs >= eviction.removal.atMs || isStatic(proc) || !isClassic(proc) || !has(proc, "group.instance.id"))
    return null;
  return [
    `It was back ${duration(backMs - proc.endMs)} after it died, but as a new member, and the group waited for the old one. With a stable group.instance.id it would take its place at once.`,
    "group.instance.id",
  ];
}

function crashTips(worst: Ouster, dossier: Dossier): (Tip | null)[] {
  const { proc } = worst;
  const [first, second] = proc.signals;
  const clean = isStatic(proc)
    ? "only then can a new process take its place before the session ends"
    : "it then leaves at once";
  const planned: Tip =
    isStatic(proc) && isClassic(proc)
      ? ["A static member that is restarted within its session takes its partitions back with no rebalance."]
      : [`Where the stop is planned, send SIGTERM and close the consumer: ${clean}.`];
  const grace: Tip = ["It was killed before it had closed: give it a grace period that outlasts a batch."];
  const unheard: Tip = ["It closed, but its leave did not reach the coordinator."];
  return [
    successorTip(worst, dossier),
    first?.fault.do === "stop" ? (second ? grace : unheard) : planned,
    lowerSession(proc, dossier.scenario),
  ];
}

function cutOffTips(worst: Ouster, { scenario }: Dossier): (Tip | null)[] {
  const { proc, fault, eviction, timer } = worst;
  const forMs = lengthMs(worst);
  if (fault?.fault.do !== "isolate" && fault?.fault.do !== "reset") {
    return [[`Mend the link, or raise ${timer.setting} to several of its round trips.`, timer.setting]];
  }
  if (forMs === Infinity) return [["The link never healed, so the eviction was right. No timeout would have helped."]];
  // A synchronous commit waits for the link, and the application does not poll meanwhile.
  const blocks = ["sync", "per-record"].includes(appOf(proc, scenario)?.commit ?? "") || eviction.kind === "maxPoll";
  return [
    ["The eviction let the others take over, which is what the timeout is for."],
    raiseSession(proc, forMs, "a cut this long instead", scenario),
    blocks ? raisePollToo(proc, forMs) : null,
  ];
}

function slowWorkTips(worst: Ouster, { scenario }: Dossier): (Tip | null)[] {
  const { proc, timer } = worst;
  const smaller = smallerBatches(proc, worst, timer.valueMs / 2);
  if (lacksHeartbeatThread(proc.client) && worst.eviction.kind === "sessionTimeout") {
    return [
      ["This client sends heartbeats only between records: call heartbeat() during long work."],
      raiseSession(proc, lengthMs(worst), "such a record instead", scenario),
    ];
  }
  return [smaller ?? raiseTimer(timer, lengthMs(worst), "such a batch")];
}

function fetchWaitTip({ client, settings }: MemberProcess): Tip | null {
  const silenceMs = settings["fetch.max.wait.ms"] + settings["heartbeat.interval.ms"];
  if (!lacksHeartbeatThread(client) || silenceMs < settings["session.timeout.ms"]) return null;
  return [
    "This client sends no heartbeat while a fetch waits: keep fetch.max.wait.ms plus the heartbeat interval below the session timeout.",
    "fetch.max.wait.ms",
  ];
}

function tipsFor(kind: Kind, worst: Ouster, dossier: Dossier): (Tip | null)[] {
  const { proc, timer, batch, eviction } = worst;
  const { scenario } = dossier;
  const forMs = lengthMs(worst);
  switch (kind) {
    case "crash":
    case "dead-leader":
      if (proc.endMs <= eviction.removal.atMs) return crashTips(worst, dossier);
      return [lowerSession(proc, scenario)];
    case "static-not-back":
      return staticTips(worst, dossier);
    case "long-pause":
      return [
        ["Shorten the pause: look at the heap, the collector and CPU limits."],
        raiseSession(proc, forMs, "such a pause instead", scenario),
        raisePollToo(proc, forMs),
      ];
    case "cut-off":
      return cutOffTips(worst, dossier);
    case "blocked-application":
      return [
        [`Give the call that blocked a timeout below ${timer.setting}.`],
        raiseTimer(timer, forMs, "such a wait instead"),
      ];
    case "slow-batch":
      return slowWorkTips(worst, dossier);
    case "poison-record":
      return [
        [
          "Put a time limit on each record, and move one that exceeds it to a dead-letter topic; smaller batches cannot help.",
        ],
        raiseTimer(timer, batch?.slowest.ms ?? 0, "this record instead"),
      ];
    case "unexplained-eviction":
      return [
        fetchWaitTip(proc),
        [
          proc.client === "app"
            ? `The lab did nothing to it, and cannot see inside. Look for a crash, a long pause or slow work between ${eviction.kind === "maxPoll" ? "polls" : "heartbeats"}, or raise ${timer.setting}.`
            : `No fault or slow batch explains it. Look for a long callback or commit, or raise ${timer.setting}.`,
          timer.setting,
        ],
      ];
  }
}

function tell(kind: Kind | "storm", worst: Ouster, all: Ouster[], { scenario }: Dossier): (string | null)[] {
  const { proc, batch, timer, culprit, eviction } = worst;
  const { atMs, lastContactMs, lastContact } = eviction.removal;
  const members = all.map((each) => each.proc.member);
  const distinct = [...new Set(members)];
  if (kind === "storm") {
    const app = appOf(proc, scenario);
    const spanMs = (all.at(-1)?.eviction.removal.atMs ?? 0) - (all[0]?.eviction.removal.atMs ?? 0);
    return [
      `A rebalance storm: ${number(all.length)} evictions of ${plural(distinct.length, "member")} in ${duration(spanMs)}, because batches outlast ${named(timer)}.`,
      `For example, ${culprit?.text}.`,
      app && commitsInBackground({ client: proc.client, app })
        ? null
        : "An evicted member cannot commit its batch, so the next owner starts it again.",
    ];
  }
  if (kind === "poison-record" && batch && all.length > 1) {
    return [
      `The record at ${recordName(batch)} takes ${duration(batch.slowest.ms)} against ${named(timer)}, and evicted its owner ${number(all.length)} times (${listed(distinct)}).`,
      "An evicted member cannot commit, so each next owner meets it again.",
    ];
  }
  const told = sentence(`${tellOuster(worst)} at ${duration(atMs)}`);
  const details: Partial<Record<Kind, string>> = {
    "dead-leader": `It was the leader and had not yet sent the assignment, so every member waited ${duration(atMs - lastContactMs)} for it.`,
    "static-not-back": "A static member does not leave when it closes, and none took its place in time.",
    crash: `The session ran from its last ${lastContact}, at ${duration(lastContactMs)}.`,
  };
  const silent =
    eviction.pollExpiry && isStatic(proc)
      ? "Being static, it kept its place after the poll timer until its session ended too."
      : null;
  return [told, details[kind] ?? silent, repeats(members)];
}

export function evictionDrafts(dossier: Dossier): Draft[] {
  const sorted = dossier.ousters.flatMap((ouster) => {
    const kind = kindOf(ouster, dossier);
    return kind ? [{ ...ouster, ouster, kind }] : [];
  });
  const groups = groupBy(
    sorted,
    ({ kind, batch, timer }) =>
      `${kind} ${kind === "poison-record" && batch ? recordName(batch) : ""} ${kind === "slow-batch" ? "" : timer.setting}`,
  );
  return foldBy(groups, lengthMs, (worst, all) => {
    const kind = worst.kind === "slow-batch" && all.length >= STORM_EVICTIONS ? "storm" : worst.kind;
    const { cost, weight } = bill(dossier, dossier.roundsOf(all.map(({ ouster }) => ouster)));
    const log = kafkaLog(worst.eviction.kind, worst.proc);
    return {
      kind,
      incidents: all.map((each) => incidentOf(each, dossier)),
      sentences: [...tell(kind, worst, all, dossier), `That cost ${cost}.`],
      tips: tipsFor(worst.kind, worst, dossier),
      // A dead process logs nothing.
      log: worst.proc.endMs <= worst.eviction.removal.atMs ? { ...log, client: [] } : log,
      weight,
    };
  });
}
