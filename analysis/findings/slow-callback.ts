// A slow onPartitionsAssigned. It runs when the group is already Stable, so no rebalance shows it as a holdup.
import { callbackMs } from "../../model/scenario.ts";
import { highest } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { appOf } from "../attribution/root-causes.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { assignor, cooperativeSticky } from "../remedies/membership.ts";
import { isClassic } from "../symptoms/membership.ts";
import { rebalanceAt } from "../symptoms/rebalances.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { duration, plural } from "../wording.ts";
import { propose } from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost, describeRepeats } from "./phrases.ts";
import { cooperativeIfCheaper } from "./protocol-advice.ts";
import { type Advice, findingRule } from "./rule.ts";

const SLOW_CALLBACK_MS = 1_000;

/** Range and round-robin deal all partitions out again, whoever had them. */
function stickyIfFewerMove(goal: string, proc: MemberProcess, { observed, scenario }: ExplainedGroup): Advice | null {
  const present = ofType(observed.events, "generation-reached").at(-1)?.assignor;
  if (!isClassic(proc) || (present !== "range" && present !== "roundrobin")) return null;
  return propose(goal, proc, scenario, (consumer) => assignor(consumer, "sticky") ?? cooperativeSticky(consumer));
}

export const slowCallback = findingRule({
  detect({ observed, rebalances, scenario, window, evictions }) {
    // The finding about such an eviction covers the callback's other calls.
    if (evictions.some(({ callback }) => callback?.type === "assigned")) return [];
    const calls = observed.processes.flatMap((proc) => {
      const app = appOf(proc, scenario);
      return ofType(proc.events, "assigned").flatMap(({ atMs, partitions, newPartitions = 0 }) => {
        const takesMs = partitions.length > 0 ? callbackMs(app, "assign", newPartitions) : 0;
        const rebalance = takesMs >= SLOW_CALLBACK_MS && atMs > window.fromMs && rebalanceAt(rebalances, atMs);
        return rebalance ? [{ proc, rebalance, takesMs, newPartitions, atMs }] : [];
      });
    });
    const worst = highest(calls, ({ takesMs }) => takesMs);
    if (!worst) return [];
    const occurrences = calls.map(({ proc, rebalance, takesMs, atMs }) => ({
      members: [proc.member],
      startMs: atMs,
      endMs: atMs + takesMs,
      steps: [rebalance.afterEviction ? null : rebalance.rootCause?.step],
    }));
    const affected = calls.map(({ rebalance }) => rebalance);
    return [{ kind: "slow-callback", occurrences, cost: costOf(affected, window), ...worst }];
  },
  describe: ({ proc, takesMs, newPartitions, occurrences, cost }) => [
    `${proc.member} spent ${duration(takesMs)} in onPartitionsAssigned${newPartitions > 0 ? ` for ${plural(newPartitions, "partition")} that it had not held` : ""}, and read nothing meanwhile.`,
    describeRepeats(occurrences),
    `Including that wait, the change cost ${describeCost(cost)}.`,
  ],
  advise({ proc, newPartitions }, group) {
    if (newPartitions === 0) {
      return [
        ["Move that work out of the callback, or keep what it loads from one assignment to the next."],
        cooperativeIfCheaper("To run the callback only for the partitions that move", proc, group),
      ];
    }
    const goal = "To move fewer partitions";
    return [
      ["Load a partition's state outside the callback, so that the member's other partitions are read meanwhile."],
      cooperativeIfCheaper(goal, proc, group) ?? stickyIfFewerMove(goal, proc, group),
    ];
  },
  kafkaLog: ({ proc }) => kafkaLog("rebalance", proc),
});
