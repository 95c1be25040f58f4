// Findings about planned changes: deploys, scaling, and topics that grow.

import { CLIENTS } from "../../model/clients.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { highest, sum } from "../../util/collections.ts";
import { isSignal, type MemberProcess, ofType } from "../observations/processes.ts";
import { between, countUpTo } from "../sorted.ts";
import { duration, number, plural, sentence } from "../wording.ts";
import { goCooperative, has, isEager, isStatic, quickerHeartbeat } from "./advice.ts";
import type { Dossier } from "./dossier.ts";
import { bill, type Draft, partitionSeconds, type Tip } from "./draft.ts";
import { kafkaLog } from "./kafka-log.ts";
import type { Round } from "./rounds.ts";
import { heartbeatTimer, isClassic, sessionTimer } from "./timers.ts";

/** Below both, an eager rebalance is not worth a reader's time. */
const NOTABLE = { stops: 20, partitionSeconds: 1 };

/** Another design is advised only if its estimated pause is at most this much of the one measured. */
const CLEAR_GAIN = 0.8;

function lengthMs({ startMs, endMs }: Round): number {
  return (endMs ?? startMs) - startMs;
}

/** The partitions that one member has, on average. */
function shareOf({ observed }: Dossier): number {
  return (
    sum(observed.assignment.map(({ partitions }) => countPartitions(partitions))) /
    Math.max(1, observed.assignment.length)
  );
}

/** Cooperative rebalancing stops only the partitions that move, but after a join they wait a heartbeat for a second round. */
function cooperativeTip(proc: MemberProcess, rounds: Round[], paused: number, dossier: Dossier): Tip | null {
  const { valueMs: heartbeatMs } = heartbeatTimer(proc, dossier.scenario);
  const waitsMs = rounds.map((round) =>
    round.cause === "member-left" ? lengthMs(round) : Math.max(heartbeatMs, lengthMs(round)),
  );
  const estimate = (shareOf(dossier) * sum(waitsMs)) / 1000;
  const tip = goCooperative(proc, "only the partitions that move would stop");
  if (!tip || estimate < CLEAR_GAIN * paused) return tip;
  return [
    "Cooperative rebalancing would stop only the partitions that move, but each for longer; at this load it would gain little or nothing.",
  ];
}

/** Static membership saves the rebalances, but each member's partitions wait for its return. */
function staticTip(proc: MemberProcess, downtimesMs: number[], paused: number, dossier: Dossier): Tip | null {
  const { scenario } = dossier;
  if (isStatic(proc)) return ["Each member's partitions wait for its return, so only a quicker restart lowers this."];
  if (!has(proc, "group.instance.id") || downtimesMs.length === 0) return null;
  const estimate = (shareOf(dossier) * sum(downtimesMs)) / 1000;
  if (estimate >= CLEAR_GAIN * paused)
    return [
      `Static membership would save the rebalances but still pause about ${partitionSeconds(estimate)}, as partitions wait for their member's return.`,
    ];
  const session = sessionTimer(proc, scenario);
  const longestMs = highest(downtimesMs, (each) => each) ?? 0;
  const tight = session.valueMs < longestMs + 2 * heartbeatTimer(proc, scenario).valueMs;
  const text = `A stable group.instance.id for each member would save the rebalances, and pause about ${partitionSeconds(estimate)}`;
  return tight
    ? [
        `${text}; ${session.setting} must then outlast a restart (${duration(longestMs)}).`,
        "group.instance.id",
        session.setting,
      ]
    : [`${text}.`, "group.instance.id"];
}

/** Range and round robin deal everything out afresh. */
function stickyTip(proc: MemberProcess, rounds: Round[], moved: number, dossier: Dossier): Tip | null {
  const forgetful = rounds.every(({ reached }) => reached?.assignor?.endsWith("sticky") === false);
  const events = rounds.flatMap(({ startMs, endMs }) =>
    between(dossier.observed.events, startMs - 1, endMs ?? Infinity),
  );
  const changes = ofType(events, "member-added").length + ofType(events, "member-removed").length;
  const needed = Math.round(changes * shareOf(dossier));
  if (!forgetful || moved <= 2 * needed || !CLIENTS[proc.client].assignors.includes("sticky")) return null;
  return [`A sticky assignor would move no more than about ${number(needed)}.`, "partition.assignment.strategy"];
}

