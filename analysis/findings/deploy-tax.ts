// What a rollout or a clean restart cost.
import { highest } from "../../util/collections.ts";
import { ofType } from "../observations/processes.ts";
import { isEager, isStatic } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { number } from "../wording.ts";
import { quickerHeartbeat } from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost } from "./phrases.ts";
import { cooperativeIfCheaper, staticIfCheaper, whyNotCooperative } from "./protocol-advice.ts";
import { findingRule, isProposal } from "./rule.ts";

export const deployTax = findingRule({
  detect(group) {
    const { scenario, observed, window } = group;
    const isDeploy = (step: number | null = null): boolean => {
      const action = scenario.timeline[step ?? -1];
      return action?.do === "rollout" || (action?.do === "restart" && action.signal === "stop" && !action.by);
    };
    const evicted = new Set(group.evictions.flatMap(({ proc, removal }) => (removal.atMs >= proc.endMs ? [proc] : [])));
    const stopped = observed.processes.filter(
      (proc) => isDeploy(proc.signals[0]?.step) && proc.endMs >= window.fromMs && !evicted.has(proc),
    );
    // If the new members fail or are refused, the cost says nothing about a normal deploy.
    const wentWrong = observed.processes.some(
      ({ step, failed, events }) => isDeploy(step) && (failed || ofType(events, "join-refused").length > 0),
    );
    if (!stopped[0] || wentWrong) return [];
    const rebalances = group.rebalances.filter(
      ({ rootCause, afterEviction }) => !afterEviction && isDeploy(rootCause?.step),
    );
    const cost = costOf(rebalances, window, group.outagesFrom(stopped.flatMap(({ signals }) => signals)));
    if (rebalances.length === 0 && cost.pausedPartitionSeconds === 0) return [];
    const lastMs = highest(rebalances, ({ startMs }) => startMs)?.endMs ?? 0;
    const occurrences = stopped.map(({ member, signals: [signal], endMs }) => ({
      members: [member],
      startMs: signal?.startMs ?? endMs,
      endMs: Math.max(endMs, lastMs),
      steps: [signal?.step],
    }));
    const proc = group.runningAtEnd.findLast(({ step }) => isDeploy(step)) ?? stopped[0];
    const stoppedAll = rebalances.length > 0 && cost.pausedPartitionSeconds > 0 && observed.processes.every(isEager);
    return [{ kind: "deploy-tax", occurrences, cost, proc, rebalances, stoppedAll }];
  },
  describe: ({ occurrences, cost, stoppedAll }) => [
    `${occurrences.length === 1 ? `Restarting ${occurrences[0]?.members[0]}` : `A deploy of ${number(occurrences.length)} restarts`} cost ${describeCost(cost)}.`,
    stoppedAll ? "Each rebalance stopped every partition." : null,
  ],
  advise({ proc, rebalances }, group) {
    if (isStatic(proc))
      return [["Each static member's partitions wait for its return, so a faster restart lowers this cost."]];
    const goStatic = staticIfCheaper(proc, group);
    if (goStatic && isProposal(goStatic)) return [goStatic];
    return [
      cooperativeIfCheaper("To stop only the partitions that move", proc, group) ?? whyNotCooperative(proc, group),
      rebalances.length > 0 ? quickerHeartbeat(proc, group.scenario) : null,
      goStatic,
    ];
  },
  kafkaLog: ({ proc }) => kafkaLog("deploy", proc),
});
