// Steps that the client's sticky assignor and the broker's uniform assignor share when subscriptions differ.
import { type Member, setOwner, type Topic } from "./group.ts";

/** Of equally loaded subscribers, the one with the lowest rank is chosen. */
export function leastLoaded<M extends Member>({ subscribers }: Topic<M>): M {
  return subscribers.reduce((least, member) => (member.load < least.load ? member : least));
}

/** Gives each unowned partition to the subscriber that is least loaded by then. */
export function fillLeastLoaded<M extends Member>(topic: Topic<M>): void {
  topic.owners.forEach((owner, partition) => {
    if (!owner) setOwner(topic, partition, leastLoaded(topic));
  });
}

/** Whether an owner has at least two partitions more than some subscriber. */
export function isUneven(topic: Topic): boolean {
  const { load } = leastLoaded(topic);
  return topic.owners.some((owner) => owner !== null && owner.load > load + 1);
}
