import type { Scenario } from "../../model/scenario.ts";
import type { Eviction } from "../evictions.ts";
import type { Life } from "../lives.ts";
import { duration } from "../wording.ts";
import type { Timer } from "./finding.ts";

export function isClassic(life: Life): boolean {
  return life.settings["group.protocol"] === "classic";
}

/** Under KIP-848 the broker owns the session and the heartbeat. */
export function sessionTimer(life: Life, { coordinator }: Scenario): Timer {
  const setting = isClassic(life) ? "session.timeout.ms" : "group.consumer.session.timeout.ms";
  const told = life.admissions.at(-1)?.info.sessionTimeoutMs;
  return { setting, valueMs: told ?? { ...life.settings, ...coordinator }[setting] };
}

export function heartbeatTimer(life: Life, { coordinator }: Scenario): Timer {
  return isClassic(life)
    ? { setting: "heartbeat.interval.ms", valueMs: life.settings["heartbeat.interval.ms"] }
    : { setting: "group.consumer.heartbeat.interval.ms", valueMs: coordinator["group.consumer.heartbeat.interval.ms"] };
}

export function pollTimer({ settings }: Life): Timer {
  return { setting: "max.poll.interval.ms", valueMs: settings["max.poll.interval.ms"] };
}

export function rebalanceTimer(life: Life): Timer {
  const valueMs = life.settings["rebalance.timeout.ms"];
  return valueMs === null ? pollTimer(life) : { setting: "rebalance.timeout.ms", valueMs };
}

export function evictionTimer(kind: Eviction["kind"], life: Life, scenario: Scenario): Timer {
  if (kind === "sessionTimeout") return sessionTimer(life, scenario);
  return kind === "maxPoll" ? pollTimer(life) : rebalanceTimer(life);
}

export function named({ setting, valueMs }: Timer): string {
  return `${setting} (${duration(valueMs)})`;
}
