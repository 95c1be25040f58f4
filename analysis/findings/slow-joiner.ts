// A member that kept a rebalance waiting: `slow-joiner` if it answered in the end, and otherwise `missed-barrier`.
import { CLIENTS } from "../../model/clients.ts";
import type { Scenario } from "../../model/scenario.ts";
import type { ExplainedHoldup } from "../attribution/explained-group.ts";
import { categoryOf } from "../attribution/faults.ts";
import { appOf } from "../attribution/root-causes.ts";
import { isClassic, isEager, isStatic } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { heartbeatTimer, rebalanceTimer, sessionTimer } from "../symptoms/timers.ts";
import { sentence } from "../wording.ts";
import { goCooperative, lowerSession, smallerBatches } from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost, describeHoldup, describeRepeats } from "./phrases.ts";
import { type Advice, findingRule, worstOfEach } from "./rule.ts";

export const slowJoiner = findingRule({
  detect(group) {
    // Where slow batches also evicted a member, the finding about that eviction covers the waits that they caused.
    const batchesEvict = group.evictions.some(({ batch }) => batch);
    const heldUp = group.rebalances.flatMap((rebalance) => {
      const { holdup } = rebalance;
      return holdup && holdup.outcome !== "evicted" && !(holdup.batch && batchesEvict) ? [{ rebalance, holdup }] : [];
    });
    return worstOfEach(
      heldUp,
      // Slow batches are grouped together, whether or not a `slow` step caused them.
      ({ holdup }) => `${holdup.outcome} ${holdup.batch ? "slow" : holdup.rootCause?.kind}`,
      ({ holdup }) => holdup.toMs - holdup.fromMs,
    ).map(({ worst, all }) => {
      const missed = worst.holdup.outcome === "timed-out";
      const evictions = group.evictions.filter(({ kind, batch }) => missed && kind === "rebalanceTimeout" && !batch);
      return {
        kind: missed ? "missed-barrier" : "slow-joiner",
        occurrences: all.map(({ rebalance, holdup }) => ({
          members: [holdup.proc.member],
          startMs: rebalance.startMs,
          endMs: rebalance.endMs ?? Infinity,
          steps: [holdup.rootCause?.step, rebalance.rootCause?.step],
        })),
        cost: costOf([...all.map(({ rebalance }) => rebalance), ...group.rebalancesOf(evictions)], group.window),
        holdup: worst.holdup,
        missed,
      };
    });
  },
  describe({ holdup, missed, occurrences, cost }) {
    const result =
      isClassic(holdup.proc) && isStatic(holdup.proc)
        ? "Being static, it stayed a member, with a generation that was now out of date."
        : "It was evicted.";
    return [
      sentence(describeHoldup(holdup)),
      missed ? result : null,
      isEager(holdup.proc) ? "The others gave up all their partitions while they waited." : null,
      describeRepeats(occurrences),
      `${missed ? "That cost" : "With that wait, the change cost"} ${describeCost(cost)}.`,
    ];
  },
  advise: ({ holdup }, { scenario }) => [
    shorterWait(holdup, scenario),
    goCooperative(holdup.proc, "the others read on while the barrier waits"),
  ],
  kafkaLog: ({ holdup, missed }) => kafkaLog(missed ? "rebalanceTimeout" : "rebalance", holdup.proc),
});

function shorterWait(holdup: ExplainedHoldup, scenario: Scenario): Advice {
  const { proc, fault, batch, poison, outcome, fromMs, toMs } = holdup;
  const onlyInPoll = CLIENTS[proc.client].pollsEachRecord
    ? "This client gives up partitions only between records"
    : "A member takes part in a rebalance only inside poll()";
  const pollSooner: Advice = [`${onlyInPoll}: keep the work between polls short.`];
  if (poison) return [`${onlyInPoll}: put a time limit on each record.`];
  if (batch) return smallerBatches(proc, batch, heartbeatTimer(proc, scenario).valueMs) ?? pollSooner;
  if (!fault) {
    const slowCallback = (appOf(proc, scenario)?.onRevokeMs ?? 0) > (toMs - fromMs) / 4;
    return slowCallback ? ["Its onPartitionsRevoked is slow: move that work out of the callback."] : pollSooner;
  }
  const category = categoryOf(fault);
  if (category === "ends-process") return lowerSession(proc, scenario);
  if (category === "blocks-application" || category === "slows-application")
    return [`${onlyInPoll}: give the call that blocked a timeout.`];
  if (category === "slows-link" && outcome === "late")
    return ["A rebalance takes several round trips of its slowest member, so only a quicker link shortens this."];
  // Under KIP-848 the rebalance timeout starts when the member is told to revoke, and a silent member cannot be told.
  const notYetTold = !isClassic(proc) && outcome === "late";
  const { setting } = notYetTold ? sessionTimer(proc, scenario) : rebalanceTimer(proc);
  const fix = category === "freezes-process" ? "Shorten the pause" : "Mend the link";
  return [`${fix}; a lower ${setting} ${notYetTold ? "" : "on every member "}bounds such a wait.`, setting];
}
