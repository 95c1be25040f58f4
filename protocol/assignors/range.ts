import { evenSplit, type Member, setOwner, type Topic } from "./group.ts";

/** Subscribers take consecutive blocks, the longer blocks first. The client's and the broker's `range` agree on this. */
export function assignRanges<M extends Member>(topic: Topic<M>): void {
  const { low, extras } = evenSplit(topic.owners.length, topic.subscribers.length);
  let partition = 0;
  for (const [index, member] of topic.subscribers.slice(0, topic.owners.length).entries()) {
    const end = partition + low + (index < extras ? 1 : 0);
    for (; partition < end; partition++) setOwner(topic, partition, member);
  }
}
