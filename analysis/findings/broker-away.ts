import { BROKER_AWAY, describeAbsence, HANDOVER_MS, REACTION_MS } from "../attribution/brokers.ts";
import { ofType } from "../observations/processes.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { number, plural } from "../wording.ts";
import { describeCost } from "./phrases.ts";
import { findingRule } from "./rule.ts";

const MAX_NAMED_ABSENCES = 3;

export const brokerAway = findingRule({
  detect(group) {
    const absences = group.brokerAbsences.filter(({ endMs }) => endMs >= group.window.fromMs);
    if (absences.length === 0 || group.observed.processes.length === 0) return [];
    const isNear = (atMs: number): boolean =>
      absences.some(({ startMs, endMs }) => startMs - HANDOVER_MS <= atMs && atMs <= endMs + REACTION_MS);
    const rebalances = group.rebalances.filter(({ rootCause }) => rootCause?.kind === BROKER_AWAY);
    return [
      {
        kind: "broker-away",
        occurrences: absences.map(({ startMs, endMs }) => ({ members: [], startMs, endMs, steps: [] })),
        cost: rebalances.length > 0 ? costOf(rebalances, group.window) : undefined,
        absences,
        moves: ofType(group.observed.events, "group-loaded").filter(({ atMs }) => isNear(atMs)).length,
        unexplained: group.evictions.filter(({ rootCause, removal }) => !rootCause && isNear(removal.atMs)).length,
      },
    ];
  },
  describe: ({ absences, moves, cost, unexplained }) => [
    ...absences
      .slice(0, MAX_NAMED_ABSENCES)
      .map((absence) => `${describeAbsence(absence).replace("broker", "Broker")}.`),
    absences.length > MAX_NAMED_ABSENCES ? `Brokers were away ${number(absences.length)} times in all.` : null,
    moves > 0 ? `The group's coordinator moved or restarted ${moves === 1 ? "once" : `${number(moves)} times`}.` : null,
    cost ? `That cost ${describeCost(cost)}.` : null,
    unexplained > 0 ? `It may also have caused ${plural(unexplained, "eviction")} that no step explains.` : null,
  ],
  advise: () => [
    [
      "No step of the scenario caused this. If you did not restart the brokers yourself, check their logs, because this run's message delay includes their absence.",
    ],
  ],
});
