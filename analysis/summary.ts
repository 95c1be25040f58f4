import { COORDINATOR, FORMAT_VERSION } from "../model/events.ts";
import { countRecords } from "../model/ranges.ts";
import type { Drop } from "../model/scenario.ts";
import { sortPartitions } from "../protocol/partitions.ts";
import type { BrokerSettings } from "../protocol/settings.ts";
import { highest } from "../util/collections.ts";
import { type Diagnosis, diagnose } from "./diagnosis/diagnose.ts";
import { round } from "./metrics/distribution.ts";
import { measure } from "./metrics/metrics.ts";
import { ofType } from "./observations/processes.ts";
import type { ObservedRun } from "./observations/run.ts";
import { findDisturbances } from "./verdict/disturbance.ts";
import { judge, type Outcome, type RunMetrics } from "./verdict/expectations.ts";
import { checkInvariants, type Violation } from "./verdict/invariants.ts";
import { plural } from "./wording.ts";

export interface Environment {
  os: string;
  cpus: number;
  cpuModel: string;
  versions: Record<string, string>;
}

export interface Summary extends Diagnosis {
  formatVersion: number;
  scenario: string;
  variant: string | null;
  seed: number;
  mode: "live" | "sim";
  network: "toxiproxy" | "embedded" | "virtual";
  fencing: BrokerSettings["fencing"];
  environment: Environment | null;
  verdict: "pass" | "fail" | "disturbed";
  /** Why it did not pass. */
  reasons: string[];
  durationMs: number;
  measuredFromMs: number;
  metrics: RunMetrics;
  expectations: Outcome[];
  violations: Violation[];
  assignment: Record<string, Record<string, number[]>>;
}

/** One broken guarantee can show on every partition. */
const MAX_VIOLATIONS = 20;

const VERBS: Record<string, string> = { latency: "delay", bandwidth: "throttle" };

/** Whether any process felt this step's fault. A link can be faulted before its member starts, or after it has gone. */
function wasFelt(index: number, { processes }: ObservedRun): boolean {
  return processes.faults.some(
    ({ step, member, startMs, endMs }) =>
      step === index &&
      (member === COORDINATOR || processes.of(member).some((proc) => proc.startMs < endMs && proc.endMs > startMs)),
  );
}

/** How a `drop` step fell short, unless one of its targets lost all the messages that it names. */
function shortfall({ api, lose, count }: Drop, index: number, { processes }: ObservedRun): string[] {
  const spans = processes.faults.filter(({ step }) => step === index);
  const taken = spans.map(({ fault }) => (fault.do === "drop" ? fault.count : 0));
  const most = highest(taken, (each) => each) ?? 0;
  // Only in a log of release 0.1.0 does a drop end: it lapsed with the coordinator, and could take no more.
  if (most === count || spans.some(({ endMs }) => endMs < Infinity)) return [];
  return [most === 0 ? `met no ${api} ${lose} to drop` : `dropped only ${most} of ${plural(count, `${api} ${lose}`)}`];
}

function idleSteps(observed: ObservedRun): string[] {
  const { start, events } = observed;
  const fired = new Map(ofType(events, "step-fired").map(({ step, targets }) => [step, targets]));
  return start.scenario.timeline.flatMap((step, index) => {
    const targets = fired.get(index);
    const name = `step ${index + 1} (${step.do} at ${step.atMs / 1000} s)`;
    if (!targets) return [`${name} never fired`];
    if (step.do === "drop") return shortfall(step, index, observed).map((what) => `${name} ${what}`);
    const hit = "forMs" in step ? wasFelt(index, observed) : targets.length > 0;
    return hit ? [] : [`${name} found no process to ${VERBS[step.do] ?? step.do}`];
  });
}

/** A user's program that loses records fails the run, unless the scenario says for itself how many may be lost. */
function losses({ start, groups, processes }: ObservedRun, metrics: RunMetrics): string[] {
  const paths = new Set(start.scenario.expect.map(({ path }) => path));
  return groups.flatMap(({ group, userClient, records }) => {
    if (!userClient || paths.has("records.skipped") || paths.has(`groups.${group}.records.skipped`)) return [];
    // Only the lab's own members tell of a record in hand.
    const lost =
      metrics.groups[group]?.records.skipped && countRecords(records.skipped.filter(({ inHand }) => !inHand));
    if (!lost) return [];
    const mixed = processes.all.some((proc) => proc.group === group && proc.client !== "app");
    return [
      `your program${mixed ? ", or a lab member beside it," : ""} lost ${plural(lost, "record")} in group ${group}; to allow that, set a bound on records.skipped under expect`,
    ];
  });
}

function cutShort({ end }: ObservedRun): string[] {
  if (!end) return ["the log ends before the run did"];
  if (end.reason === "completed" || end.reason === "program-failed") return [];
  return [end.message ?? `the run was interrupted at ${(end.atMs / 1000).toFixed(1)} s`];
}

export function summarize(observed: ObservedRun, environment: Environment | null): Summary {
  const { start, end, events, groups, window } = observed;
  const { scenario, seed, mode, network } = start;
  const lateness = ofType(events, "lateness-sampled").flatMap((sample) =>
    sample.atMs >= window.fromMs ? sample.lateness : [],
  );
  const total = measure(groups, window, lateness);
  const perGroup = groups.map((group) => [
    group.group,
    groups.length === 1 ? total : measure([group], window, lateness),
  ]);
  const metrics: RunMetrics = { ...total, groups: Object.fromEntries(perGroup) };

  const expectations = scenario.expect.map((expectation) => judge(expectation, metrics));
  const violations = groups.flatMap((group) => checkInvariants(group, end?.atMs ?? null)).slice(0, MAX_VIOLATIONS);
  const disturbances = [...cutShort(observed), ...findDisturbances(events, groups, scenario, window.fromMs)];
  const played = end?.reason === "completed";
  const programFailure = end?.reason === "program-failed" ? end.message : null;
  const failures = [
    ...violations.map(({ invariant, message }) => `invariant ${invariant}: ${message}`),
    ...(played ? [...losses(observed, metrics), ...idleSteps(observed)] : []),
    ...expectations.filter(({ met }) => played && !met).map(({ message }) => message),
  ];

  // Of two member ids with one name, the living one is listed.
  const assigned = groups.flatMap(({ assignment }) => assignment).sort((a, b) => Number(a.alive) - Number(b.alive));
  return {
    formatVersion: FORMAT_VERSION,
    scenario: scenario.name,
    variant: scenario.variant,
    seed,
    mode,
    network,
    fencing: scenario.coordinator.fencing,
    environment,
    verdict: programFailure ? "fail" : disturbances.length > 0 ? "disturbed" : failures.length > 0 ? "fail" : "pass",
    reasons: [...(programFailure ? [programFailure] : []), ...disturbances, ...failures],
    durationMs: round(window.toMs),
    measuredFromMs: round(window.fromMs),
    metrics,
    expectations,
    violations,
    ...diagnose(observed),
    assignment: Object.fromEntries(
      assigned.map(({ member, partitions }) => [
        member,
        Object.fromEntries(sortPartitions(partitions).map((each) => [each.topic, each.partitions])),
      ]),
    ),
  };
}
