// A partition that by itself gets more records than one member can process.
import { busiestRate } from "../../model/weights.ts";
import { partitionName } from "../../protocol/partitions.ts";
import { highest } from "../../util/collections.ts";
import { listed, percent, plural } from "../wording.ts";
import { ownSlowdowns } from "./load-advice.ts";
import { describeLagRise, describePace, describeSlotsNeeded, perSecond } from "./load-phrases.ts";
import { type HotPartition, overloadOccurrence, overloadsOf } from "./overloads.ts";
import { findingRule } from "./rule.ts";
import { proposeWorkers } from "./worker-advice.ts";

/** Workers are proposed with this much to spare, since a member at its limit never catches up. */
const SPARE = 1.25;

export const hotPartition = findingRule({
  detect(group) {
    const overloads = overloadsOf(group).filter(({ limit }) => limit === "hot-partition");
    const worst = highest(overloads, ({ lagRise }) => lagRise);
    if (!worst) return [];
    const hottest = highest(worst.load.hot, ({ rate, owner }) => rate / owner.capacity) as HotPartition;
    const occurrences = overloads.map((each) =>
      overloadOccurrence(
        each,
        each.load.hot.map(({ owner }) => owner),
      ),
    );
    const loads = overloads.map(({ load }) => load);
    const scaleOuts = group.controllers.scalings.filter(
      ({ from, to, atMs }) => to > from && overloads.some(({ startMs, endMs }) => atMs > startMs && atMs <= endMs),
    );
    const mostReplicas = highest(scaleOuts, ({ to }) => to)?.to;
    return [{ kind: "hot-partition", occurrences, weight: worst.lagRise, worst, hottest, loads, mostReplicas }];
  },
  describe({ worst, hottest, mostReplicas }) {
    const { topic, partition, rate, share, owner } = hottest;
    const { hot, arrivalRate, capacity } = worst.load;
    const others = hot.filter((each) => each !== hottest).map((each) => partitionName(each.topic, each.partition));
    return [
      `${partitionName(topic, partition)} is hot: it got ${perSecond(rate)} records a second, ${percent(share)} of its topic, but ${describePace(owner)} one member can process only ${perSecond(owner.capacity)}.`,
      others.length > 0 ? `So ${others.length === 1 ? "is" : "are"} ${listed(others)}.` : null,
      arrivalRate > capacity
        ? `The whole group was too slow as well: it can process ${perSecond(capacity)} of the ${perSecond(arrivalRate)} records that arrive each second.`
        : null,
      describeLagRise(worst),
      mostReplicas
        ? `The autoscaler took the pool to ${plural(mostReplicas, "replica")} for this lag, but no number of replicas would remove it.`
        : null,
    ];
  },
  advise({ hottest, loads }, group) {
    const dependency = loads.find((load) => load.dependency)?.dependency;
    const needs = loads.flatMap(({ topics, members, hot }) =>
      hot.map(({ owner }) => Math.ceil((SPARE * busiestRate(topics, members.length) * owner.recordMs) / 1000)),
    );
    const workers = highest(needs, (count) => count) as number;
    return [
      ["A partition has one owner, so more members do not help, and neither does another assignor."],
      ...ownSlowdowns(hottest.owner, hottest.rate),
      [
        "Give the producer a key that spreads these records, or process them faster. More partitions do not split one key.",
      ],
      dependency
        ? [`Processing them in parallel is not enough: ${describeSlotsNeeded(dependency)}.`]
        : proposeWorkers("To process one partition's records in parallel instead", hottest.owner.proc, workers, group),
    ];
  },
});
