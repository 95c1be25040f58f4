// Advice that several findings share. A function returns null where its advice would not help, or is already followed.
import { CLIENTS } from "../../model/clients.ts";
import type { Scenario } from "../../model/scenario.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { appOf } from "../attribution/root-causes.ts";
import type { MemberProcess } from "../observations/processes.ts";
import type { SlowBatch } from "../symptoms/activity.ts";
import { hasSetting, isClassic, isEager, isStatic } from "../symptoms/membership.ts";
import type { Rebalance } from "../symptoms/rebalances.ts";
import { heartbeatTimer, pollTimer, sessionTimer, type TimerSetting } from "../symptoms/timers.ts";
import { duration } from "../wording.ts";
import type { Advice } from "./rule.ts";

/** Another design is advised only if its estimated pause is at most this share of the measured one. */
export const CLEAR_GAIN = 0.8;
/** A heartbeat interval this short does no harm. */
const QUICK_HEARTBEAT_MS = 1_000;
/** More frequent metadata refreshes would load the brokers for little gain. */
export const QUICK_REFRESH_MS = 30_000;

function wholeSeconds(timeMs: number): number {
  return Math.ceil(timeMs / 1000) * 1000;
}

export function commitsSynchronously(proc: MemberProcess, scenario: Scenario): boolean {
  return ["sync", "per-record"].includes(appOf(proc, scenario)?.commit ?? "");
}

export function partitionsPerMember({ observed: { assignment } }: ExplainedGroup): number {
  return sum(assignment.map(({ partitions }) => countPartitions(partitions))) / Math.max(1, assignment.length);
}

/** Adds two heartbeat intervals, since a silence can begin just before one heartbeat and end just after another. */
export function raiseSession(proc: MemberProcess, silenceMs: number, what: string, scenario: Scenario): Advice | null {
  const { setting, valueMs } = sessionTimer(proc, scenario);
  const neededMs = wholeSeconds(silenceMs + 2 * heartbeatTimer(proc, scenario).valueMs);
  if (neededMs === Infinity || neededMs <= valueMs) return null;
  const limit = isClassic(proc) ? "group.max.session.timeout.ms" : "group.consumer.max.session.timeout.ms";
  const exceeded = neededMs > scenario.coordinator[limit] ? [limit] : [];
  const also = exceeded.map((name) => ` (and the broker's ${name}=${neededMs})`).join("");
  const text = `To ride out ${what}, set ${setting}=${neededMs}${also}; a real crash then takes that long to notice.`;
  return [text, setting, ...exceeded];
}

export function lowerSession(proc: MemberProcess, scenario: Scenario): Advice {
  const { setting, valueMs } = sessionTimer(proc, scenario);
  const limit = isClassic(proc) ? "group.min.session.timeout.ms" : "group.consumer.min.session.timeout.ms";
  const floorMs = scenario.coordinator[limit];
  if (valueMs <= floorMs) {
    return [`${setting} is at the broker's floor, so quicker detection needs a lower ${limit} first.`, limit, setting];
  }
  const caveat = isStatic(proc) ? "your longest pause and a restart" : "your longest pause";
  const text = `A lower ${setting} (the broker allows ${duration(floorMs)}) shortens the wait; keep it above ${caveat}, and at three times ${heartbeatTimer(proc, scenario).setting} or more.`;
  return [text, setting];
}

export function raiseTimer({ setting, valueMs }: TimerSetting, busyMs: number, what: string): Advice | null {
  const neededMs = wholeSeconds(busyMs * 1.5);
  if (neededMs === Infinity || neededMs <= valueMs) return null;
  const text = `To allow for ${what}, set ${setting}=${neededMs}; a hung member then holds its partitions for that long.`;
  return [text, setting];
}

