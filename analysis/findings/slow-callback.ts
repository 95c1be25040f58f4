// A slow onPartitionsAssigned. It runs when the group is already Stable, so no rebalance shows it as a holdup.
import { highest } from "../../util/collections.ts";
import { appOf } from "../attribution/root-causes.ts";
import { ofType } from "../observations/processes.ts";
import { rebalanceAt } from "../symptoms/rebalances.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { duration } from "../wording.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost, describeRepeats } from "./phrases.ts";
import { cooperativeIfCheaper } from "./protocol-advice.ts";
import { findingRule } from "./rule.ts";

const SLOW_CALLBACK_MS = 1_000;

export const slowCallback = findingRule({
  detect({ observed, rebalances, scenario, window, evictions }) {
    // The finding about such an eviction covers the callback's other calls.
    if (evictions.some(({ callback }) => callback?.type === "assigned")) return [];
    const calls = observed.processes.flatMap((proc) => {
      const takesMs = appOf(proc, scenario)?.onAssignMs ?? 0;
      return (takesMs < SLOW_CALLBACK_MS ? [] : ofType(proc.events, "assigned")).flatMap(({ atMs, partitions }) => {
        const rebalance = atMs > window.fromMs && partitions.length > 0 && rebalanceAt(rebalances, atMs);
        return rebalance ? [{ proc, rebalance, takesMs, atMs }] : [];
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
  describe: ({ proc, takesMs, occurrences, cost }) => [
    `${proc.member} spent ${duration(takesMs)} in onPartitionsAssigned, and read nothing meanwhile.`,
    describeRepeats(occurrences),
    `With that wait, the change cost ${describeCost(cost)}.`,
  ],
  advise: ({ proc }, group) => [
    ["Move that work out of the callback, or keep what it loads from one assignment to the next."],
    cooperativeIfCheaper("To have it run only for the partitions that move", proc, group),
  ],
  kafkaLog: ({ proc }) => kafkaLog("rebalance", proc),
});
