// The sticky assignor when subscriptions differ: the moves of Kafka's GeneralAssignmentBuilder.
import { claimantsOf, type TopicClaims } from "./claims.ts";
import type { ClassicMember, ClassicTopic } from "./classic-group.ts";
import { setOwner } from "./group.ts";
import { fillLeastLoaded, isUneven, leastLoaded } from "./least-loaded.ts";

export function balanceDiffering(members: readonly ClassicMember[], claims: readonly TopicClaims[]): void {
  const sorted = claims.toSorted((a, b) => a.topic.subscribers.length - b.topic.subscribers.length);
  const released = sorted.reduce((sum, { topic }) => sum + releaseUnsubscribed(topic), 0);
  const newest = members.reduce((max, { generation }) => Math.max(max, generation), -Infinity);
  const balancers = sorted.map((topicClaims) => new TopicBalancer(topicClaims, newest));
  for (const { topic } of sorted) fillLeastLoaded(topic);

  // Moving a partition that nobody had is free, so Kafka tries that first, unless a revocation is due anyway.
  if (released === 0) untilEven(balancers, "unclaimed");
  untilEven(balancers, "all");
}

function releaseUnsubscribed(topic: ClassicTopic): number {
  let released = 0;
  topic.owners.forEach((owner, partition) => {
    if (owner === null || owner.topics.has(topic.name)) return;
    setOwner(topic, partition, null);
    released++;
  });
  return released;
}

type Scope = "unclaimed" | "all";

/** This loop ends, because each move either narrows a gap in load, or undoes an earlier move without widening one. */
function untilEven(balancers: readonly TopicBalancer[], scope: Scope): void {
  let moves: number;
  do moves = balancers.reduce((sum, balancer) => sum + balancer.pass(scope), 0);
  while (moves > 0);
}

class TopicBalancer {
  readonly #topic: ClassicTopic;
  readonly #kept: (ClassicMember | null)[];
  /** Who had each moved partition before its first move. */
  readonly #origins = new Map<number, ClassicMember>();
  /** The moved partitions, by the ranks of their origin and their owner. */
  readonly #moved = new Map<number, Set<number>>();

  constructor(
    private readonly claims: TopicClaims,
    private readonly newestGeneration: number,
  ) {
    this.#topic = claims.topic;
    this.#kept = [...claims.topic.owners];
  }

  /** Offers each partition in turn to a member that has at least two fewer than its owner. Counts the moves. */
  pass(scope: Scope): number {
    const topic = this.#topic;
    if (!isUneven(topic)) return 0;
    let least = leastLoaded(topic);
    let moves = 0;
    for (let partition = 0; partition < topic.owners.length; partition++) {
      const from = topic.owners[partition];
      if (!from || from.load <= least.load + 1 || (scope === "unclaimed" && this.#kept[partition])) continue;
      const former = this.#formerOwner(partition);
      const to = former && from.load > former.load + 1 ? former : least;
      this.#move(partition, from, to);
      least = leastLoaded(topic);
      moves++;
    }
    return moves;
  }

  /** The latest claimant among those that missed a generation. */
  #formerOwner(partition: number): ClassicMember | undefined {
    return claimantsOf(this.claims, partition)
      .filter(({ generation, topics }) => generation < this.newestGeneration && topics.has(this.#topic.name))
      .sort((a, b) => b.generation - a.generation)[0];
  }

  /**
   * Undoes an earlier move in the opposite direction, so that two members do not swap partitions of one topic. Kafka
   * does this even when it widens the gap between the two, and can then loop forever. The lab does not.
   */
  #move(wanted: number, from: ClassicMember, to: ClassicMember): void {
    const origin = this.#origins.get(wanted) ?? from;
    const [undone] = origin.load > to.load ? this.#movedBetween(to, origin) : [];
    if (undone === undefined) {
      this.#movedBetween(origin, from).delete(wanted);
      if (origin !== to) this.#movedBetween(origin, to).add(wanted);
      this.#origins.set(wanted, origin);
    } else {
      this.#movedBetween(to, origin).delete(undone);
    }
    setOwner(this.#topic, undone ?? wanted, to);
  }

  #movedBetween(origin: ClassicMember, owner: ClassicMember): Set<number> {
    const key = origin.rank * 2 ** 26 + owner.rank;
    const partitions = this.#moved.get(key) ?? new Set();
    this.#moved.set(key, partitions);
    return partitions;
  }
}
