// Findings about members that kept a rebalance open, or its partitions waiting.

import { CLIENTS } from "../../model/clients.ts";
import { groupBy, highest } from "../../util/collections.ts";
import { isSignal, ofType } from "../observations/processes.ts";
import { duration, sentence } from "../wording.ts";
import { appOf, goCooperative, isEager, isStatic, lowerSession, smallerBatches } from "./advice.ts";
import { hasPoison } from "./culprits.ts";
import type { Dossier } from "./dossier.ts";
import { bill, type Draft, foldBy, repeats, type Tip } from "./draft.ts";
import { tellHoldup } from "./history.ts";
import { kafkaLog } from "./kafka-log.ts";
import type { Holdup } from "./rounds.ts";
import { heartbeatTimer, isClassic, rebalanceTimer, sessionTimer } from "./timers.ts";

function remedy(holdup: Holdup, { scenario }: Dossier): Tip | null {
  const { proc, fault, batch, waitMs } = holdup;
  const onlyInPoll = CLIENTS[proc.client].pollsEachRecord
    ? "This client gives up partitions only between records"
    : "A member takes part in a rebalance only inside poll()";
  if (hasPoison(holdup, proc, scenario)) return [`${onlyInPoll}: put a time limit on each record.`];
  if (batch)
    return (
      smallerBatches(proc, holdup, heartbeatTimer(proc, scenario).valueMs) ?? [
        `${onlyInPoll}: keep the work between polls short.`,
      ]
    );
  if (!fault) {
    const slowCallback = (appOf(proc, scenario)?.onRevokeMs ?? 0) > waitMs / 4;
    return [
      slowCallback
        ? "Its onPartitionsRevoked is slow: move that work out of the callback."
        : `${onlyInPoll}: keep the work between polls short.`,
    ];
  }
  if (isSignal(fault)) return lowerSession(proc, scenario);
  if (fault.fault.do === "stall" || fault.fault.do === "slow")
    return [`${onlyInPoll}: give the call that blocked a timeout.`];
  if ((fault.fault.do === "latency" || fault.fault.do === "bandwidth") && holdup.outcome === "late")
    return ["A rebalance takes several round trips of its slowest member, so only a quicker link shortens this."];
  // Under KIP-848 the rebalance timeout runs only once the member has been told, which a silent one has not.
  const untold = !isClassic(proc) && holdup.outcome === "late";
  const { setting } = untold ? sessionTimer(proc, scenario) : rebalanceTimer(proc);
  return [
    `${fault.fault.do === "pause" ? "Shorten the pause" : "Mend the link"}; a lower ${setting} ${untold ? "" : "on every member "}bounds such a wait.`,
    setting,
  ];
}

export function holdupDrafts(dossier: Dossier): Draft[] {
  // What evicted a member has a finding of its own, which counts the rounds that the same cause held up.
  const evictsToo = dossier.ousters.some(({ batch }) => batch);
  const held = dossier.rounds.flatMap((round) => {
    const { holdup } = round;
    return holdup && holdup.outcome !== "expired" && !(holdup.batch && evictsToo) ? [{ round, holdup }] : [];
  });
  const groups = groupBy(held, ({ holdup }) => `${holdup.outcome} ${holdup.culprit?.kind.replace("-batch", "")}`);
  return foldBy(
    groups,
    ({ holdup }) => holdup.waitMs,
    ({ holdup }, all) => {
      const { proc, outcome } = holdup;
      const missed = outcome === "timed-out";
      const ousters = missed
        ? dossier.ousters.filter(({ eviction, batch }) => eviction.kind === "rebalanceTimeout" && !batch)
        : [];
      const { cost, weight } = bill(dossier, [...all.map(({ round }) => round), ...dossier.roundsOf(ousters)]);
      const kept = isClassic(proc) && isStatic(proc);
      const fate = kept
        ? "Being static, it stayed a member, with a generation that was now out of date."
        : "It was evicted.";
      return {
        kind: missed ? "missed-barrier" : "slow-joiner",
        incidents: all.map(({ round, holdup: each }) => ({
          members: [each.proc.member],
          startMs: round.startMs,
          endMs: round.endMs ?? Infinity,
          steps: [each.culprit?.step, round.culprit?.step],
        })),
        sentences: [
          sentence(tellHoldup(holdup)),
          missed ? fate : null,
          isEager(proc) ? "The others gave up all their partitions while they waited." : null,
          repeats(all.map((each) => each.holdup.proc.member)),
          `${missed ? "That cost" : "With that wait, the change cost"} ${cost}.`,
        ],
        tips: [remedy(holdup, dossier), goCooperative(proc, "the others read on while the barrier waits")],
        log: kafkaLog(missed ? "rebalanceTimeout" : "rebalance", proc),
        weight,
      };
    },
  );
}

const SLOW_CALLBACK_MS = 1_000;

/** The group is Stable by the time that onPartitionsAssigned runs, so no round shows this wait. */
export function callbackDrafts(dossier: Dossier): Draft[] {
  const { observed, scenario, window } = dossier;
  const calls = observed.processes.flatMap((proc) => {
    const takesMs = appOf(proc, scenario)?.onAssignMs ?? 0;
    return (takesMs < SLOW_CALLBACK_MS ? [] : ofType(proc.events, "assigned")).flatMap(({ atMs, partitions }) => {
      const round = atMs > window.fromMs && partitions.length > 0 ? dossier.roundAt(atMs) : undefined;
      return round ? [{ proc, round, takesMs, atMs }] : [];
    });
  });
  const worst = highest(calls, ({ takesMs }) => takesMs);
  if (!worst) return [];
  const { cost, weight } = bill(
    dossier,
    calls.map(({ round }) => round),
  );
  return [
    {
      kind: "slow-callback",
      incidents: calls.map(({ proc, round, takesMs, atMs }) => ({
        members: [proc.member],
        startMs: atMs,
        endMs: atMs + takesMs,
        steps: [round.ouster ? null : round.culprit?.step],
      })),
      sentences: [
        `${worst.proc.member} spent ${duration(worst.takesMs)} in onPartitionsAssigned, and read nothing meanwhile.`,
        repeats(calls.map(({ proc }) => proc.member)),
        `With that wait, the change cost ${cost}.`,
      ],
      tips: [
        ["Move that work out of the callback, or keep what it loads from one assignment to the next."],
        goCooperative(worst.proc, "it would run only for the partitions that move"),
      ],
      log: kafkaLog("rebalance", worst.proc),
      weight,
    },
  ];
}
