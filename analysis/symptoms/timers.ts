import type { Scenario } from "../../model/scenario.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { isClassic } from "./membership.ts";

/** A timeout or an interval: the setting that controls it, and its value for one member. */
export interface TimerSetting {
  setting: string;
  valueMs: number;
}

/** Under KIP-848 the broker sets the session timeout and the heartbeat interval. */
export function sessionTimer(proc: MemberProcess, { coordinator }: Scenario): TimerSetting {
  const setting = isClassic(proc) ? "session.timeout.ms" : "group.consumer.session.timeout.ms";
  const inForceMs = proc.admissions.at(-1)?.info.sessionTimeoutMs;
  return { setting, valueMs: inForceMs ?? { ...proc.settings, ...coordinator }[setting] };
}

export function heartbeatTimer(proc: MemberProcess, { coordinator }: Scenario): TimerSetting {
  return isClassic(proc)
    ? { setting: "heartbeat.interval.ms", valueMs: proc.settings["heartbeat.interval.ms"] }
    : { setting: "group.consumer.heartbeat.interval.ms", valueMs: coordinator["group.consumer.heartbeat.interval.ms"] };
}

export function pollTimer({ settings }: MemberProcess): TimerSetting {
  return { setting: "max.poll.interval.ms", valueMs: settings["max.poll.interval.ms"] };
}

/** Clients without a rebalance.timeout.ms send max.poll.interval.ms as their rebalance timeout. */
export function rebalanceTimer(proc: MemberProcess): TimerSetting {
  const valueMs = proc.settings["rebalance.timeout.ms"];
  return valueMs === null ? pollTimer(proc) : { setting: "rebalance.timeout.ms", valueMs };
}
