// What a rollout or a clean restart cost.
import { highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { hasSetting, isEager, isStatic } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { heartbeatTimer, sessionTimer } from "../symptoms/timers.ts";
import { duration, number } from "../wording.ts";
import { CLEAR_GAIN, goCooperativeIfCheaper, partitionsPerMember, quickerHeartbeat } from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost, partitionSeconds } from "./phrases.ts";
import { type Advice, findingRule } from "./rule.ts";

export const deployTax = findingRule({
  detect(group) {
    const { scenario, observed, processes, window } = group;
    const isDeploy = (step: number | null = null): boolean => {
      const action = scenario.timeline[step ?? -1];
      return action?.do === "rollout" || (action?.do === "restart" && action.signal === "stop");
    };
    const evicted = new Set(group.evictions.flatMap(({ proc, removal }) => (removal.atMs >= proc.endMs ? [proc] : [])));
    const stopped = observed.processes.filter(
      (proc) => isDeploy(proc.signals[0]?.step) && proc.endMs >= window.fromMs && !evicted.has(proc),
    );
    // If the new members fail, the cost says nothing about a normal deploy.
    if (!stopped[0] || observed.processes.some(({ step, failed }) => failed && isDeploy(step))) return [];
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
    const downtimesMs = stopped.flatMap(({ member, endMs, incarnation }) => {
      const back = processes.of(member)[incarnation + 1]?.admissions[0];
      return back ? [back.atMs - endMs] : [];
    });
    const proc = group.runningAtEnd.findLast(({ step }) => isDeploy(step)) ?? stopped[0];
    const stoppedAll = rebalances.length > 0 && cost.pausedPartitionSeconds > 0 && observed.processes.every(isEager);
    return [{ kind: "deploy-tax", occurrences, cost, proc, rebalances, downtimesMs, stoppedAll }];
  },
  describe: ({ occurrences, cost, stoppedAll }) => [
    `${occurrences.length === 1 ? `Restarting ${occurrences[0]?.members[0]}` : `A deploy of ${number(occurrences.length)} restarts`} cost ${describeCost(cost)}.`,
    stoppedAll ? "Each rebalance stopped every partition." : null,
  ],
  advise: ({ proc, rebalances, downtimesMs, cost: { pausedPartitionSeconds: paused } }, group) => [
    rebalances.length > 0 && !isStatic(proc) ? goCooperativeIfCheaper(proc, rebalances, paused, group) : null,
    rebalances.length > 0 ? quickerHeartbeat(proc, group.scenario) : null,
    staticAdvice(proc, downtimesMs, paused, group),
  ],
  kafkaLog: ({ proc }) => kafkaLog("deploy", proc),
});

/** Static membership saves the rebalances, but each member's partitions wait for its return. */
function staticAdvice(
  proc: MemberProcess,
  downtimesMs: number[],
  paused: number,
  group: ExplainedGroup,
): Advice | null {
  if (isStatic(proc)) return ["Each member's partitions wait for its return, so only a quicker restart lowers this."];
  if (!hasSetting(proc, "group.instance.id") || downtimesMs.length === 0) return null;
  const estimate = (partitionsPerMember(group) * sum(downtimesMs)) / 1000;
  if (estimate >= CLEAR_GAIN * paused)
    return [
      `Static membership would save the rebalances but still pause about ${partitionSeconds(estimate)}, as partitions wait for their member's return.`,
    ];
  const { setting, valueMs } = sessionTimer(proc, group.scenario);
  const longestMs = highest(downtimesMs, (each) => each) ?? 0;
  const text = `A stable group.instance.id for each member would save the rebalances, and pause about ${partitionSeconds(estimate)}`;
  return valueMs < longestMs + 2 * heartbeatTimer(proc, group.scenario).valueMs
    ? [`${text}; ${setting} must then outlast a restart (${duration(longestMs)}).`, "group.instance.id", setting]
    : [`${text}.`, "group.instance.id"];
}
