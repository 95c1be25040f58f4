// Whether cooperative rebalancing or static membership would shorten the wait of messages. Each is judged on the whole
// run, so that all findings agree. Fewer rebalances are no gain in themselves.
import { callbackMs } from "../../model/scenario.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup, ExplainedRebalance } from "../attribution/explained-group.ts";
import { appOf } from "../attribution/root-causes.ts";
import type { Outage } from "../observations/ownership.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { lengthWithin } from "../observations/window.ts";
import { cooperativeSticky, staticMembership } from "../remedies/membership.ts";
import { inTurn } from "../remedies/remedy.ts";
import { sessionCovering } from "../remedies/timers.ts";
import { between } from "../sorted.ts";
import { isEager } from "../symptoms/membership.ts";
import { heartbeatTimer, sessionTimer } from "../symptoms/timers.ts";
import { duration } from "../wording.ts";
import { CLEAR_GAIN, consumerOf, propose } from "./advice.ts";
import type { Advice } from "./rule.ts";

function partitionCount({ observed }: ExplainedGroup): number {
  return sum(observed.assignment.map(({ partitions }) => countPartitions(partitions)));
}

export function partitionsPerMember(group: ExplainedGroup): number {
  return partitionCount(group) / Math.max(1, group.observed.assignment.length);
}

/**
 * A measure of how long messages wait in all, for comparing one design with another. A pause that is twice as long holds
 * back twice as many messages, each for twice as long.
 */
function waitOf(partitions: number, pauseMs: number): number {
  return partitions * pauseMs ** 2;
}

function outagesOf(rebalances: ExplainedRebalance[]): Outage[] {
  return [...new Set(rebalances.flatMap(({ outages }) => outages))];
}

function waitIn(outages: Outage[], { window }: ExplainedGroup): number {
  return sum(outages.map((outage) => waitOf(1, lengthWithin(outage, window))));
}

/** Whether the partition's owner was still running when the outage ended. */
function ownerStayed({ from, endMs }: Outage): boolean {
  return from !== null && (from.endMs === Infinity || from.endMs > endMs);
}

/** The wait that this rebalance would have caused, under the cooperative protocol, at the members that stayed. */
function cooperativeWaitIn(
  rebalance: ExplainedRebalance,
  roundMs: number,
  proc: MemberProcess,
  group: ExplainedGroup,
): number {
  const { startMs, endMs, reached, outages } = rebalance;
  if (!outages.some(ownerStayed)) return 0;
  const events = between(group.observed.events, startMs - 1, endMs ?? Infinity);
  const [joins, leaves] = [ofType(events, "member-added").length, ofType(events, "member-removed").length];
  const partitions = partitionCount(group);
  const share = partitions / Math.max(1, reached?.members ?? 1);
  const [taken, freed] = [Math.min(partitions, joins * share), Math.min(partitions, leaves * share)];
  const app = appOf(proc, group.scenario);
  // The members that stay each give up or get their part of what moves.
  const part = (moved: number): number => Math.ceil(moved / Math.max(1, (reached?.members ?? 1) - joins));
  const onRevokeMs = callbackMs(app, "revoke", part(taken));
  // A partition that is taken from its owner waits for a second round, which members hear of at their next heartbeat.
  const takenMs =
    onRevokeMs + Math.max(roundMs, heartbeatTimer(proc, group.scenario).valueMs) + callbackMs(app, "assign", share);
  const onAssignMs = callbackMs(app, "assign", part(freed));
  // A callback also stops the other partitions of each member that gives or gets one.
  const stopped = (moved: number): number => Math.min(partitions - moved, moved * Math.max(1, share));
  return waitOf(taken, takenMs) + waitOf(stopped(taken), onRevokeMs) + waitOf(stopped(freed), onAssignMs);
}

/** The wait that these rebalances caused, and what it would be under the cooperative protocol, if that can be had. */
function waitsOf(
  rebalances: ExplainedRebalance[],
  proc: MemberProcess,
  group: ExplainedGroup,
): { measured: number; cooperative: number | null } {
  const outages = outagesOf(rebalances);
  const measured = waitIn(outages, group);
  if (!isEager(proc) || !cooperativeSticky(consumerOf(proc, group.scenario))) return { measured, cooperative: null };
  // Under any protocol, a partition waits from the time that its owner begins to close.
  const onRevokeMs = callbackMs(appOf(proc, group.scenario), "revoke", partitionsPerMember(group));
  const afterExit = (outage: Outage): Outage => ({
    ...outage,
    startMs: Math.max(outage.startMs, (outage.from?.endMs ?? 0) - onRevokeMs),
  });
  const unavoidable = waitIn(outages.filter((each) => !ownerStayed(each)).map(afterExit), group);
  // What held one round up is usually over by the next, so a second round is taken to be as long as the median one.
  const roundsMs = rebalances.map(({ startMs, endMs }) => (endMs ?? group.window.toMs) - startMs).sort((a, b) => a - b);
  const roundMs = roundsMs[Math.floor(roundsMs.length / 2)] ?? 0;
  return {
    measured,
    cooperative: unavoidable + sum(rebalances.map((each) => cooperativeWaitIn(each, roundMs, proc, group))),
  };
}

