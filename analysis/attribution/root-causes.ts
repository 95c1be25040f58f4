// The step, the slow batch or the slow callback behind a symptom.
import type { Decision } from "../../model/controllers.ts";
import { COORDINATOR } from "../../model/events.ts";
import type { AppSpec, LinkName, Scenario, Step } from "../../model/scenario.ts";
import { partitionName } from "../../protocol/partitions.ts";
import type { Callback } from "../observations/callbacks.ts";
import type { FaultSpan, MemberProcess } from "../observations/processes.ts";
import { isMostlyRetries, isMostlySlotWait, type SlowBatch, workMs } from "../symptoms/activity.ts";
import { duration, number, percent, plural } from "../wording.ts";
import { categoryOf, halts } from "./faults.ts";

/** The `fault` of a summary's `history` and `evictions` entries. */
export interface RootCause {
  /** A step's `do`, `slow-batch` or `slow-callback`. */
  kind: string;
  /** An index into the timeline. It is null if no step was the cause. */
  step: number | null;
  member: string;
  startMs: number;
  /** Null if it lasted to the end of the run. */
  endMs: number | null;
  /** A clause, such as `worker-1 was paused for 12 s`. */
  text: string;
  /** Set if a controller added the step. */
  controller?: Decision["controller"];
  /** With `controller`: what the controller's step goes back to, or null if the lab cannot tell. */
  origin?: RootCause | null;
}

/** Why a member was late or silent. If both `fault` and `batch` are set, the fault made the batch slow. */
export interface Explanation {
  fault: FaultSpan | null;
  batch: SlowBatch | null;
  callback: Callback | null;
  /** Whether one record, far slower than the application's others, took most of the batch's time. */
  poison: boolean;
  rootCause: RootCause | null;
}

const LINKS: Record<LinkName | "all", string> = {
  all: "the broker",
  coordinator: "its coordinator",
  data: "its records",
};

const CONTROLLERS = { liveness: " by the liveness probe", autoscaler: " by the autoscaler" };

/** What the fault did, as the rest of a sentence that begins with a member's name. */
export function describeFault({ fault, startMs, endMs, controller }: FaultSpan): string {
  const by = controller ? CONTROLLERS[controller] : "";
  const time = endMs < Infinity ? `for ${duration(endMs - startMs)}` : `from ${duration(startMs)} on`;
  switch (fault.do) {
    case "kill":
      return `was killed${by} at ${duration(startMs)}`;
    case "stop":
      return `was stopped${by} at ${duration(startMs)}`;
    case "pause":
      return `was paused ${time}`;
    case "stall":
      return `had its application thread blocked ${time}`;
    case "slow":
      return `was slowed to ${duration(fault.record.p50Ms)} a record ${time}`;
    case "throttle":
      return `was throttled to ${percent(fault.cpu)} of its CPU ${time}`;
    case "isolate":
      return `was cut off from ${LINKS[fault.link]}${fault.direction === "both" ? "" : " in one direction"} ${time}`;
    case "reset":
      return `had its connections reset ${time}`;
    case "latency":
      return `had ${duration(fault.delayMs)} of delay ${fault.direction === "both" ? "each" : "one"} way ${time}`;
    case "bandwidth":
      return `had a link of only ${number(fault.bytesPerSecond)} bytes a second ${time}`;
    case "failover":
      return `moved to another broker after a ${fault.signal === "kill" ? "kill" : "clean stop"} at ${duration(startMs)}, which took ${duration(fault.detectionMs + fault.loadingMs)}`;
    case "refuse":
      return `had ${fault.count === 1 ? `one ${fault.api}` : `${fault.count} ${fault.api} requests`} refused with ${fault.error}`;
    case "drop":
      return `lost ${fault.count === 1 ? `one ${fault.api} ${fault.lose}` : `${fault.count} ${fault.api} messages`}`;
  }
}

export function slowestRecord({ slowest: { topic, partition, offset } }: SlowBatch): string {
  return `offset ${offset} of ${partitionName(topic, partition)}`;
}

function describeBatch(batch: SlowBatch, poison: boolean): string {
  const { member, records, meanRecordMs, slowest } = batch;
  if (poison) return `${member} needed ${duration(slowest.ms)} for the record at ${slowestRecord(batch)}`;
  if (batch.failed && isMostlyRetries(batch)) {
    const among = records > 1 ? ` in a batch of ${number(records)}` : "";
    return `${member} needed ${duration(batch.failed.ms)} for the retries of ${plural(batch.failed.records, "failing record")}${among}`;
  }
  const waiting = isMostlySlotWait(batch) ? ", most of it waiting for a slot of its dependency" : "";
  const work = records === 1 ? "one record" : `a batch of ${number(records)} records at ${duration(meanRecordMs)} each`;
  return `${member} needed ${duration(workMs(batch))} for ${work}${waiting}`;
}

const CALLBACK_NAMES = { assigned: "onPartitionsAssigned", revoked: "onPartitionsRevoked", lost: "onPartitionsLost" };

