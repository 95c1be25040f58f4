import { COORDINATOR, type EventOf, type LabEvent } from "../../model/events.ts";
import type { LinkName, Scenario } from "../../model/scenario.ts";
import { partitionName } from "../../protocol/partitions.ts";
import type { Eviction } from "../evictions.ts";
import { type FaultSpan, isSignal, type MemberProcess, ofType, type ProcessIndex } from "../observations/processes.ts";
import { countBefore, timeOfEvent } from "../sorted.ts";
import { duration, number, plural } from "../wording.ts";
import type { Culprit } from "./finding.ts";

type SlowBatch = EventOf<"slow-batch">;

/** Why a member was late or silent. With both, a `slow` step made the batch slow. */
export interface Blame {
  fault: FaultSpan | null;
  batch: SlowBatch | null;
  culprit: Culprit | null;
}

const LINKS: Record<LinkName | "all", string> = {
  all: "the broker",
  coordinator: "its coordinator",
  data: "its records",
};

const HALTS = ["kill", "stop", "pause", "stall", "isolate", "reset"];

/** What the fault did, as the rest of a sentence that begins with one member's name. */
export function predicate({ fault, startMs, endMs }: FaultSpan): string {
  const time = endMs < Infinity ? `for ${duration(endMs - startMs)}` : `from ${duration(startMs)} on`;
  switch (fault.do) {
    case "kill":
      return `was killed at ${duration(startMs)}`;
    case "stop":
      return `was stopped at ${duration(startMs)}`;
    case "pause":
      return `was paused ${time}`;
    case "stall":
      return `had its application thread blocked ${time}`;
    case "slow":
      return `was slowed to ${duration(fault.record.p50Ms)} a record ${time}`;
    case "isolate":
      return `was cut off from ${LINKS[fault.link]}${fault.direction === "both" ? "" : " in one direction"} ${time}`;
    case "reset":
      return `had its connections reset ${time}`;
    case "latency":
      return `had ${duration(fault.delayMs)} of delay ${fault.direction === "both" ? "each" : "one"} way ${time}`;
    case "bandwidth":
      return `had a link of only ${number(fault.bytesPerSecond)} bytes a second ${time}`;
    case "drop":
      return `lost ${fault.count === 1 ? `one ${fault.api} ${fault.lose}` : `${fault.count} ${fault.api} messages`}`;
  }
}

export function faultCulprit(span: FaultSpan): Culprit {
  const { fault, step, member, startMs, endMs } = span;
  const text = `${member === COORDINATOR ? "the coordinator" : member} ${predicate(span)}`;
  return { kind: fault.do, step, member, startMs, endMs: endMs < Infinity ? endMs : null, text };
}

/** Whether one record, far slower than this application's others, makes up most of the batch's time. */
export function hasPoison({ batch, fault }: Blame, proc: MemberProcess | null, { pools }: Scenario): boolean {
  const usualMs = pools.find(({ name }) => name === proc?.pool)?.app.record.p99Ms ?? 0;
  return !!batch && !fault && batch.slowest.ms > Math.max(10 * usualMs, (batch.endMs - batch.startMs) / 2);
}

export function recordName({ slowest: { topic, partition, offset } }: SlowBatch): string {
  return `offset ${offset} of ${partitionName(topic, partition)}`;
}

export function blameOf(
  fault: FaultSpan | null,
  found: SlowBatch | undefined,
  proc: MemberProcess | null,
  scenario: Scenario,
): Blame {
  // A batch also looks slow when its process stands still, or waits for commits.
  const halfMs = found ? (found.endMs - found.startMs) / 2 : 0;
  const halted = fault && HALTS.includes(fault.fault.do) && fault.endMs - fault.startMs >= halfMs;
  if (!found || halted || found.records * found.meanRecordMs < halfMs)
    return { fault, batch: null, culprit: fault && faultCulprit(fault) };
  const blame = { fault: fault?.fault.do === "slow" ? fault : null, batch: found, culprit: null };
  const { member, startMs, endMs, finished, records, meanRecordMs, slowest } = found;
  const work = records === 1 ? "one record" : `a batch of ${number(records)} records at ${duration(meanRecordMs)} each`;
  const text = hasPoison(blame, proc, scenario)
    ? `${member} needed ${duration(slowest.ms)} for the record at ${recordName(found)}`
    : `${member} needed ${duration(records * meanRecordMs)} for ${work}`;
  const step = blame.fault?.step ?? null;
  const kind = blame.fault ? "slow" : "slow-batch";
  return { ...blame, culprit: { kind, step, member, startMs, endMs: finished ? endMs : null, text } };
}

/** The batch that filled most of this time. */
function batchDuring(proc: MemberProcess | null, fromMs: number, toMs: number): SlowBatch | undefined {
  const events = proc?.events ?? [];
  const middleMs = (fromMs + toMs) / 2;
  for (let index = countBefore(events, middleMs, timeOfEvent); index < events.length; index++) {
    const event = events[index];
    if (event?.type === "slow-batch") return event.startMs <= middleMs ? event : undefined;
    if (event?.type === "joining" && event.atMs > toMs) break;
  }
  return undefined;
}

export function blameEviction({ fault, proc, removal, pollExpiry }: Eviction, scenario: Scenario): Blame {
  const batch = pollExpiry
    ? batchDuring(proc, pollExpiry.lastPollMs, pollExpiry.atMs)
    : batchDuring(proc, removal.reason === "session-timeout" ? removal.lastContactMs : removal.atMs, removal.atMs);
  return blameOf(fault, batch, proc, scenario);
}

const HOLDUPS = [HALTS, ["slow"], ["latency", "bandwidth"]];

/** Why this member kept the group waiting. A fault counts if it covers the middle of the wait. */
export function blameWait(
  proc: MemberProcess,
  fromMs: number,
  toMs: number,
  processes: ProcessIndex,
  scenario: Scenario,
): Blame {
  const middleMs = (fromMs + toMs) / 2;
  const own = processes.faultsOn(proc.member).filter((span) => !isSignal(span));
  const faults = [...proc.signals, ...own].filter(({ startMs, endMs }) => startMs <= middleMs && endMs > middleMs);
  const [fault] = HOLDUPS.flatMap((kinds) => faults.filter((span) => kinds.includes(span.fault.do)));
  return blameOf(fault ?? null, batchDuring(proc, fromMs, toMs), proc, scenario);
}

/** A step that changes the group's shape, where the others injure a member. */
export function stepCulprit(step: number | null, member: string, startMs: number, scenario: Scenario): Culprit | null {
  const action = scenario.timeline[step ?? -1];
  if (!action) return null;
  let text = `${member} was ${{ start: "started", stop: "stopped" }[action.do as string] ?? "restarted"}`;
  if (action.do === "scale") text = `the ${action.pool} pool was scaled to ${number(action.to)}`;
  if (action.do === "rollout") text = `the ${action.pool} pool was being rolled out`;
  if (action.do === "partitions")
    text = `${action.topic} grew to ${plural(action.to, "partition")} at ${duration(startMs)}`;
  return { kind: action.do, step, member, startMs, endMs: startMs, text };
}

/** Each time that a topic gained partitions. */
export function growthsOf(events: LabEvent[], scenario: Scenario): (EventOf<"step-fired"> & { topic: string })[] {
  return ofType(events, "step-fired").flatMap((fired) => {
    const step = scenario.timeline[fired.step];
    return step?.do === "partitions" ? [{ ...fired, topic: step.topic }] : [];
  });
}
