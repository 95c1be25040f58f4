// How a topic's records are divided among its partitions.
import { sum } from "../util/collections.ts";
import type { TopicSpec } from "./scenario.ts";

export function weightOf({ weights }: Pick<TopicSpec, "weights">, partition: number): number {
  return weights?.[partition] ?? 1;
}

/** The sum of the weights of the first `partitions` partitions. */
export function totalWeight({ weights }: Pick<TopicSpec, "weights">, partitions: number): number {
  const given = Object.entries(weights ?? {}).filter(([partition]) => Number(partition) < partitions);
  return partitions + sum(given.map(([, weight]) => weight - 1));
}

export function largestWeight(topic: Pick<TopicSpec, "weights">): number {
  return Object.values(topic.weights ?? {}).reduce((most, weight) => Math.max(most, weight), 1);
}

/** Returns a function that gives the records a second of one partition of these topics. */
export function partitionRates(topics: TopicSpec[]): (place: { topic: string; partition: number }) => number {
  const byName = new Map(topics.map((spec) => [spec.name, { spec, total: totalWeight(spec, spec.partitions) }]));
  return ({ topic, partition }) => {
    const entry = byName.get(topic);
    return entry ? (weightOf(entry.spec, partition) * entry.spec.rate) / entry.total : 0;
  };
}
