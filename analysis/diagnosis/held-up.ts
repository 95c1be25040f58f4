// Findings about members that kept a rebalance open.
import { CLIENTS } from "../../protocol/clients.ts";
import { groupBy, isSignal } from "../lives.ts";
import { sentence } from "../wording.ts";
import { appOf, goCooperative, isEager, isStatic, lowerSession, smallerBatches } from "./advice.ts";
import { hasPoison } from "./culprits.ts";
import type { Dossier } from "./dossier.ts";
import { bill, type Draft, foldBy, repeats, type Tip } from "./draft.ts";
import { tellHoldup } from "./history.ts";
import { kafkaLog } from "./kafka-log.ts";
import type { Holdup } from "./rounds.ts";
import { heartbeatTimer, isClassic, rebalanceTimer } from "./timers.ts";

function remedy(holdup: Holdup, { scenario }: Dossier): Tip | null {
  const { life, fault, batch, waitMs } = holdup;
  const onlyInPoll = CLIENTS[life.client].pollsEachRecord
    ? "This client gives up partitions only between records"
    : "A member takes part in a rebalance only inside poll()";
  if (hasPoison(holdup, life, scenario)) return [`${onlyInPoll}: put a time limit on each record.`];
  if (batch)
    return (
      smallerBatches(life, holdup, heartbeatTimer(life, scenario).valueMs) ?? [
        `${onlyInPoll}: keep the work between polls short.`,
      ]
    );
  if (!fault) {
    const slowCallback = (appOf(life, scenario)?.onRevokeMs ?? 0) > waitMs / 4;
    return [
      slowCallback
        ? "Its onPartitionsRevoked is slow: move that work out of the callback."
        : `${onlyInPoll}: keep the work between polls short.`,
    ];
  }
  if (isSignal(fault)) return lowerSession(life, scenario);
  if (fault.fault.do === "stall" || fault.fault.do === "slow")
    return [`${onlyInPoll}: give the call that blocked a timeout.`];
  const { setting } = rebalanceTimer(life);
  return [
    `${fault.fault.do === "pause" ? "Shorten the pause" : "Mend the link"}; a lower ${setting} on every member bounds such a wait.`,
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
      const { life, outcome } = holdup;
      const missed = outcome === "timed-out";
      const ousters = missed
        ? dossier.ousters.filter(({ eviction, batch }) => eviction.kind === "rebalanceTimeout" && !batch)
        : [];
      const { cost, weight } = bill(dossier, [...all.map(({ round }) => round), ...dossier.roundsOf(ousters)]);
      const kept = isClassic(life) && isStatic(life);
      const fate = kept
        ? "Being static, it stayed a member, with a generation that was now out of date."
        : "It was evicted.";
      return {
        kind: missed ? "missed-barrier" : "slow-joiner",
        incidents: all.map(({ round, holdup: each }) => ({
          members: [each.life.member],
          startMs: round.startMs,
          endMs: round.endMs ?? Infinity,
          steps: [each.culprit?.step, round.culprit?.step],
        })),
        sentences: [
          sentence(tellHoldup(holdup)),
          missed ? fate : null,
          isEager(life) ? "The others gave up all their partitions while they waited." : null,
          repeats(all.map((each) => each.holdup.life.member)),
          `${missed ? "That cost" : "With that wait, the change cost"} ${cost}.`,
        ],
        tips: [remedy(holdup, dossier), goCooperative(life, "the others read on while the barrier waits")],
        log: kafkaLog(missed ? "rebalanceTimeout" : "rebalance", life),
        weight,
      };
    },
  );
}