export function deployDrafts(dossier: Dossier): Draft[] {
  const { scenario, observed, processes, window } = dossier;
  const deploys = (step: number | null = null): boolean => {
    const action = scenario.timeline[step ?? -1];
    return action?.do === "rollout" || (action?.do === "restart" && action.signal === "stop");
  };
  const evicted = new Set(
    dossier.ousters.flatMap(({ proc, eviction }) => (eviction.removal.atMs >= proc.endMs ? [proc] : [])),
  );
  const stopped = observed.processes.filter(
    (proc) => deploys(proc.signals[0]?.step) && proc.endMs >= window.fromMs && !evicted.has(proc),
  );
  const proc = dossier.living.findLast(({ step }) => deploys(step)) ?? stopped[0];
  // What a deploy costs when its new members fail is no guide to anything.
  if (!proc || stopped.length === 0 || observed.processes.some(({ step, failed }) => failed && deploys(step)))
    return [];
  const rounds = dossier.rounds.filter(({ culprit, ouster }) => !ouster && deploys(culprit?.step));
  const { cost, weight } = bill(
    dossier,
    rounds,
    dossier.outagesFrom(stopped.flatMap(({ signals }) => signals).filter(isSignal)),
  );
  if (rounds.length === 0 && weight === 0) return [];
  const downtimesMs = stopped.flatMap(({ member, endMs, incarnation }) => {
    const next = processes.of(member)[incarnation + 1];
    return next?.admissions[0] ? [next.admissions[0].atMs - endMs] : [];
  });
  const eager =
    rounds.length > 0 && weight > 0 && observed.processes.every(isEager)
      ? "Each rebalance stopped every partition."
      : null;
  const endMs = highest(rounds, ({ startMs }) => startMs)?.endMs;
  return [
    {
      kind: "deploy-tax",
      incidents: stopped.map(({ member, signals: [signal], endMs: exitMs }) => ({
        members: [member],
        startMs: signal?.startMs ?? exitMs,
        endMs: Math.max(exitMs, endMs ?? 0),
        steps: [signal?.step],
      })),
      sentences: [
        `${stopped.length === 1 ? `Restarting ${stopped[0]?.member}` : `A deploy of ${number(stopped.length)} restarts`} cost ${cost}.`,
        eager,
      ],
      tips: [
        rounds.length > 0 && !isStatic(proc) ? cooperativeTip(proc, rounds, weight, dossier) : null,
        rounds.length > 0 ? quickerHeartbeat(proc, scenario) : null,
        staticTip(proc, downtimesMs, weight, dossier),
      ],
      log: kafkaLog("deploy", proc),
      weight,
    },
  ];
}

export function eagerDrafts(dossier: Dossier): Draft[] {
  const { observed, scenario } = dossier;
  const rounds = dossier.rounds.filter(({ culprit, ouster, holdup, proc, startMs, unstableSinceMs }) => {
    const planned =
      ["scale", "stop", "start"].includes(culprit?.kind ?? "") && culprit?.member === proc?.member && !ouster;
    return planned && proc && isEager(proc) && !holdup && unstableSinceMs === startMs;
  });
  const [first] = rounds;
  const outages = [...new Set(dossier.outagesIn(rounds))];
  const bystanders = outages.filter(({ from, endMs }) => from.endMs > endMs);
  const notable = bystanders.length >= NOTABLE.stops || dossier.paused(bystanders) >= NOTABLE.partitionSeconds;
  if (!first?.proc || !notable) return [];
  const { movesMs } = observed.ownership;
  const upTo = (timeMs: number): number => countUpTo(movesMs, timeMs, (each) => each);
  const moved = sum(rounds.map(({ startMs, endMs }) => upTo(endMs ?? Infinity) - upTo(startMs)));
  const { cost, weight } = bill(dossier, rounds);
  const change = `${first.culprit?.text}${rounds.length > 1 ? ` (the first of ${number(rounds.length)} changes)` : ""}`;
  return [
    {
      kind: "eager-rebalance",
      incidents: rounds.map(({ member, startMs, endMs, culprit }) => ({
        members: member ? [member] : [],
        startMs,
        endMs: endMs ?? Infinity,
        steps: [culprit?.step],
      })),
      sentences: [
        sentence(
          `${change}, and the eager protocol stopped ${plural(outages.length, "partition")} to move ${number(moved)}`,
        ),
        `That cost ${cost}.`,
      ],
      tips: [
        stickyTip(first.proc, rounds, moved, dossier),
        cooperativeTip(first.proc, rounds, weight, dossier),
        weight >= NOTABLE.partitionSeconds ? quickerHeartbeat(first.proc, scenario) : null,
      ],
      log: kafkaLog("rebalance", first.proc),
      weight,
    },
  ];
}

/** Sooner than this, a refresh would load the brokers for little gain. */
const QUICK_REFRESH_MS = 30_000;

export function refreshTip(proc: MemberProcess): Tip | null {
  const ageMs = proc.settings["metadata.max.age.ms"];
  if (!isClassic(proc) || ageMs <= QUICK_REFRESH_MS) return null;
  const text = `The leader sees new partitions only when it refreshes its metadata: set metadata.max.age.ms=${QUICK_REFRESH_MS} (it is ${ageMs}).`;
  return [text, "metadata.max.age.ms"];
}

export function growthDrafts({ rounds, observed }: Dossier): Draft[] {
  const late = rounds.flatMap(({ cause, culprit, proc, startMs, endMs }) => {
    const tip = cause === "partitions-added" && proc && refreshTip(proc);
    if (!tip || !culprit || startMs - culprit.startMs <= QUICK_REFRESH_MS) return [];
    return [{ proc, culprit, tip, startMs: culprit.startMs, endMs: endMs ?? startMs }];
  });
  const worst = highest(late, ({ startMs, endMs }) => endMs - startMs);
  if (!worst) return [];
  const { culprit, proc, tip, startMs, endMs } = worst;
  const peak = highest(between(ofType(observed.events, "offsets-sampled"), startMs, endMs), ({ lag }) => lag);
  return [
    {
      kind: "late-partitions",
      incidents: late.map((each) => ({ ...each, members: [each.proc.member], steps: [each.culprit.step] })),
      sentences: [
        `The topic ${culprit.text}, and nobody read the new ones for ${duration(endMs - startMs)}.`,
        peak ? `Lag reached ${number(peak.lag)}.` : null,
      ],
      tips: [tip],
      log: kafkaLog("rebalance", proc),
      weight: (endMs - startMs) / 1000,
    },
  ];
}
