// An autoscaler that added replicas while a shared dependency was the limit, so that they could only queue for it.
import type { Pool, Scenario } from "../../model/scenario.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { Scaling } from "../attribution/controller-steps.ts";
import { appOf } from "../attribution/root-causes.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { autoscaleUpTo } from "../remedies/pools.ts";
import { between } from "../sorted.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { duration, number, plural } from "../wording.ts";
import { FULL_SHARE } from "./overloads.ts";
import { describeCost, describeOrigin } from "./phrases.ts";
import { findingRule } from "./rule.ts";

/** The dependency that the pool uses, and how many of the pool's replicas it takes to fill its slots. */
export function dependencyOf(pool: Pool, proc: MemberProcess, scenario: Scenario) {
  const app = proc.source.knowsCode ? appOf(proc, scenario) : undefined;
  const dependency = scenario.dependencies?.find(({ name }) => name === app?.uses);
  if (!dependency) return null;
  const callsPerReplica = pool.concurrency * (app?.workers?.count ?? 1);
  return { ...dependency, usefulReplicas: Math.ceil(dependency.concurrency / callsPerReplica) };
}

export const uselessScaleOut = findingRule({
  detect({ scenario, window, controllers, observed, rebalances }) {
    const measured = controllers.scalings.filter(({ atMs }) => atMs >= window.fromMs);
    return [...groupBy(measured, ({ pool }) => pool)].flatMap(([name, scalings]) => {
      const pool = scenario.pools.find((each) => each.name === name);
      const proc = observed.processes.findLast((each) => each.pool === name);
      const dependency = pool && proc && dependencyOf(pool, proc, scenario);
      if (!dependency || !pool.autoscale) return [];
      const cap = Math.max(dependency.usefulReplicas, pool.autoscale.min, pool.count);
      const useless = scalings.filter(({ from, to }) => to > from && to > cap);
      const [first] = useless;
      const full = ofType(between(observed.events, first?.atMs ?? Infinity, Infinity), "dependency-sampled").filter(
        (each) => each.dependency === dependency.name && each.busyMs >= FULL_SHARE * (each.atMs - each.startMs),
      );
      const fullMs = sum(full.map(({ atMs, startMs }) => atMs - startMs));
      if (!first || fullMs < 2 * pool.autoscale.everyMs) return [];
      const steps = new Set<number | null | undefined>(useless.map(({ step }) => step));
      const caused = rebalances.filter(({ rootCause }) => steps.has(rootCause?.step));
      return {
        kind: "useless-scale-out",
        occurrences: useless.map(({ atMs, step, origin }) => ({
          members: [],
          startMs: atMs,
          endMs: full.at(-1)?.atMs ?? atMs,
          steps: [step, origin?.step],
        })),
        cost: costOf(caused, window),
        pool,
        dependency,
        cap,
        first,
        most: (highest(useless, ({ to }) => to) as Scaling).to,
        fullMs,
      };
    });
  },
  describe: ({ dependency, first, most, fullMs, cost }) => [
    `The autoscaler took the pool from ${number(first.from)} to ${plural(most, "replica")}, but ${plural(dependency.usefulReplicas, "replica")} can fill the ${plural(dependency.concurrency, "slot")} of ${dependency.name}.`,
    `Those slots were full for ${duration(fullMs)} after that, so the other replicas only made the queue longer.`,
    describeOrigin(first.origin),
    `Adding them cost ${describeCost(cost)}.`,
  ],
  advise: ({ pool, dependency, cap }) => [
    {
      goal: `To shorten the queue for ${dependency.name}, which also shortens each batch`,
      ...autoscaleUpTo(pool, cap),
    },
  ],
});