function callbackAsCause({ member }: MemberProcess, { type, startMs, endMs, isDrain }: Callback): RootCause {
  const time = endMs === Infinity ? `from ${duration(startMs)} on` : `for ${duration(endMs - startMs)}`;
  const text = `${member} was ${isDrain ? "waiting for its workers to finish their records" : `in ${CALLBACK_NAMES[type]}`} ${time}`;
  return { kind: "slow-callback", step: null, member, startMs, endMs: endMs < Infinity ? endMs : null, text };
}

export function faultAsCause(span: FaultSpan): RootCause {
  const { fault, step, member, startMs, endMs, controller } = span;
  const text = `${member === COORDINATOR ? "the coordinator" : member} ${describeFault(span)}`;
  const cause = { kind: fault.do, step, member, startMs, endMs: endMs < Infinity ? endMs : null, text };
  return controller ? { ...cause, controller } : cause;
}

function describeDecision(action: Step, by: Decision, member: string): string {
  if (by.controller === "liveness") {
    const lack = by.needs === "polling" ? "a poll" : "a partition";
    return `${member} was restarted by the liveness probe, after ${duration(action.atMs - by.sinceMs)} without ${lack}`;
  }
  const change = ("to" in action ? action.to : by.from) - by.from;
  return `the autoscaler ${change > 0 ? "added" : "removed"} ${plural(Math.abs(change), "replica")} at a lag of ${number(by.lag)}`;
}

/** For a step that starts or stops members, or adds partitions. */
export function stepAsCause(step: number | null, member: string, atMs: number, scenario: Scenario): RootCause | null {
  const action = scenario.timeline[step ?? -1];
  if (!action) return null;
  let text = `${member} was ${{ start: "started", stop: "stopped" }[action.do as string] ?? "restarted"}`;
  if (action.do === "scale") text = `the ${action.pool} pool was scaled to ${number(action.to)}`;
  if (action.do === "rollout") text = `the ${action.pool} pool was being rolled out`;
  if (action.do === "partitions")
    text = `${action.topic} grew to ${plural(action.to, "partition")} at ${duration(atMs)}`;
  const cause = { kind: action.do, step, member, startMs: atMs, endMs: atMs, text };
  const { by } = action;
  return by ? { ...cause, text: describeDecision(action, by, member), controller: by.controller } : cause;
}

/** Decides between the fault that was active and the batch or callback that the member was in. */
export function explain(
  span: FaultSpan | null,
  { proc, batch, callback }: { proc: MemberProcess; batch: SlowBatch | null; callback: Callback | null },
  { pools }: Scenario,
): Explanation {
  // A member that is still in a callback has not yet acted on a stop, and slower records do not slow a callback.
  if (
    callback &&
    (!span || ["ends-process", "slows-application"].includes(categoryOf(span))) &&
    span?.member !== COORDINATOR
  )
    return { fault: null, batch: null, callback, poison: false, rootCause: callbackAsCause(proc, callback) };
  const halfMs = batch ? (batch.endMs - batch.startMs) / 2 : 0;
  const halted = span && halts(span) && span.endMs - span.startMs >= halfMs;
  if (!batch || halted)
    return { fault: span, batch: null, callback: null, poison: false, rootCause: span && faultAsCause(span) };
  const fault = span && categoryOf(span) === "slows-application" ? span : null;
  const usualMs = pools.find(({ name }) => name === proc.pool)?.app.record.p99Ms ?? 0;
  const poison =
    !fault && !isMostlyRetries(batch) && !isMostlySlotWait(batch) && batch.slowest.ms > Math.max(10 * usualMs, halfMs);
  const { member, startMs, endMs, finished } = batch;
  const origin = { kind: fault?.fault.do ?? "slow-batch", step: fault?.step ?? null };
  const rootCause = { ...origin, member, startMs, endMs: finished ? endMs : null, text: describeBatch(batch, poison) };
  return { fault, batch, callback: null, poison, rootCause };
}

/** The application that a process runs. A rollout may have given it another than its pool's. */
export function appOf({ pool, step, startMs }: MemberProcess, { pools, timeline }: Scenario): AppSpec | undefined {
  // A controller's steps are listed after all of the scenario's own, so their place says nothing about their time.
  const earlier = timeline[step ?? -1]?.by
    ? timeline.filter(({ atMs }) => atMs <= startMs)
    : timeline.slice(0, (step ?? -1) + 1);
  const rollout = earlier.findLast((each) => each.do === "rollout" && each.pool === pool);
  return rollout?.do === "rollout" ? rollout.app : pools.find(({ name }) => name === pool)?.app;
}

/** Like `appOf`, but undefined for a user's program, on which most keys of `app` have no effect. */
export function playedAppOf(proc: MemberProcess, scenario: Scenario): AppSpec | undefined {
  return proc.source.knowsCode ? appOf(proc, scenario) : undefined;
}
