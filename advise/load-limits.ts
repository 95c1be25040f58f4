// What a scenario's partition weights and shared dependencies mean for the advice on its size.
import { meanRecordMs, type TopicSpec } from "../model/scenario.ts";
import { totalWeight, weightOf } from "../model/weights.ts";
import { partitionName } from "../protocol/partitions.ts";
import { highest, sum } from "../util/collections.ts";
import type { Setup, Topic } from "./setup.ts";

/** The records a second of these partitions of the topic. */
export function rateOfPartitions(topic: Topic, partitions: number[]): number {
  const weighted = topic as Pick<TopicSpec, "weights">;
  const weight = sum(partitions.map((partition) => weightOf(weighted, partition)));
  return (weight * topic.rate) / totalWeight(weighted, topic.partitions);
}

export function hasWeights({ topics }: Setup): boolean {
  return Object.values(topics).some(({ weights }) => weights !== undefined);
}

/** Says why more consumers would not lower the busiest one's load to `share` of its time. Null if they may. */
export function whyNotMoreConsumers(setup: Setup, share: number): string | null {
  if (setup.app.uses !== undefined) return `More consumers help only while ${setup.app.uses} has a slot for each.`;
  const partitions = Object.entries(setup.topics)
    .filter(([, topic]) => topic.weights !== undefined)
    .flatMap(([name, topic]) =>
      Object.keys(topic.weights as object)
        .map(Number)
        .filter((partition) => partition < topic.partitions)
        .map((partition) => ({ name: partitionName(name, partition), rate: rateOfPartitions(topic, [partition]) })),
    );
  const hottest = highest(partitions, ({ rate }) => rate);
  if (!hottest || hottest.rate * meanRecordMs(setup.record) < 1000 * share) return null;
  return `More consumers would not help, since ${hottest.name} has that much load by itself: spread its keys, or make records quicker.`;
}
