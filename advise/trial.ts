// Plays one experiment on one seed, and keeps what the advice needs of it.
import { stringify } from "yaml";
import { delayFromMs } from "../analysis/metrics/delay.ts";
import { merge } from "../analysis/metrics/distribution.ts";
import { measureRun } from "../analysis/metrics/metrics.ts";
import { ofType } from "../analysis/observations/processes.ts";
import { type ObservedRun, readLog } from "../analysis/observations/run.ts";
import { assignmentOf } from "../analysis/summary.ts";
import { judge } from "../analysis/verdict/verdict.ts";
import { parseScenario } from "../input/scenario/load.ts";
import type { Histogram } from "../model/events.ts";
import type { Metrics } from "../model/metrics.ts";
import { countRecords } from "../model/ranges.ts";
import type { UserAssignors } from "../model/scenario.ts";
import { simulate } from "../runner/sim/simulate.ts";
import { sum } from "../util/collections.ts";
import { LabFailure } from "../util/failures.ts";
import type { Experiment } from "./experiment.ts";

export interface Trial {
  experiment: Experiment;
  seed: number;
  assignors?: UserAssignors;
}

export interface TrialResult {
  metrics: Metrics;
  /** Of the measured records. */
  delays: Histogram;
  /** The longest delay. At a low rate it is at least the longest outage, during which no record may have arrived. */
  longestDelayMs: number;
  /** How many records were produced while it was measured. */
  produced: number;
  /** Evictions of members whose process was running, with expired poll timers and liveness kills, which cost as much. */
  runningEvicted: number;
  /** Lost records, except those in hand at a crash: whether there is one is chance, and no setting changes it. */
  lost: number;
  /** When the first member that was removed had last been heard from. */
  lastContactMs: number | null;
  /** When the first process was killed. */
  killedMs: number | null;
  assignment: Record<string, Record<string, number[]>>;
}

/** Plays the text that a scenario file would hold, so that a replay gives the same figures. */
export function observeTrial({ experiment, seed, assignors }: Trial): ObservedRun {
  return readLog(simulate(parseScenario(stringify(experiment), "advise.yaml", assignors).resolve().scenario, seed));
}

function countRunningEvicted({ groups, events }: ObservedRun): number {
  const evicted = groups
    .flatMap(({ evictions }) => evictions)
    .filter(({ proc, removal, pollExpiry }) => !pollExpiry && proc && proc.endMs > removal.atMs);
  return evicted.length + ofType(events, "poll-expired").length;
}

function delayHistogram(observed: ObservedRun): Histogram {
  const { sliceStartsMs = [], topics = [] } = observed.delays ?? {};
  const first = sliceStartsMs.indexOf(delayFromMs(observed) ?? 0);
  return merge(
    topics.flatMap(
      ({ slices }) =>
        slices
          ?.slice(first)
          .flat()
          .flatMap(({ histogram }) => histogram) ?? [],
    ),
  );
}

function longestDelayMs({ start }: ObservedRun, { delayMs, recoveryMs }: Metrics): number {
  const isSparse = start.scenario.topics.some(({ rate, partitions }) => rate > 0 && rate < partitions);
  return Math.max(delayMs?.max ?? 0, isSparse ? (recoveryMs.max ?? 0) : 0);
}

export function playTrial(trial: Trial): TrialResult {
  const observed = observeTrial(trial);
  const { events, groups, window, start } = observed;
  const measured = measureRun(observed);
  const [violation] = judge(observed, measured).violations;
  if (violation) throw new LabFailure(`The lab broke its invariant ${violation.invariant}: ${violation.message}`);
  const { groups: _, ...metrics } = measured;
  // Work is counted in samples, so the count begins at the last sample before the window.
  const sinceMs = ofType(events, "members-sampled").findLast(({ atMs }) => atMs < window.fromMs)?.atMs ?? 0;
  return {
    metrics,
    delays: delayHistogram(observed),
    longestDelayMs: longestDelayMs(observed, metrics),
    produced: (sum(start.scenario.topics.map(({ rate }) => rate)) * (window.toMs - sinceMs)) / 1000,
    runningEvicted: countRunningEvicted(observed) + metrics.livenessKills,
    lost: countRecords(groups.flatMap(({ records }) => records.skipped.filter(({ byCrash }) => !byCrash))),
    lastContactMs: ofType(events, "member-removed")[0]?.lastContactMs ?? null,
    killedMs: ofType(events, "process-signalled")[0]?.atMs ?? null,
    assignment: assignmentOf(observed),
  };
}

/** Plays an experiment, perhaps on another thread. `seedIndex` counts from the user's seed. */
export type Play = (experiment: Experiment, seedIndex?: number) => Promise<TrialResult>;

/** Plays no experiment twice on one seed. */
export function cachedPlayer(run: (trial: Trial) => Promise<TrialResult>, firstSeed: number): Play {
  const played = new Map<string, Promise<TrialResult>>();
  return (experiment, seedIndex = 0) => {
    const key = `${seedIndex} ${JSON.stringify(experiment)}`;
    const result = played.get(key) ?? run({ experiment, seed: firstSeed + seedIndex });
    played.set(key, result);
    return result;
  };
}
