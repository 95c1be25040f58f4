// Findings about faults that the group came through, or that hit the coordinator.

import { COORDINATOR } from "../../model/events.ts";
import { groupBy, highest } from "../../util/collections.ts";
import { type FaultSpan, isSignal, ofType } from "../observations/processes.ts";
import { between, touching } from "../sorted.ts";
import { duration, listed, plural, sentence } from "../wording.ts";
import { appOf, isStatic, raiseSession, smallerBatches } from "./advice.ts";
import { blameOf, faultCulprit, hasPoison, predicate } from "./culprits.ts";
import type { Dossier } from "./dossier.ts";
import { bill, type Draft, foldBy, type Incident, repeats, type Tip } from "./draft.ts";
import { forClient, kafkaLog } from "./kafka-log.ts";
import { named, pollTimer, sessionTimer } from "./timers.ts";

function incidentOf({ member, startMs, endMs, step }: FaultSpan): Incident {
  return { members: [member], startMs, endMs, steps: [step] };
}

function lengthMs({ startMs, endMs }: FaultSpan): number {
  return endMs - startMs;
}

export function coordinatorDrafts(dossier: Dossier): Draft[] {
  const { scenario, observed } = dossier;
  const faults = dossier.faults.filter(({ member }) => member === COORDINATOR);
  const [proc] = observed.processes;
  if (!proc) return [];
  return foldBy(groupBy(faults, isSignal), lengthMs, (worst, all) => {
    const ousters = dossier.ousters.filter(({ fault }) => fault && all.includes(fault));
    const steps = new Set(all.map(({ step }) => step));
    const rounds = dossier.rounds.filter(({ culprit }) => culprit?.member === COORDINATOR && steps.has(culprit.step));
    const { cost, weight } = bill(dossier, [...rounds, ...dossier.roundsOf(ousters)], dossier.outagesFrom(all));
    const down = worst.endMs < Infinity ? ` and was down for ${duration(lengthMs(worst))}` : " and did not come back";
    const harmless = isSignal(worst)
      ? "Members and offsets are stored, and sessions start afresh when a coordinator loads them."
      : "No session ran out meanwhile.";
    return {
      kind: "coordinator-outage",
      incidents: all.map(incidentOf),
      sentences: [
        sentence(`${faultCulprit(worst).text}${isSignal(worst) ? down : ""}`),
        all.length > 1 ? `It had ${all.length} such outages.` : null,
        ousters.length > 0
          ? `${plural(ousters.length, "member")} lost ${ousters.length === 1 ? "its" : "their"} place over it.`
          : worst.endMs < Infinity
            ? harmless
            : null,
        `That cost ${cost}.`,
      ],
      tips: [
        ousters[0] && !isSignal(worst)
          ? raiseSession(ousters[0].proc, lengthMs(worst), "such a pause", scenario)
          : null,
        [
          "Here the coordinator is the only broker, so fetches stop too. In a cluster another broker takes over, and other brokers' partitions are read on.",
        ],
      ],
      log: forClient(proc, {
        broker: [],
        client: isSignal(worst) ? ["is unavailable or invalid", "Rediscovery will be attempted"] : [],
      }),
      weight,
    };
  });
}

export function slowLinkDrafts(dossier: Dossier): Draft[] {
  const { observed, scenario, processes } = dossier;
  const blamed = new Set(dossier.ousters.map(({ fault }) => fault?.step));
  const faults = dossier.faults.filter(
    ({ fault, member, step }) =>
      (fault.do === "latency" || fault.do === "bandwidth") && member !== COORDINATOR && !blamed.has(step),
  );
  const samples = ofType(observed.events, "members-sampled");
  const severity = ({ fault }: FaultSpan): number =>
    fault.do === "latency" ? fault.delayMs : fault.do === "bandwidth" ? -fault.bytesPerSecond : 0;
  return foldBy(
    groupBy(faults, ({ fault }) => fault.do),
    severity,
    (worst, all) => {
      const members = [...new Set(all.map(({ member }) => member))];
      const proc = processes.at(worst.member, worst.startMs);
      const rtts = between(samples, worst.startMs, Math.min(worst.endMs, proc?.endMs ?? Infinity)).flatMap(
        ({ heartbeatRtt }) => heartbeatRtt,
      );
      const [slowestMs = 0] = highest(rtts, ([valueMs]) => valueMs) ?? [];
      const delayMs = Math.max(0, severity(worst));
      const dataOnly = "link" in worst.fault && worst.fault.link === "data";
      // A member that is joining sends no heartbeats, so the samples may all be the others'.
      const rttMs = !dataOnly && slowestMs > delayMs ? slowestMs : undefined;
      const rounds = touching(dossier.rounds, worst).filter(
        ({ unstableSinceMs, startMs, holdup }) => unstableSinceMs === startMs && !holdup,
      );
      const longest = highest(rounds, ({ startMs, endMs }) => (endMs ?? startMs) - startMs);
      const session = proc && sessionTimer(proc, scenario);
      const near = session && !dataOnly && (rttMs ?? delayMs) * 3 > session.valueMs;
      const tip: Tip = near
        ? [`That is close to ${named(session)}: raise it to several round trips.`, session.setting]
        : ["No timeout was near. A rebalance takes several round trips, so it grows with the delay."];
      const waits = proc && ["sync", "per-record"].includes(appOf(proc, scenario)?.commit ?? "");
      return {
        kind: "slow-link",
        incidents: all.map(incidentOf),
        sentences: [
          `${members.length > 1 ? `${all.every(({ step }) => step === worst.step) ? "Each" : "One"} of ${listed(members)}` : worst.member} ${predicate(worst)}.`,
          rttMs === undefined
            ? null
            : `Heartbeats took up to ${duration(rttMs)}${longest?.endMs ? `, and a rebalance ${duration(longest.endMs - longest.startMs)}` : ""}.`,
        ],
        tips: dataOnly
          ? [["Only fetches cross this link, so it can cause lag but no eviction."]]
          : [
              tip,
              waits
                ? ["Each synchronous commit holds up processing for a round trip; an asynchronous one does not."]
                : null,
            ],
      };
    },
  );
}

