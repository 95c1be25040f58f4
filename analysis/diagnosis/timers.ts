import type { Scenario } from "../../model/scenario.ts";
import type { Eviction } from "../evictions.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { duration } from "../wording.ts";
import type { Timer } from "./finding.ts";

export function isClassic(proc: MemberProcess): boolean {
  return proc.settings["group.protocol"] === "classic";
}

/** Under KIP-848 the broker owns the session and the heartbeat. */
export function sessionTimer(proc: MemberProcess, { coordinator }: Scenario): Timer {
  const setting = isClassic(proc) ? "session.timeout.ms" : "group.consumer.session.timeout.ms";
  const told = proc.admissions.at(-1)?.info.sessionTimeoutMs;
  return { setting, valueMs: told ?? { ...proc.settings, ...coordinator }[setting] };
}

export function heartbeatTimer(proc: MemberProcess, { coordinator }: Scenario): Timer {
  return isClassic(proc)
    ? { setting: "heartbeat.interval.ms", valueMs: proc.settings["heartbeat.interval.ms"] }
    : { setting: "group.consumer.heartbeat.interval.ms", valueMs: coordinator["group.consumer.heartbeat.interval.ms"] };
}

export function pollTimer({ settings }: MemberProcess): Timer {
  return { setting: "max.poll.interval.ms", valueMs: settings["max.poll.interval.ms"] };
}

export function rebalanceTimer(proc: MemberProcess): Timer {
  const valueMs = proc.settings["rebalance.timeout.ms"];
  return valueMs === null ? pollTimer(proc) : { setting: "rebalance.timeout.ms", valueMs };
}

export function evictionTimer(kind: Eviction["kind"], proc: MemberProcess, scenario: Scenario): Timer {
  if (kind === "sessionTimeout") return sessionTimer(proc, scenario);
  return kind === "maxPoll" ? pollTimer(proc) : rebalanceTimer(proc);
}

export function named({ setting, valueMs }: Timer): string {
  return `${setting} (${duration(valueMs)})`;
}
