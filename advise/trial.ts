import { stringify } from "yaml";
import { ofType } from "../analysis/observations/processes.ts";
import { type ObservedRun, readLog } from "../analysis/observations/run.ts";
import { type Summary, summarize } from "../analysis/summary.ts";
import { parseScenario } from "../input/scenario/load.ts";
import type { Metrics } from "../model/metrics.ts";
import { simulate } from "../runner/sim/simulate.ts";
import { LabFailure } from "../util/failures.ts";
import type { DrillName, Experiment } from "./experiments.ts";

export interface Trial {
  experiment: Experiment;
  seed: number;
  /** Set if it is one. */
  drill?: DrillName;
}

export interface TrialResult extends Metrics {
  /** How many records were produced while it was measured. */
  produced: number;
  pollExpiries: number;
  /** Of the first member that was removed. */
  lastContactMs: number | null;
}

interface PlayedTrial {
  observed: ObservedRun;
  summary: Summary;
}

/** Plays the text that a scenario file would hold, so that a replay gives the same figures. */
export function playTrial({ experiment, seed }: Trial): PlayedTrial {
  const { scenario } = parseScenario(stringify(experiment), "advise.yaml").resolve();
  const observed = readLog(simulate(scenario, seed));
  const summary = summarize(observed, null);
  const [violation] = summary.violations;
  if (violation) throw new LabFailure(`The lab broke its invariant ${violation.invariant}: ${violation.message}`);
  return { observed, summary };
}

export function resultOf({ observed, summary }: PlayedTrial): TrialResult {
  const { groups: _, ...metrics } = summary.metrics;
  // Work is counted in samples, so the count begins at the last sample before the window.
  const { fromMs, toMs } = observed.window;
  const sinceMs = ofType(observed.events, "members-sampled").findLast(({ atMs }) => atMs < fromMs)?.atMs ?? 0;
  return {
    ...metrics,
    produced: ((observed.start.scenario.topics[0]?.rate ?? 0) * (toMs - sinceMs)) / 1000,
    pollExpiries: ofType(observed.events, "poll-expired").length,
    lastContactMs: ofType(observed.events, "member-removed")[0]?.lastContactMs ?? null,
  };
}

export function evictionsOf({ evictions }: Metrics): number {
  return evictions.sessionTimeout + (evictions.maxPoll ?? 0) + evictions.rebalanceTimeout;
}

/** Plays an experiment. It may do so on another thread. */
export type PlayExperiment = (experiment: Experiment, drill?: DrillName) => Promise<TrialResult>;

/** A lab that plays no experiment twice. */
export function cachedPlayer(run: (trial: Trial) => Promise<TrialResult>, seed: number): PlayExperiment {
  const played = new Map<string, Promise<TrialResult>>();
  return (experiment, drill) => {
    const key = JSON.stringify(experiment);
    const result = played.get(key) ?? run({ experiment, seed, drill });
    played.set(key, result);
    return result;
  };
}
