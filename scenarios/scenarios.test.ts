import { describe, expect, test } from "vitest";
import { type Diagnosis, diagnose } from "../analysis/findings/diagnose.ts";
import type { FindingKind } from "../analysis/findings/finding.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import { bundledPaths } from "../input/scenario/bundled.ts";
import { openScenario } from "../input/scenario/load.ts";
import { play } from "../runner/testing.ts";

/** Each seed gives other heartbeat phases. SCENARIO_SEEDS=20 plays every scenario on that many. */
function seedsFor(durationMs: number): number[] {
  const length = Number(process.env.SCENARIO_SEEDS ?? (durationMs <= 60_000 ? 3 : 1));
  return Array.from({ length }, (_, index) => index + 1);
}

/**
 * The finding that each run leads with, by scenario and then by variant. Other variants are as `base`. Null is no
 * findings, and a list means that the heartbeats' phases decide.
 */
const LEADING: Record<string, Record<string, FindingKind | null | (FindingKind | null)[]>> = {
  "add-partitions": {
    base: "skipped-records",
    earliest: "late-partitions",
    unnoticed: "unowned-partitions",
  },
  "autoscaler-storm": {
    base: "restart-loop",
    capped: "saturated-dependency",
    "patient-probe": "storm",
    "fewer-records": "saturated-dependency",
    cooperative: ["restart-loop", "storm"],
  },
  "broker-rollout": { base: "coordinator-failover" },
  "cooperative-upgrade": { base: "deploy-tax", "skip-a-step": "refused-member" },
  "coordinator-restart": { base: "coordinator-outage" },
  "cpu-throttling": { base: "storm", "fewer-records": "too-little-capacity", "higher-limit": "ridden-out" },
  crash: { base: "crash", "clean-leave": ["eager-rebalance", null] },
  "detection-latency": {
    base: "crash",
    "short-pause": "ridden-out",
    "borderline-pause": ["long-pause", "ridden-out"],
    "long-pause": "long-pause",
  },
  "gc-day": {
    base: "long-pause",
    "session-45s": ["long-pause", "ridden-out", "near-miss"],
    "shorter-pauses": "ridden-out",
  },
  "gc-pause": { base: "long-pause", patient: "ridden-out" },
  "group-size": { base: ["slow-joiner", "deploy-tax"], kip848: "deploy-tax" },
  "hot-partition": { base: "hot-partition", "better-key": null, workers: null },
  "idle-members": { base: "idle-members", "more-partitions": "eager-rebalance" },
  "illegal-generation": { base: "missed-barrier", kip848: "slow-joiner" },
  "kip848-migration": { base: "deploy-tax", disabled: "refused-member" },
  latency: { base: "slow-link", "thin-data": "too-little-capacity", reset: "ridden-out" },
  "leader-dies": { base: "dead-leader" },
  "liveness-loop": {
    base: "restart-loop",
    "fewer-records": "too-little-capacity",
    "patient-probe": "too-little-capacity",
    "needs-assignment": ["liveness-kill", "crash"],
  },
  "max-poll": { base: "blocked-application", patient: "ridden-out" },
  "mixed-subscriptions": {
    base: ["eager-rebalance", null],
    kip848: null,
    "static-hides-the-change": "unowned-partitions",
    "static-drops-a-topic": "deploy-tax",
    "kip848-static": "deploy-tax",
  },
  "network-partition": { base: "cut-off", brief: "ridden-out" },
  "poison-record": { base: "poison-record", "longer-interval": "near-miss" },
  "protocol-shootout": {
    base: "slow-joiner",
    cooperative: ["slow-joiner", "deploy-tax"],
    "cooperative-static": "deploy-tax",
    "kip848-static": "deploy-tax",
  },
  "range-skew": { base: "skew", roundrobin: null, kip848: null },
  "rebalance-storm": { base: "storm", "fewer-records": "too-little-capacity", durable: "too-little-capacity" },
  "retry-backoff": { base: "slow-retries", "fewer-records": ["near-miss", null], "retry-topic": null },
  "rolling-deploy": { base: "deploy-tax", "static-fresh-names": "static-not-back" },
  "scale-out": { base: "eager-rebalance", cooperative: ["duplicates-on-revoke", null], kip848: null },
  "slow-joiner": { base: "slow-joiner" },
  "state-reload": { base: "slow-callback" },
  "static-failure": {
    base: "crash",
    restart: "ridden-out",
    "duplicate-id": "duplicate-instance-id",
    "kip848-clean-restart": "deploy-tax",
    "kip848-restart": "duplicate-instance-id",
  },
  tour: { base: "missed-barrier", kip848: "blocked-application" },
  "wan-latency": { base: "slow-link" },
  "worker-pool": {
    base: "commit-ahead-of-work",
    "commit-finished": "slow-drain",
    "small-queue": ["slow-joiner", "deploy-tax"],
  },
  zombie: { base: "long-pause", "commit-in-flight": "cut-off" },
};

/** The diagnosis of a run whose log no longer says what it was meant to show. */
function diagnoseBlind(observed: ObservedRun): Diagnosis {
  Object.assign(observed.start.scenario, { name: "", variant: null, description: "", expect: [] });
  return diagnose(observed);
}

describe.each([...bundledPaths().keys()])("%s", (name) => {
  const source = openScenario(name);
  const runs = [null, ...source.variants].flatMap((variant) =>
    seedsFor(source.resolve({ variant }).scenario.durationMs).map((seed) => ({ variant, seed })),
  );
  test.each(runs)("passes under --sim, and is diagnosed, with variant $variant and seed $seed", ({ variant, seed }) => {
    const { summary, observed } = play(source.text, { variant, seed });
    expect(summary.reasons).toEqual([]);
    expect(summary.expectations.length).toBeGreaterThan(0);

    const { findings, history } = diagnoseBlind(observed);
    const named = [...findings.flatMap(({ steps }) => steps), ...history.map(({ fault }) => fault?.step)];
    const ownSteps = observed.start.scenario.timeline.flatMap(({ by }, index) => (by ? [] : [index]));
    expect(named).toEqual(expect.arrayContaining(ownSteps));
    // A change that went well is no finding, and the reader is then shown these explanations instead.
    if (findings.length === 0)
      for (const { fault, explanation } of history)
        expect(fault && explanation).toMatch(/was (stopped|scaled|being rolled out)|gave up partitions/);
    const leading = LEADING[name] ?? {};
    const kinds = [leading[variant !== null && variant in leading ? variant : "base"]].flat();
    expect(kinds).toContain(findings[0]?.kind ?? null);
  });
});
