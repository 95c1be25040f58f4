// Finds a size at which a group that lacks capacity keeps up.
import { LIMITS } from "../input/limits.ts";
import { meanRecordMs } from "../model/scenario.ts";
import { sum } from "../util/collections.ts";
import { fallsBehind } from "./breaking-points.ts";
import type { Lab } from "./events.ts";
import type { Experiment } from "./experiment.ts";
import { hasWeights, whyNotMoreConsumers } from "./load-limits.ts";
import { busiestPair, steady } from "./probes.ts";
import type { Setup } from "./setup.ts";

/** A size is proposed with this much to spare, since a group at its limit never catches up. */
export const SPARE = 1.2;

export interface NeededSize {
  replicas: number;
  /** Of the largest topic. */
  partitions: number;
  /** The topics that need more partitions to get there. */
  grownTopics: string[];
  experiment: Experiment;
}

export async function sizeNeeded({ play }: Lab, setup: Setup): Promise<NeededSize | null> {
  if (whyNotMoreConsumers(setup, 1 / SPARE)) return null;
  const { concurrency, topics } = setup;
  const recordMs = meanRecordMs(setup.record) * SPARE;
  const largest = Math.max(...Object.values(topics).map(({ partitions }) => partitions));
  const pair = await busiestPair(play, setup);
  // Other pools may read some of the topics, so the pool's load is also bounded through its busiest member.
  const busiestRate = pair.topics.topic.rate / pair.replicas;
  const rate = Math.min(
    sum(Object.values(topics).map((topic) => topic.rate)),
    busiestRate * setup.replicas * concurrency,
  );
  const fewest = Math.max(setup.replicas + 1, Math.ceil((rate * recordMs) / 1000 / concurrency));
  for (let replicas = fewest; replicas * concurrency <= LIMITS.members; replicas = Math.ceil(replicas * 1.02)) {
    const members = replicas * concurrency;
    // How the keys of a topic with weights would spread over more partitions is not known.
    if (members > largest && hasWeights(setup)) return null;
    const partitions = Math.max(largest, members);
    const grownTopics = members > largest ? Object.keys(topics).filter((name) => topics[name]?.rate) : [];
    const grown = grownTopics.map((name) => [name, { ...topics[name], partitions }]);
    const sized = await busiestPair(play, { ...setup, replicas, topics: { ...topics, ...Object.fromEntries(grown) } });
    if (!(await fallsBehind(play, sized, recordMs)))
      return { replicas, partitions, grownTopics, experiment: steady(sized, recordMs) };
  }
  return null;
}
