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

/** The records a second of each partition of the topic. */
export function ratesOf(topic: TopicSpec): number[] {
  const total = totalWeight(topic, topic.partitions);
  return Array.from({ length: topic.partitions }, (_, partition) => (weightOf(topic, partition) * topic.rate) / total);
}

/** The most that one of this many members may get a second: the larger share of each topic, and its heaviest partitions. */
export function busiestRate(topics: TopicSpec[], members: number): number {
  return sum(
    topics.map((topic) => {
      const share = Math.ceil(topic.partitions / members);
      if (!topic.weights) return (share * topic.rate) / topic.partitions;
      const heaviestFirst = ratesOf(topic).sort((a, b) => b - a);
      return sum(heaviestFirst.slice(0, share));
    }),
  );
}
