import { lagFromMs } from "../analysis/metrics/delay.ts";
import { round } from "../analysis/metrics/distribution.ts";
import { type Samples, samplesOf } from "../analysis/metrics/metrics.ts";
import type { ObservedGroup } from "../analysis/observations/group.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import type { Summary } from "../analysis/summary.ts";
import { measuredRebalances } from "../analysis/symptoms/symptoms.ts";
import type { Metrics } from "../model/metrics.ts";
import { figureRows, runFacts } from "./summary-table.ts";
import { caveatsOf } from "./view/caveats.ts";
import { faultsOf } from "./view/faults.ts";
import { headlineOf } from "./view/headline.ts";
import { memberLanes } from "./view/member-lanes.ts";
import { partitionLanes } from "./view/partition-lanes.ts";
import { sequenceOf } from "./view/sequence.ts";
import { groupStates, seriesOf } from "./view/series.ts";
import {
  BINS_PER_DECADE,
  type DistributionView,
  type FindingView,
  type GroupView,
  type RebalanceView,
  type RunView,
} from "./view/types.ts";
import { behindPartitions, membersAtFault } from "./view/worst.ts";

export type { RunView };

const DISTRIBUTIONS: [keyof Samples & keyof Metrics, title: string, meaning: string][] = [
  ["detectionMs", "Detection", "from the fault to the eviction"],
  ["rebalanceMs", "Rebalance", "from the trigger to Stable"],
  ["recoveryMs", "Partition outage", "until it could be read again"],
  ["heartbeatRttMs", "Heartbeat", "round trip, as members see it"],
  ["commitRttMs", "Commit", "round trip, as members see it"],
];

const LISTED_BEHIND = 10;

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
  let warmUps = 0;
  return observed.groups
    .flatMap((group) =>
      group.rebalances.map((rebalance, index): RebalanceView => {
        const { startMs, endMs, cause, reached } = rebalance;
        const number = numbers.get(rebalance) ?? null;
        const entry = number === null ? undefined : history[number - 1];
        const heldUpBy = entry?.heldUpBy ?? null;
        return {
          key: number === null ? `warm-up-${++warmUps}` : String(number),
          group: group.group,
          number,
          generation: reached?.generation ?? null,
          startMs: round(startMs),
          endMs: endMs === null ? null : round(endMs),
          cause,
          explanation: entry?.explanation ?? "This came before the measurement began, and is not counted.",
          heldUpBy,
          absent: reached?.absentConsumers ?? reached?.absent ?? [],
          cost: entry?.cost ?? null,
          sequence: sequenceOf(group, rebalance, index, heldUpBy, observed.processes),
        };
      }),
    )
    .sort((a, b) => a.startMs - b.startMs);
}

function findingsOf({ findings }: Summary): FindingView[] {
  const counts = new Map<string, number>();
  return findings.map((finding) => {
    const count = (counts.get(finding.kind) ?? 0) + 1;
    counts.set(finding.kind, count);
    return { ...finding, key: count === 1 ? finding.kind : `${finding.kind}-${count}` };
  });
}

/** With `running`, the log is that of a run in progress, which the summary takes for one that was cut short. */
export function viewOf(observed: ObservedRun, summary: Summary, running = false): RunView {
  const { verdict, reasons, worst, measuredFromMs } = summary;
  const { groups: _, ...metrics } = summary.metrics;
  const { description, durationMs } = observed.start.scenario;
  const behind = behindPartitions(observed);
  return {
    verdict: running ? "running" : verdict,
    headline: headlineOf(summary, behind, running),
    caveats: caveatsOf(observed, summary),
    reasons: running ? [] : reasons,
    findings: findingsOf(summary),
    worst: { partitions: worst.partitions, members: membersAtFault(summary), behind: behind.slice(0, LISTED_BEHIND) },
    lagFromMs: round(lagFromMs(observed, summary.delayFromMs)),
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
