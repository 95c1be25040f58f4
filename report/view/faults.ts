import { round } from "../../analysis/metrics/distribution.ts";
import { brokerAbsences } from "../../analysis/observations/broker-absences.ts";
import { type FaultSpan, isSignal, ofType } from "../../analysis/observations/processes.ts";
import type { ObservedRun } from "../../analysis/observations/run.ts";
import { some } from "../../analysis/wording.ts";
import { COORDINATOR } from "../../model/events.ts";
import { isRequestFault } from "../../model/scenario.ts";
import { groupBy } from "../../util/collections.ts";
import { firstFrom } from "../../util/search.ts";
import { describeStep } from "../steps.ts";
import type { FaultView } from "./types.ts";

/** A signal to a member takes no time, and neither does the order to drop or refuse a request. */
function shownEndMs(span: FaultSpan): number {
  return isRequestFault(span.fault) || (isSignal(span) && span.member !== COORDINATOR) ? span.startMs : span.endMs;
}

/** One for each time that a step fired. A step that replaces processes lasts until it has started the last one. */
function firedSteps({ start, events, processes, window }: ObservedRun): FaultView[] {
  const firings = ofType(events, "step-fired").map((fired) => ({ ...fired, endMs: fired.atMs }));
  const byStep = groupBy<number | null, (typeof firings)[number]>(firings, ({ step }) => step);
  const extend = (step: number | null, startMs: number, endMs: number): void => {
    const own = byStep.get(step) ?? [];
    const firing = own[Math.max(0, firstFrom(own, ({ atMs }) => atMs > startMs) - 1)];
    if (firing) firing.endMs = Math.max(firing.endMs, endMs);
  };
  for (const span of processes.faults) extend(span.step, span.startMs, shownEndMs(span));
  for (const { step, startMs } of processes.all) extend(step, startMs, startMs);
  return firings.flatMap(({ atMs, endMs, step: index, targets, forMs }) => {
    const step = start.scenario.timeline[index];
    if (!step) return [];
    const kind = step.by?.controller ?? step.do;
    return {
      kind,
      startMs: round(atMs),
      endMs: round(Math.min(endMs, window.toMs)),
      label: `${kind} ${some(targets, 1)}${"to" in step ? ` to ${step.to}` : ""}`,
      text: describeStep(step, some(targets) || "nobody", forMs),
    };
  });
}

function absentBrokers({ events, window }: ObservedRun): FaultView[] {
  return brokerAbsences(events).map(({ broker, startMs, endMs }) => ({
    kind: "broker away",
    startMs: round(startMs),
    endMs: round(Math.min(endMs, window.toMs)),
    label: `broker ${broker} away`,
    text: `Broker ${broker} does not answer, or has left the cluster`,
  }));
}

export function faultsOf(observed: ObservedRun): FaultView[] {
  return [...firedSteps(observed), ...absentBrokers(observed)].sort((a, b) => a.startMs - b.startMs);
}