/** For each process that was stopped or killed, the time until the next one of its name had joined. */
function downtimesMs({ observed, processes, window }: ExplainedGroup): number[] {
  return observed.processes.flatMap(({ member, endMs, incarnation }) => {
    const back = endMs >= window.fromMs && processes.of(member)[incarnation + 1]?.admissions[0];
    return back ? [back.atMs - endMs] : [];
  });
}

/** How many processes were told to stop, and had no later process of their name. A static member does not leave. */
function stopsWithoutReturn({ observed, processes, window }: ExplainedGroup): number {
  return observed.processes.filter(
    ({ member, signals, endMs, incarnation }) =>
      signals[0]?.fault.do === "stop" && endMs >= window.fromMs && !processes.of(member)[incarnation + 1],
  ).length;
}

/** `goal` says what it would gain in this finding. */
export function cooperativeIfCheaper(goal: string, proc: MemberProcess, group: ExplainedGroup): Advice | null {
  const { measured, cooperative } = waitsOf(group.rebalances, proc, group);
  if (cooperative === null || cooperative >= CLEAR_GAIN * measured) return null;
  const ifAvailable = proc.source.knowsCode ? "" : ", if your client has this assignor";
  return propose(`${goal}${ifAvailable}`, proc, group.scenario, cooperativeSticky);
}

/** Says why the usual advice for an eager group is not given. */
export function whyNotCooperative(proc: MemberProcess, group: ExplainedGroup): Advice | null {
  const { measured, cooperative } = waitsOf(group.rebalances, proc, group);
  if (cooperative === null || cooperative < CLEAR_GAIN * measured) return null;
  return [
    "Cooperative rebalancing would gain little or nothing here: it stops only the partitions that move, but it stops each of those for longer.",
  ];
}

/** Proposes static membership where the wait for each member's return is clearly the shorter, and otherwise says why not. */
export function staticIfCheaper(proc: MemberProcess, group: ExplainedGroup): Advice | null {
  const downtimes = downtimesMs(group);
  const longestMs = highest(downtimes, (each) => each);
  if (longestMs === undefined || !staticMembership(consumerOf(proc, group.scenario))) return null;
  const app = appOf(proc, group.scenario);
  // A member with any partitions has at least one.
  const share = Math.max(1, partitionsPerMember(group));
  const callbacksMs = callbackMs(app, "revoke", share) + callbackMs(app, "assign", share);
  const estimate = sum(downtimes.map((downMs) => waitOf(share, downMs + callbacksMs)));
  const saved = group.rebalances.filter(({ rootCause }) =>
    ["restart", "rollout", "kill"].includes(rootCause?.kind ?? ""),
  );
  const { measured, cooperative } = waitsOf(saved, proc, group);
  const affordable = CLEAR_GAIN * Math.min(measured, cooperative ?? Infinity);
  if (estimate >= affordable)
    return [
      `Static membership would not help: a member's partitions would wait up to ${duration(longestMs)} for its return.`,
    ];
  const sessionMs = sessionTimer(proc, group.scenario).valueMs;
  const gone = stopsWithoutReturn(group);
  // Under fresh names only a restart in place returns, so a rollout would rebalance as it did and also wait.
  const hasFreshNames = group.scenario.pools.some(({ name, names }) => name === proc.pool && names === "fresh");
  if (gone > 0 && (hasFreshNames || estimate + gone * waitOf(share, sessionMs) >= affordable))
    return [
      "Static membership would not help: when a member is removed, or replaced under a new name, its partitions would wait for a whole session.",
    ];
  const goal = `To let a member that is back within ${duration(Math.max(1_000, longestMs))} resume its partitions with no rebalance`;
  return propose(goal, proc, group.scenario, (consumer) =>
    inTurn(consumer, staticMembership, (each) => sessionCovering(each, longestMs)),
  );
}