/** For a halt that stops polling as well as heartbeats. */
export function raisePollTimerToo(proc: MemberProcess, haltMs: number): Advice | null {
  const timer = pollTimer(proc);
  if (!hasSetting(proc, "max.poll.interval.ms") || haltMs < timer.valueMs || haltMs === Infinity) return null;
  return [`It outlasts the poll timer too, so also set ${timer.setting}=${wholeSeconds(haltMs * 1.5)}.`, timer.setting];
}

/** Lowers max.poll.records so that a batch takes at most `budgetMs`. */
export function smallerBatches(proc: MemberProcess, batch: SlowBatch | null, budgetMs: number): Advice | null {
  if (!batch || !hasSetting(proc, "max.poll.records")) return null;
  const records = Math.floor(budgetMs / batch.meanRecordMs);
  if (records < 1 || records >= Math.min(batch.records, proc.settings["max.poll.records"])) return null;
  const text = `Set max.poll.records=${records} (it is ${proc.settings["max.poll.records"]}), so that a batch at this pace takes ${duration(records * batch.meanRecordMs)}.`;
  return [text, "max.poll.records"];
}

export function goCooperative(proc: MemberProcess, gain: string): Advice | null {
  const { assignors, mixesAssignors } = CLIENTS[proc.client];
  if (!isEager(proc) || !assignors.includes("cooperative-sticky")) return null;
  const alreadyListed = proc.settings["partition.assignment.strategy"].includes("cooperative-sticky");
  const how = mixesAssignors
    ? "add it to the list in one rollout, and drop the others in the next"
    : "this client needs the whole group stopped for the change";
  const condition = proc.source.knowsCode ? "" : ", if your client has it,";
  const text = `With partition.assignment.strategy=cooperative-sticky${condition} ${gain}${alreadyListed ? "" : `; ${how}`}.`;
  return [text, "partition.assignment.strategy"];
}

/**
 * Advises cooperative rebalancing only where it would pause clearly less than `paused` partition-seconds. It stops only
 * the partitions that move, but after a join those wait a heartbeat interval for a second rebalance.
 */
export function goCooperativeIfCheaper(
  proc: MemberProcess,
  rebalances: Rebalance[],
  paused: number,
  group: ExplainedGroup,
): Advice | null {
  const heartbeatMs = heartbeatTimer(proc, group.scenario).valueMs;
  const waitsMs = rebalances.map(({ cause, startMs, endMs }) =>
    Math.max(cause === "member-left" ? 0 : heartbeatMs, (endMs ?? startMs) - startMs),
  );
  const advice = goCooperative(proc, "only the partitions that move would stop");
  if (!advice || (partitionsPerMember(group) * sum(waitsMs)) / 1000 < CLEAR_GAIN * paused) return advice;
  return [
    "Cooperative rebalancing would stop only the partitions that move, but each for longer; at this load it would gain little or nothing.",
  ];
}

export function quickerHeartbeat(proc: MemberProcess, scenario: Scenario): Advice | null {
  const { setting, valueMs } = heartbeatTimer(proc, scenario);
  const leastMs = isClassic(proc)
    ? QUICK_HEARTBEAT_MS
    : scenario.coordinator["group.consumer.min.heartbeat.interval.ms"];
  // A classic member does not tell the coordinator its heartbeat interval.
  if (valueMs <= leastMs || (isClassic(proc) && !proc.source.knowsCode)) return null;
  const text = `Members hear of a rebalance at their next heartbeat, so ${setting}=${leastMs} (it is ${valueMs}) shortens each one.`;
  return [text, setting];
}

export function refreshesRarely(proc: MemberProcess): boolean {
  return isClassic(proc) && proc.settings["metadata.max.age.ms"] > QUICK_REFRESH_MS;
}

export function quickerRefresh(proc: MemberProcess): Advice | null {
  if (!refreshesRarely(proc)) return null;
  const text = `The leader sees new partitions only when it refreshes its metadata: set metadata.max.age.ms=${QUICK_REFRESH_MS} (it is ${proc.settings["metadata.max.age.ms"]}).`;
  return [text, "metadata.max.age.ms"];
}
