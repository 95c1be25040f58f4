import { setOwner, type Topic } from "./group.ts";

/** Cycles through the members, continuing from one topic to the next, and skips members that do not subscribe. */
export function assignRoundRobin(topics: readonly Topic[]): void {
  let lastRank = -1;
  for (const topic of topics) {
    const { owners, subscribers } = topic;
    const next = subscribers.findIndex(({ rank }) => rank > lastRank);
    for (let partition = 0; partition < owners.length; partition++) {
      setOwner(topic, partition, subscribers[(Math.max(next, 0) + partition) % subscribers.length] ?? null);
    }
    lastRank = owners.at(-1)?.rank ?? lastRank;
  }
}
