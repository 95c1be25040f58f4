// Whether cooperative rebalancing or static membership would shorten the time for which partitions wait. Each is judged
// on the whole run, so that all findings agree. Fewer rebalances are no gain in themselves.
import { countPartitions } from "../../protocol/partitions.ts";
import { highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup, ExplainedRebalance } from "../attribution/explained-group.ts";
import { appOf } from "../attribution/root-causes.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { cooperativeSticky, staticMembership } from "../remedies/membership.ts";
import { inTurn } from "../remedies/remedy.ts";
import { sessionCovering } from "../remedies/timers.ts";
import { between } from "../sorted.ts";
import { isEager } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { heartbeatTimer } from "../symptoms/timers.ts";
import { duration } from "../wording.ts";
import { CLEAR_GAIN, consumerOf, propose } from "./advice.ts";
import { partitionSeconds } from "./phrases.ts";
import type { Advice } from "./rule.ts";

function partitionCount({ observed }: ExplainedGroup): number {
  return sum(observed.assignment.map(({ partitions }) => countPartitions(partitions)));
}

export function partitionsPerMember(group: ExplainedGroup): number {
  return partitionCount(group) / Math.max(1, group.observed.assignment.length);
}

/** The partition-seconds that this rebalance would have paused under the cooperative protocol. */
function cooperativePause(rebalance: ExplainedRebalance, proc: MemberProcess, group: ExplainedGroup): number {
  const { startMs, endMs, reached, eviction } = rebalance;
  const events = between(group.observed.events, startMs - 1, endMs ?? Infinity);
  const [joins, leaves] = [ofType(events, "member-added").length, ofType(events, "member-removed").length];
  const partitions = partitionCount(group);
  const share = partitions / Math.max(1, reached?.members ?? 1);
  const [taken, freed] = [Math.min(partitions, joins * share), Math.min(partitions, leaves * share)];
  const { onAssignMs = 0, onRevokeMs = 0 } = appOf(proc, group.scenario) ?? {};
  const roundMs = (endMs ?? group.window.toMs) - startMs;
  // A partition that is taken from its owner waits for a second round, which members hear of at their next heartbeat.
  const takenMs = taken * (Math.max(roundMs, heartbeatTimer(proc, group.scenario).valueMs) + onAssignMs);
  const freedMs = freed * (roundMs + (eviction ? startMs - eviction.removal.lastContactMs : 0));
  // A callback also stops the other partitions of each member that gives or gets one.
  const stopped = (moved: number): number => Math.min(partitions, moved * Math.max(1, share));
  return (takenMs + freedMs + stopped(taken) * onRevokeMs + stopped(freed) * onAssignMs) / 1000;
}

/** What the run's rebalances paused, and what they would have paused under the cooperative protocol if it can be had. */
function pausesOf(proc: MemberProcess, group: ExplainedGroup): { measured: number; cooperative: number | null } {
  const { rebalances, window, scenario } = group;
  const canChange = isEager(proc) && cooperativeSticky(consumerOf(proc, scenario)) !== null;
  return {
    measured: costOf(rebalances, window).pausedPartitionSeconds,
    cooperative: canChange ? sum(rebalances.map((each) => cooperativePause(each, proc, group))) : null,
  };
}

/** For each process that was stopped or killed, the time until the next one of its name had joined. */
function downtimesMs({ observed, processes, window }: ExplainedGroup): number[] {
  return observed.processes.flatMap(({ member, endMs, incarnation }) => {
    const back = endMs >= window.fromMs && processes.of(member)[incarnation + 1]?.admissions[0];
    return back ? [back.atMs - endMs] : [];
  });
}

/** Static membership saves the rebalances of a restart, but the member's partitions wait for its return. */
function staticEstimate(proc: MemberProcess, group: ExplainedGroup): { paused: number; pays: boolean } | null {
  const downtimes = downtimesMs(group);
  if (downtimes.length === 0 || !staticMembership(consumerOf(proc, group.scenario))) return null;
  const restartsMs = sum(downtimes) + downtimes.length * (appOf(proc, group.scenario)?.onAssignMs ?? 0);
  const paused = (partitionsPerMember(group) * restartsMs) / 1000;
  const saved = group.rebalances.filter(({ rootCause }) =>
    ["restart", "rollout", "kill"].includes(rootCause?.kind ?? ""),
  );
  const dynamic = Math.min(
    costOf(saved, group.window).pausedPartitionSeconds,
    pausesOf(proc, group).cooperative === null
      ? Infinity
      : sum(saved.map((each) => cooperativePause(each, proc, group))),
  );
  return { paused, pays: paused < CLEAR_GAIN * dynamic };
}

/** `goal` says what it would gain in this finding. */
export function cooperativeIfCheaper(goal: string, proc: MemberProcess, group: ExplainedGroup): Advice | null {
  const { measured, cooperative } = pausesOf(proc, group);
  if (cooperative === null || cooperative >= CLEAR_GAIN * measured) return null;
  const ifAvailable = proc.source.knowsCode ? "" : ", if your client has this assignor";
  return propose(`${goal}${ifAvailable}`, proc, group.scenario, cooperativeSticky);
}

/** Says why the usual advice for an eager group is not given. */
export function whyNotCooperative(proc: MemberProcess, group: ExplainedGroup): Advice | null {
  const { measured, cooperative } = pausesOf(proc, group);
  if (cooperative === null || cooperative < CLEAR_GAIN * measured) return null;
  return [
    "Cooperative rebalancing would stop only the partitions that move, but each for longer, so it would gain little or nothing here.",
  ];
}

/** Proposes static membership where it pays, and otherwise says why not. */
export function staticIfCheaper(proc: MemberProcess, group: ExplainedGroup): Advice | null {
  const estimate = staticEstimate(proc, group);
  if (!estimate) return null;
  const paused = partitionSeconds(estimate.paused);
  if (!estimate.pays) {
    return [`Static membership would not help: partitions would wait for their member's return, for about ${paused}.`];
  }
  const longestMs = highest(downtimesMs(group), (each) => each) ?? 0;
  const goal = `To have a member that is back within ${duration(longestMs)} take its partitions with no rebalance, which would pause about ${paused}`;
  return propose(goal, proc, group.scenario, (consumer) =>
    inTurn(consumer, staticMembership, (each) => sessionCovering(each, longestMs)),
  );
}
