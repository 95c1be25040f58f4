// An autoscaler that adds replicas again after it has removed them, although nothing new has happened to the group.
import type { AutoscaleSpec } from "../../model/controllers.ts";
import { effectOn } from "../../model/faults.ts";
import { meanRecordMs, type Pool } from "../../model/scenario.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { Scaling } from "../attribution/controller-steps.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { appOf } from "../attribution/root-causes.ts";
import { during, type MemberProcess } from "../observations/processes.ts";
import { autoscaleAtLeast } from "../remedies/pools.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { duration, number, plural } from "../wording.ts";
import { whyNotMoreMembers } from "./overloads.ts";
import { describeCost, describeOrigin } from "./phrases.ts";
import { findingRule } from "./rule.ts";
import { dependencyOf } from "./useless-scale-out.ts";
import { workloadOf } from "./workload.ts";

/** One return may be chance. */
const FLAPS = 2;
/** A replica that is busier than this takes too long to catch up after a rebalance. */
const BUSY_SHARE = 0.8;

/** A scale-in, and the scale-out that undid it. */
interface Flap {
  down: Scaling;
  up: Scaling;
}

function flapsOf(scalings: Scaling[]): Flap[] {
  return scalings.flatMap((up, index) => {
    const down = scalings[index - 1];
    if (!down || down.to > down.from || up.to < up.from) return [];
    // Replicas that are added for a later step's sake are no flapping.
    const isNew = up.origin !== null && up.origin.step !== null && up.origin.step !== down.origin?.step;
    return isNew ? [] : [{ down, up }];
  });
}

export const flappingAutoscaler = findingRule({
  detect(group) {
    const { scenario, window, controllers, observed } = group;
    const measured = controllers.scalings.filter(({ atMs }) => atMs >= window.fromMs);
    return [...groupBy(measured, ({ pool }) => pool)].flatMap(([name, scalings]) => {
      const flaps = flapsOf(scalings);
      // A later rollout may have changed the application.
      const lastMs = flaps.at(-1)?.up.atMs ?? 0;
      const proc = observed.processes.findLast(({ pool, startMs }) => pool === name && startMs <= lastMs);
      if (flaps.length < FLAPS || !proc) return [];
      const steps = new Set<number | null | undefined>(scalings.map(({ step }) => step));
      const rebalances = group.rebalances.filter(({ rootCause }) => steps.has(rootCause?.step));
      const occurrences = flaps.map(({ down, up }) => ({
        members: [],
        startMs: down.atMs,
        endMs: up.atMs,
        steps: [down.step, up.step, up.origin?.step],
      }));
      const pool = scenario.pools.find((each) => each.name === name) as Pool & { autoscale: AutoscaleSpec };
      const cost = costOf(rebalances, window);
      return [{ kind: "flapping-autoscaler", occurrences, cost, pool, proc, flaps, scalings, rebalances }];
    });
  },
  describe({ flaps, scalings, cost }) {
    const { down, up } = flaps[0] as Flap;
    const sizes = scalings.map(({ to }) => to);
    const [least, most] = [highest(sizes, (size) => -size) ?? 0, highest(sizes, (size) => size) ?? 0];
    return [
      `The autoscaler is flapping: ${number(flaps.length)} times it removed replicas and then added them again, between ${least} and ${plural(most, "replica")}.`,
      `At ${duration(down.atMs)} a lag of ${number(down.lag)} took the pool from ${down.from} to ${down.to}, and ${duration(up.atMs - down.atMs)} later the lag was ${number(up.lag)}.`,
      "A low lag shows only that the present replicas keep up. Fewer replicas may not.",
      describeOrigin(up.origin),
      `Its ${plural(scalings.length, "change")} cost ${describeCost(cost)}.`,
    ];
  },
  advise({ pool, proc, flaps, rebalances }, group) {
    const { autoscale, concurrency } = pool;
    const ratesAt = (atMs: number): number => sum(group.topicsAt(proc.topics, atMs).map(({ rate }) => rate));
    const busiestMs = (highest(flaps, ({ up }) => ratesAt(up.atMs)) as Flap).up.atMs;
    // The lag had fallen at each size from which the autoscaler scaled in, so the largest of them is enough.
    const provenSize =
      highest(group.controllers.scalings, ({ from, pool: name }) => (name === pool.name ? from : 0))?.from ?? 0;
    const members = whyNotMoreMembers(group) ? 0 : membersToKeepUp(proc, busiestMs, flaps, group);
    const usefulSize = dependencyOf(pool, proc, group.scenario)?.usefulReplicas ?? Infinity;
    const min = Math.max(
      autoscale.min,
      Math.min(autoscale.max, usefulSize, provenSize, Math.ceil(members / concurrency)),
    );

    // The lag is counted from committed offsets, so it is never 0, and each rebalance adds its pause to it.
    const outages = rebalances.flatMap((rebalance) => rebalance.outages).filter(({ endMs }) => endMs < Infinity);
    const pauseMs =
      highest(
        outages.map(({ startMs, endMs }) => endMs - startMs),
        (ms) => ms,
      ) ?? 0;
    const commitsByTime = !proc.source.knowsCode || appOf(proc, group.scenario)?.commit === "auto";
    const batchEveryMs = Math.max(0, ...group.topicsAt(proc.topics, busiestMs).map((topic) => topic.batchEveryMs));
    const ordinaryMs = pauseMs + batchEveryMs + (commitsByTime ? proc.settings["auto.commit.interval.ms"] : 0);
    const remedy = autoscaleAtLeast(pool, min, roundedUp((ratesAt(busiestMs) * ordinaryMs) / 1000 / min));
    const goal = "To keep enough replicas for this load, and not scale on the lag that a rebalance leaves";
    return [
      remedy ? { goal, ...remedy } : ["Give the pool a fixed size: its lag does not show how many replicas it needs."],
    ];
  },
});

/** Rounds up to one significant digit. */
function roundedUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return Math.ceil(value / unit) * unit;
}

/** The fewest members with which the busiest has time to spare. Infinity if the lab cannot tell, or none are enough. */
function membersToKeepUp(proc: MemberProcess, atMs: number, flaps: Flap[], group: ExplainedGroup): number {
  const app = proc.source.knowsCode ? appOf(proc, group.scenario) : undefined;
  const topics = group.topicsAt(proc.topics, atMs);
  // The arithmetic holds only for even partitions, and for records that are processed once and one at a time.
  if (!app || app.workers || app.failures || topics.some(({ weights }) => weights)) return Infinity;
  const wasSlowed = group.faults.some(
    (span) => effectOn("polling", span.fault) === "slows" && flaps.some(({ up }) => during(span, up.atMs)),
  );
  const { recordMs: worstMs, commitMs } = workloadOf(proc, group);
  const recordMs = wasSlowed ? worstMs : meanRecordMs(app.record) + (app.commit === "per-record" ? commitMs : 0);
  for (let count = 1; topics.some(({ partitions }) => count <= partitions); count++) {
    const rate = sum(topics.map((topic) => (Math.ceil(topic.partitions / count) * topic.rate) / topic.partitions));
    if (rate * recordMs <= 1000 * BUSY_SHARE) return count;
  }
  return Infinity;
}
