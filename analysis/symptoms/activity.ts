// What a member was doing while the group waited for it.
import { lacksHeartbeatThread } from "../../model/clients.ts";
import type { EventOf } from "../../model/events.ts";
import { type Callback, longCallbacksOf } from "../observations/callbacks.ts";
import { drainsOf } from "../observations/drains.ts";
import { during, type MemberProcess, ofType } from "../observations/processes.ts";
import { between, countBefore, timeOfEvent } from "../sorted.ts";

export type SlowBatch = EventOf<"slow-batch">;

export interface ObservedActivity {
  /**
   * `silent`: the coordinator heard no heartbeats. A paused process and a cut link look the same from there.
   * `not-polling`: the member did not act, and its events show neither a batch nor a callback.
   */
  doing: "exited" | "silent" | "waiting-for-data" | "in-batch" | "in-callback" | "not-polling";
  /** The batch that it had in hand, if work on the records took most of that batch's time. */
  batch: SlowBatch | null;
  /** Set if `doing` is `in-callback`. */
  callback: Callback | null;
}

export function workMs({ records, meanRecordMs }: SlowBatch): number {
  return records * meanRecordMs;
}

/** A batch also takes long when its process is paused, or waits for commits. */
export function isMostlyWork(batch: SlowBatch): boolean {
  return workMs(batch) >= (batch.endMs - batch.startMs) / 2;
}

export function isMostlyRetries({ failed, startMs, endMs }: SlowBatch): boolean {
  return failed !== undefined && failed.ms >= (endMs - startMs) / 2;
}

export function isMostlySlotWait({ slotWaitMs, startMs, endMs }: SlowBatch): boolean {
  return slotWaitMs !== undefined && slotWaitMs >= (endMs - startMs) / 2;
}

/** A drain before a shutdown is outside any callback, but keeps the member from polling in the same way. */
function shutdownDrainAt(proc: MemberProcess, atMs: number): Callback | undefined {
  const drain = drainsOf(proc).find((each) => each.isShutdown && during(each, atMs));
  return drain && { type: "revoked", startMs: drain.startMs, endMs: drain.endMs, isDrain: true };
}

/** Whether one fetch that finds no records can keep the client from sending heartbeats for a whole session. */
export function fetchCanOutlastSession({ client, settings }: MemberProcess): boolean {
  const silenceMs = settings["fetch.max.wait.ms"] + settings["heartbeat.interval.ms"];
  return lacksHeartbeatThread(client) && silenceMs >= settings["session.timeout.ms"];
}

/** A batch is logged when it ends, so the search goes forwards until the member's first join after `untilMs`. */
function batchAt({ events }: MemberProcess, atMs: number, untilMs: number): SlowBatch | null {
  for (let index = countBefore(events, atMs, timeOfEvent); index < events.length; index++) {
    const event = events[index];
    if (event?.type === "slow-batch") return event.startMs <= atMs && isMostlyWork(event) ? event : null;
    if (event?.type === "joining" && event.atMs > untilMs) break;
  }
  return null;
}

/** A consumer that is closing stops its heartbeats before it revokes its partitions, and never joins again. */
function isPartOfClose({ events }: MemberProcess, { type, startMs }: Callback): boolean {
  return type === "revoked" && ofType(between(events, startMs, Infinity), "joining").length === 0;
}

/** Judges by the middle of the interval. `silent` says that no heartbeat arrived in it. */
export function activityDuring(
  proc: MemberProcess,
  { fromMs, toMs, silent }: { fromMs: number; toMs: number; silent: boolean },
): ObservedActivity {
  const middleMs = (fromMs + toMs) / 2;
  const last = batchAt(proc, middleMs, toMs);
  // A batch that ended early in the interval does not explain the rest of it.
  const batch = last && last.endMs >= (fromMs + middleMs) / 2 ? last : null;
  const doing = (what: ObservedActivity["doing"]): ObservedActivity => ({ doing: what, batch, callback: null });
  if (proc.endMs <= toMs) return doing("exited");
  const callback =
    longCallbacksOf(proc).find((each) => during(each, middleMs)) ??
    (silent ? undefined : shutdownDrainAt(proc, middleMs));
  // A heartbeat thread runs whatever the application does, so the application's work cannot explain its silence.
  if (silent && !lacksHeartbeatThread(proc.client) && !(callback && isPartOfClose(proc, callback)))
    return doing("silent");
  if (batch) return doing("in-batch");
  if (callback) return { ...doing("in-callback"), callback };
  if (!silent) return doing("not-polling");
  return doing(fetchCanOutlastSession(proc) ? "waiting-for-data" : "silent");
}
