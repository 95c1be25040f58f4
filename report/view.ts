import { round } from "../analysis/metrics/distribution.ts";
import { type Samples, samplesOf } from "../analysis/metrics/metrics.ts";
import type { ObservedGroup } from "../analysis/observations/group.ts";
import { type FaultSpan, isSignal, ofType } from "../analysis/observations/processes.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import type { Summary } from "../analysis/summary.ts";
import { measuredRebalances } from "../analysis/symptoms/symptoms.ts";
import { some } from "../analysis/wording.ts";
import { COORDINATOR } from "../model/events.ts";
import type { Metrics } from "../model/metrics.ts";
import { append } from "../util/collections.ts";
import { doubtAboutLoss } from "./program-rows.ts";
import { describeStep } from "./steps.ts";
import { figureRows, runFacts } from "./summary-table.ts";
import { memberLanes } from "./view/member-lanes.ts";
import { partitionLanes } from "./view/partition-lanes.ts";
import { sequenceOf } from "./view/sequence.ts";
import { groupStates, seriesOf } from "./view/series.ts";
import {
  BINS_PER_DECADE,
  type DistributionView,
  type FaultView,
  type GroupView,
  type RebalanceView,
  type RunView,
} from "./view/types.ts";

export type { RunView };

const DISTRIBUTIONS: [keyof Samples & keyof Metrics, title: string, meaning: string][] = [
  ["detectionMs", "Detection", "from the fault to the eviction"],
  ["rebalanceMs", "Rebalance", "from the trigger to Stable"],
  ["recoveryMs", "Partition outage", "until it could be read again"],
  ["heartbeatRttMs", "Heartbeat", "round trip, as members see it"],
  ["commitRttMs", "Commit", "round trip, as members see it"],
];

/** Smaller values, zero included, go into the same bin as this one. */
const SMALLEST_MS = 0.1;

function distributionsOf(observed: ObservedRun, { metrics }: Summary): DistributionView[] {
  const samples = samplesOf(observed);
  return DISTRIBUTIONS.map(([key, title, meaning]) => {
    const bins = new Map<number, number>();
    for (const [valueMs, count] of samples[key]) {
      const bin = Math.floor(Math.log10(Math.max(valueMs, SMALLEST_MS)) * BINS_PER_DECADE);
      bins.set(bin, (bins.get(bin) ?? 0) + count);
    }
    return { ...metrics[key], title, meaning, bins: [...bins] };
  });
}

function faultsOf({ start, events, processes, window }: ObservedRun): FaultView[] {
  // A signal to a member takes no time. A step that replaces processes lasts until it has started the last one.
  const shownEndMs = (span: FaultSpan): number =>
    isSignal(span) && span.member !== COORDINATOR ? span.startMs : span.endMs;
  const endsMs = new Map<number | null, number[]>();
  for (const span of processes.faults)
    append(endsMs, span.step, span.fault.do === "drop" ? span.startMs : shownEndMs(span));
  for (const { step, startMs } of processes.all) append(endsMs, step, startMs);
  return ofType(events, "step-fired").flatMap(({ atMs, step: index, targets }) => {
    const step = start.scenario.timeline[index];
    if (!step) return [];
    const endMs = (endsMs.get(index) ?? []).reduce((last, each) => Math.max(last, each), atMs);
    return {
      startMs: round(atMs),
      endMs: round(Math.min(endMs, window.toMs)),
      label: `${step.by ? `${step.by.controller}: ` : ""}${step.do} ${some(targets, 1)}${"to" in step ? ` to ${step.to}` : ""}`,
      text: describeStep(step, some(targets) || "nobody"),
    };
  });
}

function groupOf(group: ObservedGroup, { start, processes, window }: ObservedRun): GroupView {
  const members = memberLanes(group, processes, window.toMs);
  return {
    id: group.group,
    states: groupStates(group),
    members,
    ...partitionLanes(group, start.scenario, members, window.toMs),
    series: seriesOf(group, window.toMs),
  };
}

function rebalancesOf(observed: ObservedRun, { history }: Summary): RebalanceView[] {
  const numbers = new Map(measuredRebalances(observed.groups, observed.window).map((each, index) => [each, index + 1]));
  return observed.groups
    .flatMap((group) =>
      group.rebalances.map((rebalance, index): RebalanceView => {
        const { startMs, endMs, cause, reached } = rebalance;
        const number = numbers.get(rebalance) ?? null;
        const entry = number === null ? undefined : history[number - 1];
        return {
          group: group.group,
          number,
          generation: reached?.generation ?? null,
          startMs: round(startMs),
          endMs: endMs === null ? null : round(endMs),
          cause,
          explanation: entry?.explanation ?? "This came before the measurement began, and is not counted.",
          waitedFor: entry?.heldUpBy ?? reached?.waitedFor ?? null,
          absent: reached?.absentConsumers ?? reached?.absent ?? [],
          cost: entry?.cost ?? null,
          sequence: sequenceOf(group, rebalance, index, observed.processes),
        };
      }),
    )
    .sort((a, b) => a.startMs - b.startMs);
}

export function viewOf(observed: ObservedRun, summary: Summary): RunView {
  const { verdict, reasons, findings, measuredFromMs } = summary;
  const { groups: _, ...metrics } = summary.metrics;
  const { description, durationMs } = observed.start.scenario;
  return {
    verdict,
    doubtAboutLoss: doubtAboutLoss(summary),
    reasons,
    findings,
    measuredFromMs,
    description: description.trim(),
    facts: runFacts(summary),
    endMs: summary.durationMs,
    plannedMs: durationMs,
    metrics,
    figures: figureRows(summary),
    expectations: summary.expectations.map(({ met, message }) => ({ met, message })),
    faults: faultsOf(observed),
    groups: observed.groups.map((group) => groupOf(group, observed)),
    rebalances: rebalancesOf(observed, summary),
    distributions: distributionsOf(observed, summary),
  };
}
