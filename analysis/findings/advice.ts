// Advice that several findings share. A function returns null where its advice would not help, or is already followed.
import { lacksHeartbeatThread } from "../../model/clients.ts";
import { effectOn } from "../../model/faults.ts";
import type { Scenario } from "../../model/scenario.ts";
import { settingName } from "../../model/spelling.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { appOf } from "../attribution/root-causes.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { roundUp, SESSIONS_MS } from "../remedies/ladders.ts";
import type { Consumer, Remedy } from "../remedies/remedy.ts";
import {
  heartbeatMsOf,
  quickerHeartbeats,
  quickerMetadataRefresh,
  sessionMsOf,
  sessionOf,
} from "../remedies/timers.ts";
import { isClassic, isStatic } from "../symptoms/membership.ts";
import { duration } from "../wording.ts";
import type { Advice, Proposal } from "./rule.ts";
import { workloadOf } from "./workload.ts";

/** A change is advised only if the wait that is expected with it is at most this share of the present one. */
export const CLEAR_GAIN = 0.8;
/** Kafka's default until 3.0. With less, ordinary pauses and network faults evict members. */
const SHORT_SESSION_MS = 10_000;

export function consumerOf({ client, settings }: MemberProcess, { coordinator }: Scenario): Consumer {
  return { client, settings, broker: coordinator };
}

/** The setting's name as this member's client spells it. A broker's setting keeps its name. */
export function nameFor({ client }: MemberProcess, setting: string): string {
  return settingName(setting as keyof MemberProcess["settings"], client);
}

/** `goal` begins the sentence, as in "To shorten each rebalance". */
export function propose(
  goal: string,
  proc: MemberProcess,
  scenario: Scenario,
  remedyOf: (consumer: Consumer) => Remedy | null,
): Proposal | null {
  const consumer = consumerOf(proc, scenario);
  const remedy = remedyOf(consumer);
  return remedy && { goal, consumer, remedies: [remedy] };
}

export function commitsSynchronously(proc: MemberProcess, scenario: Scenario): boolean {
  return ["sync", "per-record"].includes(appOf(proc, scenario)?.commit ?? "");
}

/** The longest that a member is known to have gone without heartbeats in this run, with or without an eviction. */
function longestSilenceMs(proc: MemberProcess, group: ExplainedGroup): number {
  const faultsMs = group.faults
    .filter((span) => effectOn("heartbeats", span.fault) !== "none" || lacksHeartbeatThread(proc.client))
    .map(({ startMs, endMs }) => endMs - startMs)
    .filter((lengthMs) => lengthMs < Infinity);
  const { slowestRecordMs, callbacksMs } = workloadOf(proc, group);
  const busyMs = lacksHeartbeatThread(proc.client)
    ? proc.settings["fetch.max.wait.ms"] + slowestRecordMs + callbacksMs
    : 0;
  return Math.max(0, ...faultsMs) + busyMs;
}

/** For a member that is gone for good. It gives way to any advice for a longer session. */
export function shorterSession(proc: MemberProcess, group: ExplainedGroup): Advice | null {
  // A static member's session is there to outlast a restart.
  if (isStatic(proc)) return null;
  const consumer = consumerOf(proc, group.scenario);
  const floorMs =
    consumer.broker[isClassic(proc) ? "group.min.session.timeout.ms" : "group.consumer.min.session.timeout.ms"];
  const neededMs = longestSilenceMs(proc, group) + 2 * heartbeatMsOf(consumer);
  const sessionMs = roundUp(SESSIONS_MS, Math.max(SHORT_SESSION_MS, neededMs, isClassic(proc) ? floorMs : 0));
  if (sessionMs === null || sessionMs > CLEAR_GAIN * sessionMsOf(consumer)) return null;
  const goal = `To reassign a dead member's partitions after ${duration(sessionMs)}`;
  const proposal = propose(goal, proc, group.scenario, (each) => sessionOf(each, sessionMs));
  return proposal && { ...proposal, givesWay: true };
}

export function quickerHeartbeat(proc: MemberProcess, scenario: Scenario): Advice | null {
  // A classic member does not tell the coordinator its heartbeat interval.
  if (isClassic(proc) && !proc.source.knowsCode) return null;
  return propose("To let members notice a rebalance sooner", proc, scenario, quickerHeartbeats);
}

export function quickerRefresh(proc: MemberProcess, scenario: Scenario): Advice | null {
  return propose("To let the group notice new partitions sooner", proc, scenario, quickerMetadataRefresh);
}
