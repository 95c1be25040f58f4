// Assembles summary.json from the metrics, the verdict and the diagnosis.
import { type Destination, FORMAT_VERSION } from "../model/events.ts";
import { sortPartitions } from "../protocol/partitions.ts";
import type { BrokerSettings } from "../protocol/settings.ts";
import { type Diagnosis, diagnose } from "./findings/diagnose.ts";
import { delayFromMs } from "./metrics/delay.ts";
import { round } from "./metrics/distribution.ts";
import { measureRun, type RunMetrics } from "./metrics/metrics.ts";
import { type Worst, worstOf } from "./metrics/worst.ts";
import type { ObservedSettings } from "./observations/program-settings.ts";
import { type Refusal, refusalsOf } from "./observations/refusals.ts";
import type { ObservedRun } from "./observations/run.ts";
import type { BrokerSource } from "./observations/sources.ts";
import { type Judgement, judge } from "./verdict/verdict.ts";

export interface Environment {
  os: string;
  cpus: number;
  cpuModel: string;
  versions: Record<string, string>;
}

export interface Summary extends Judgement, Diagnosis {
  formatVersion: number;
  scenario: string;
  variant: string | null;
  seed: number;
  mode: "live" | "sim";
  network: "toxiproxy" | "embedded" | "virtual";
  broker: BrokerSource["name"];
  /** An eviction, and every figure that starts or ends with one, may be dated this much too late. */
  resolutionMs: number;
  fencing: BrokerSettings["fencing"];
  environment: Environment | null;
  durationMs: number;
  measuredFromMs: number;
  /** `delayMs` is over the records that reached the log from this time on. */
  delayFromMs: number | null;
  metrics: RunMetrics;
  worst: Worst;
  assignment: Record<string, Record<string, number[]>>;
  /** The settings that each pool's program really used. */
  observed: Record<string, ObservedSettings>;
  /** Where the programs showed that they had finished records, over the whole run. */
  done: (Destination & { group: string })[];
  refused: Refusal[];
}

export function assignmentOf({ groups }: ObservedRun): Summary["assignment"] {
  // If two member ids have the same name, the one whose process is running sorts last and is the one listed.
  const assigned = groups.flatMap(({ assignment }) => assignment).sort((a, b) => Number(a.alive) - Number(b.alive));
  return Object.fromEntries(
    assigned.map(({ member, consumer, partitions }) => [
      consumer ?? member,
      Object.fromEntries(sortPartitions(partitions).map((each) => [each.topic, each.partitions])),
    ]),
  );
}

export function summarize(observed: ObservedRun, environment: Environment | null): Summary {
  const { start, broker, groups, window } = observed;
  const { scenario, seed, mode, network } = start;
  const metrics = measureRun(observed);
  const { verdict, reasons, expectations, violations, unchecked } = judge(observed, metrics);
  const diagnosis = diagnose(observed);
  return {
    formatVersion: FORMAT_VERSION,
    scenario: scenario.name,
    variant: scenario.variant,
    seed,
    mode,
    network,
    broker: broker.name,
    resolutionMs: broker.resolutionMs,
    fencing: scenario.coordinator.fencing,
    environment,
    verdict,
    reasons,
    durationMs: round(window.toMs),
    measuredFromMs: round(window.fromMs),
    delayFromMs: delayFromMs(observed),
    metrics,
    expectations,
    violations,
    unchecked,
    ...diagnosis,
    worst: worstOf(observed, diagnosis),
    assignment: assignmentOf(observed),
    observed: Object.fromEntries(observed.programSettings),
    done: groups.flatMap(({ group, records }) => records.destinations.all.map((each) => ({ group, ...each }))),
    refused: refusalsOf(observed.events),
  };
}