/** Batches that used up more than half of the poll timer, in a run where none outlasted it. */
export function nearMissDrafts({ observed, ousters, window, scenario }: Dossier): Draft[] {
  if (ousters.some(({ batch }) => batch)) return [];
  const close = observed.processes.flatMap((proc) =>
    ofType(proc.events, "slow-batch").flatMap((batch) => {
      const used = (batch.records * batch.meanRecordMs) / pollTimer(proc).valueMs;
      return batch.finished && batch.atMs >= window.fromMs && used > 0.5 && used < 1 ? [{ proc, batch, used }] : [];
    }),
  );
  const worst = highest(close, ({ used }) => used);
  if (!worst) return [];
  const { proc, batch, used } = worst;
  const timer = pollTimer(proc);
  const blame = blameOf(null, batch, proc, scenario);
  const limit: Tip = ["Put a time limit on each record, so that a slower one cannot evict its owner."];
  return [
    {
      kind: "near-miss",
      incidents: close.map(({ batch: { member, startMs, endMs } }) => ({
        members: [member],
        startMs,
        endMs,
        steps: [],
      })),
      sentences: [
        `${blame.culprit?.text}, which is ${Math.floor(used * 100)}% of ${named(timer)}.`,
        repeats(close.map((each) => each.proc.member)),
      ],
      tips: [(hasPoison(blame, proc, scenario) ? null : smallerBatches(proc, blame, timer.valueMs / 2)) ?? limit],
    },
  ];
}

function riddenOutTip({ fault }: FaultSpan, lasted: boolean, waited: boolean): string {
  if (lasted && (fault.do === "isolate" || fault.do === "reset") && fault.link === "data")
    return "It still heartbeats and polls, so no timeout will ever hand its partitions on. Mend the link, and alert on each partition's lag.";
  if (lasted && fault.do !== "slow" && fault.do !== "drop")
    return "The run ended too soon to tell: give it a longer duration.";
  return waited
    ? "Nothing needs changing, unless that wait is too long: a member's partitions wait for it while it keeps its place."
    : "Nothing needs changing.";
}

/** Takes the steps that other findings have told of. */
export function riddenOutDrafts(dossier: Dossier, told: Set<number>): Draft[] {
  const { processes, scenario } = dossier;
  const ousters = groupBy(dossier.ousters, ({ proc }) => proc);
  const spans = dossier.faults.flatMap((span) => {
    const proc = processes.at(span.member, span.startMs);
    if (!proc || span.step === null || told.has(span.step) || span.fault.do === "stop") return [];
    const ousted = ousters
      .get(proc)
      ?.some(({ eviction: { removal } }) => removal.atMs >= span.startMs && removal.lastContactMs <= span.endMs);
    if (ousted) return [];
    const backMs = processes.of(proc.member)[proc.incarnation + 1]?.admissions[0]?.atMs;
    if (span.fault.do !== "kill") return proc.endMs > span.startMs ? [{ span, proc, endMs: span.endMs }] : [];
    return isStatic(proc) && backMs !== undefined ? [{ span, proc, endMs: backMs }] : [];
  });
  return foldBy(
    groupBy(spans, ({ span }) => span.fault.do),
    ({ span, endMs }) => endMs - span.startMs,
    ({ span, proc, endMs }, all) => {
      const kind = span.fault.do;
      const timer = kind === "stall" || kind === "slow" ? pollTimer(proc) : sessionTimer(proc, scenario);
      // These two neither stop fetching nor run against a timer.
      const mild = kind === "slow" || kind === "drop";
      const timed = !mild && !("link" in span.fault && span.fault.link === "data");
      const outages = mild ? [] : dossier.outagesFrom(all.map((each) => each.span));
      const steps = new Set(all.map((each) => each.span.step));
      const rejoins = dossier.rounds.filter(
        ({ cause, culprit, ouster }) => cause === "member-rejoined" && !ouster && culprit && steps.has(culprit.step),
      );
      const { cost, weight } = bill(dossier, rejoins, outages);
      const expired = ofType(between(proc.events, span.startMs, endMs), "poll-expired").length > 0;
      const within = endMs - span.startMs < timer.valueMs && !expired && timed ? `, within ${named(timer)}` : "";
      const back = kind === "kill" ? `. It was back ${duration(endMs - span.startMs)} later` : "";
      const outcome =
        endMs < Infinity || !timed
          ? `${back}${within}, and kept its place`
          : ", and had not been evicted when the run ended";
      return {
        kind: "ridden-out",
        incidents: all.map((each) => ({ ...incidentOf(each.span), endMs: each.endMs })),
        sentences: [
          `${proc.member} ${predicate(span)}${outcome}.`,
          repeats(all.map((each) => each.proc.member)),
          `That cost ${cost}.`,
        ],
        tips: [[riddenOutTip(span, endMs === Infinity, weight > 0 && rejoins.length === 0)]],
        log: kafkaLog(kind === "kill" ? "deploy" : "none", proc),
        weight,
      };
    },
  );
}
