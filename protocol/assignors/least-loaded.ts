// Steps that the client's sticky assignor and the broker's uniform assignor share when subscriptions differ.
import { type Member, type SetOwner, setOwner, type Topic } from "./group.ts";
import { LoadHeap } from "./load-heap.ts";

/** Gives each unowned partition to the subscriber that is least loaded by then. */
export function fillLeastLoaded<M extends Member>(topic: Topic<M>, give: SetOwner<M> = setOwner): void {
  if (!topic.owners.includes(null)) return;
  const heap = new LoadHeap(topic.subscribers);
  for (let partition = 0; partition < topic.owners.length; partition++) {
    if (topic.owners[partition]) continue;
    const member = heap.least;
    give(topic, partition, member);
    heap.rose(member);
  }
}

/** Whether an owner has at least two partitions more than some subscriber. */
export function isUneven({ owners, subscribers }: Topic): boolean {
  let least = Infinity;
  for (const { load } of subscribers) if (load < least) least = load;
  return owners.some((owner) => owner !== null && owner.load > least + 1);
}

/** Moves a partition between two members of the heap. */
export function movePartition<M extends Member>(
  heap: LoadHeap<M>,
  topic: Topic<M>,
  partition: number,
  to: M,
  give: SetOwner<M> = setOwner,
): void {
  const from = topic.owners[partition];
  give(topic, partition, null);
  if (from) heap.fell(from);
  give(topic, partition, to);
  heap.rose(to);
}
