import { type Contact, FORMAT_VERSION } from "../protocol/events.ts";
import type { Cause } from "../protocol/metrics.ts";
import type { BrokerSettings } from "../protocol/settings.ts";
import type { Cost, Culprit, Finding, Timer } from "./diagnosis/finding.ts";
import { round } from "./distribution.ts";
import { findDisturbances } from "./disturbance.ts";
import type { Eviction } from "./evictions.ts";
import { judge, type Outcome, type RunMetrics } from "./expectations.ts";
import { checkInvariants, type Violation } from "./invariants.ts";
import { ofType } from "./lives.ts";
import { measure, measuredRebalances } from "./metrics.ts";
import type { RunStory } from "./run-story.ts";

export interface Environment {
  os: string;
  cpus: number;
  cpuModel: string;
  versions: Record<string, string>;
}

export interface HistoryEntry {
  group: string;
  /** Null if the barrier never closed. */
  generation: number | null;
  startMs: number;
  endMs: number | null;
  cause: Cause;
  member: string | null;
  waitedFor: string | null;
  /** Members that the barrier waited for in vain. */
  absent: string[];
  explanation: string;
  fault: Culprit | null;
  timer: Timer | null;
  cost: Cost;
}

export interface EvictionEntry {
  group: string;
  member: string;
  kind: Eviction["kind"];
  atMs: number;
  lastContactMs: number;
  lastContact: Contact;
  fault: Culprit | null;
}

export interface Summary {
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
  /** What matters most comes first. */
  findings: Finding[];
  history: HistoryEntry[];
  evictions: EvictionEntry[];
  assignment: Record<string, Record<string, number[]>>;
}

/** One broken guarantee can show on every partition. */
const MAX_VIOLATIONS = 20;

function idleSteps({ start, events }: RunStory): string[] {
  const fired = new Map(ofType(events, "step-fired").map(({ step, targets }) => [step, targets]));
  return start.scenario.timeline.flatMap((step, index) => {
    const targets = fired.get(index);
    const name = `step ${index + 1} (${step.do} at ${step.atMs / 1000} s)`;
    if (!targets) return [`${name} never fired`];
    return targets.length === 0 ? [`${name} found no process to ${step.do}`] : [];
  });
}

function cutShort({ end }: RunStory): string[] {
  if (!end) return ["the log ends before the run did"];
  if (end.reason === "completed") return [];
  return [end.message ?? `the run was interrupted at ${(end.atMs / 1000).toFixed(1)} s`];
}

export function summarize(story: RunStory, environment: Environment | null): Summary {
  const { start, end, events, groups, window } = story;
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
  const disturbances = [...cutShort(story), ...findDisturbances(events, groups, scenario, window.fromMs)];
  const played = end?.reason === "completed";
  const failures = [
    ...violations.map(({ invariant, message }) => `invariant ${invariant}: ${message}`),
    ...(played ? idleSteps(story) : []),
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
    verdict: disturbances.length > 0 ? "disturbed" : failures.length > 0 ? "fail" : "pass",
    reasons: [...disturbances, ...failures],
    durationMs: round(window.toMs),
    measuredFromMs: round(window.fromMs),
    metrics,
    expectations,
    violations,
    findings: [],
    history: measuredRebalances(groups, window).map(({ group, reached, startMs, endMs, cause, member }) => ({
      group,
      generation: reached?.generation ?? null,
      startMs,
      endMs,
      cause,
      member,
      waitedFor: reached?.waitedFor ?? null,
      absent: reached?.absent ?? [],
      explanation: `${member ?? group}: ${cause}.`,
      fault: null,
      timer: null,
      cost: { pausedPartitionSeconds: 0, lag: null, duplicates: 0 },
    })),
    evictions: groups
      .flatMap(({ evictions }) => evictions)
      .map(({ kind, removal: { group, member, atMs, lastContactMs, lastContact } }) => ({
        group,
        member,
        kind,
        atMs,
        lastContactMs,
        lastContact,
        fault: null,
      })),
    assignment: Object.fromEntries(
      assigned.map(({ member, partitions }) => [
        member,
        Object.fromEntries(partitions.map((each) => [each.topic, each.partitions])),
      ]),
    ),
  };
}
