// Tips that several findings share. Each is null where it would not help, or is in force already.
import { CLIENTS } from "../../model/clients.ts";
import type { AppSpec, Scenario } from "../../model/scenario.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { duration } from "../wording.ts";
import type { Blame } from "./culprits.ts";
import type { Tip } from "./draft.ts";
import type { Timer } from "./finding.ts";
import { heartbeatTimer, isClassic, pollTimer, sessionTimer } from "./timers.ts";

export function has({ client }: MemberProcess, setting: keyof ConsumerSettings): boolean {
  return !CLIENTS[client].unsupported.includes(setting);
}

export function isStatic({ settings }: MemberProcess): boolean {
  return settings["group.instance.id"] !== null;
}

export function isEager(proc: MemberProcess): boolean {
  return (
    isClassic(proc) && proc.settings["partition.assignment.strategy"].some((name) => name !== "cooperative-sticky")
  );
}

/** A member that a rollout started may commit in another way than its pool. */
export function appOf({ pool, step }: MemberProcess, { pools, timeline }: Scenario): AppSpec | undefined {
  const rollout = timeline.slice(0, (step ?? -1) + 1).findLast((each) => each.do === "rollout" && each.pool === pool);
  return rollout?.do === "rollout" ? rollout.app : pools.find(({ name }) => name === pool)?.app;
}

function wholeSeconds(timeMs: number): number {
  return Math.ceil(timeMs / 1000) * 1000;
}

/** To outlast a silence that may begin just before a heartbeat is due, and end just after. */
export function raiseSession(proc: MemberProcess, silenceMs: number, what: string, scenario: Scenario): Tip | null {
  const { setting, valueMs } = sessionTimer(proc, scenario);
  const neededMs = wholeSeconds(silenceMs + 2 * heartbeatTimer(proc, scenario).valueMs);
  if (neededMs === Infinity || neededMs <= valueMs) return null;
  const bound = isClassic(proc) ? "group.max.session.timeout.ms" : "group.consumer.max.session.timeout.ms";
  const bounds = neededMs > scenario.coordinator[bound] ? [bound] : [];
  const lifted = bounds.map((name) => ` (and the broker's ${name}=${neededMs})`).join("");
  const text = `To ride out ${what}, set ${setting}=${neededMs}${lifted}; a real crash then takes that long to notice.`;
  return [text, setting, ...bounds];
}

export function lowerSession(proc: MemberProcess, scenario: Scenario): Tip {
  const { setting, valueMs } = sessionTimer(proc, scenario);
  const bound = isClassic(proc) ? "group.min.session.timeout.ms" : "group.consumer.min.session.timeout.ms";
  const floorMs = scenario.coordinator[bound];
  const heartbeat = heartbeatTimer(proc, scenario);
  const caveat = isStatic(proc) ? "your longest pause and a restart" : "your longest pause";
  if (valueMs <= floorMs) {
    return [`${setting} is at the broker's floor, so quicker detection needs a lower ${bound} first.`, bound, setting];
  }
  const text = `A lower ${setting} (the broker allows ${duration(floorMs)}) shortens the wait; keep it above ${caveat}, and at three times ${heartbeat.setting} or more.`;
  return [text, setting];
}

export function raiseTimer({ setting, valueMs }: Timer, busyMs: number, what: string): Tip | null {
  const neededMs = wholeSeconds(busyMs * 1.5);
  if (neededMs === Infinity || neededMs <= valueMs) return null;
  return [
    `To allow for ${what}, set ${setting}=${neededMs}; a hung member then holds its partitions for that long.`,
    setting,
  ];
}

/** A process that stands still does not poll either. */
export function raisePollToo(proc: MemberProcess, haltMs: number): Tip | null {
  const timer = pollTimer(proc);
  if (!has(proc, "max.poll.interval.ms") || haltMs < timer.valueMs || haltMs === Infinity) return null;
  return [`It outlasts the poll timer too, so also set ${timer.setting}=${wholeSeconds(haltMs * 1.5)}.`, timer.setting];
}

/** So that a batch takes at most `budgetMs`. */
export function smallerBatches(proc: MemberProcess, { batch }: Blame, budgetMs: number): Tip | null {
  if (!batch || !has(proc, "max.poll.records")) return null;
  const records = Math.floor(budgetMs / batch.meanRecordMs);
  if (records < 1 || records >= Math.min(batch.records, proc.settings["max.poll.records"])) return null;
  const text = `Set max.poll.records=${records} (it is ${proc.settings["max.poll.records"]}), so that a batch at this pace takes ${duration(records * batch.meanRecordMs)}.`;
  return [text, "max.poll.records"];
}

export function goCooperative(proc: MemberProcess, gain: string): Tip | null {
  const { assignors, mixesAssignors } = CLIENTS[proc.client];
  if (!isEager(proc) || !assignors.includes("cooperative-sticky")) return null;
  const listed = proc.settings["partition.assignment.strategy"].includes("cooperative-sticky");
  const staged = mixesAssignors
    ? "add it to the list in one rollout, and drop the others in the next"
    : "this client needs the whole group stopped for the change";
  const given = proc.client === "app" ? ", if your client has it," : "";
  const text = `With partition.assignment.strategy=cooperative-sticky${given} ${gain}${listed ? "" : `; ${staged}`}.`;
  return [text, "partition.assignment.strategy"];
}

/** The Java client's own heartbeat setting goes this low without harm. */
const QUICK_HEARTBEAT_MS = 1_000;

export function quickerHeartbeat(proc: MemberProcess, scenario: Scenario): Tip | null {
  const { setting, valueMs } = heartbeatTimer(proc, scenario);
  const leastMs = isClassic(proc)
    ? QUICK_HEARTBEAT_MS
    : scenario.coordinator["group.consumer.min.heartbeat.interval.ms"];
  // A real client does not tell the coordinator its interval.
  if (valueMs <= leastMs || (proc.client === "app" && isClassic(proc))) return null;
  return [
    `Members hear of a rebalance at their next heartbeat, so ${setting}=${leastMs} (it is ${valueMs}) shortens each one.`,
    setting,
  ];
}
