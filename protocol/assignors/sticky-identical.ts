// The sticky assignor when all members subscribe to the same topics: Kafka's ConstrainedAssignmentBuilder.
import type { TopicClaims } from "./claims.ts";
import { evenSplit, type Member, setOwner, type Topic, totalPartitions } from "./group.ts";

/** If the partitions do not divide evenly, members that come earlier in `members` keep the extra ones. */
export function balanceIdentical(members: readonly Member[], claims: readonly TopicClaims[]): void {
  for (const { topic, disputes } of claims) {
    for (const [partition, { tied }] of disputes) if (tied) setOwner(topic, partition, null);
  }
  const topics = claims.map(({ topic }) => topic);
  const { low, extras } = evenSplit(totalPartitions(topics), members.length);
  releaseSurplus(topics, members, low, extras);

  const filler = new RoundRobinFiller(topics[0]?.subscribers ?? [], low);
  for (const topic of topics) filler.fill(topic);
}

/** A member keeps its lowest partition numbers, so that what it keeps is spread over the topics. */
function releaseSurplus(topics: readonly Topic[], members: readonly Member[], low: number, extras: number): void {
  const overQuota = new Map<number, { quota: number; held: { topic: Topic; partition: number }[] }>();
  let extrasLeft = extras;
  for (const { load, rank } of members) {
    const quota = load > low && extrasLeft-- > 0 ? low + 1 : low;
    if (load > quota) overQuota.set(rank, { quota, held: [] });
  }
  if (overQuota.size === 0) return;

  for (const topic of topics) {
    topic.owners.forEach((owner, partition) => {
      if (owner && owner.load > low) overQuota.get(owner.rank)?.held.push({ topic, partition });
    });
  }
  for (const { quota, held } of overQuota.values()) {
    held.sort((a, b) => a.partition - b.partition);
    for (const { topic, partition } of held.slice(quota)) setOwner(topic, partition, null);
  }
}

/**
 * Assigns unowned partitions round-robin to the members that have fewer than `low`. Then each member gets at most one
 * more, in the order in which the members reached `low`.
 */
class RoundRobinFiller {
  #round: Member[];
  #next = 0;
  readonly #atLow: Member[];

  constructor(
    members: readonly Member[],
    private readonly low: number,
  ) {
    this.#round = members.filter(({ load }) => load < low);
    this.#atLow = members.filter(({ load }) => load === low);
  }

  fill(topic: Topic): void {
    for (let partition = 0; partition < topic.owners.length; partition++) {
      if (topic.owners[partition]) continue;
      if (this.#next === this.#round.length) this.#startRound();
      const member = this.#round[this.#next++] ?? null;
      setOwner(topic, partition, member);
      if (member?.load === this.low) this.#atLow.push(member);
    }
  }

  #startRound(): void {
    const below = this.#round.filter(({ load }) => load < this.low);
    this.#round = below.length > 0 ? below : this.#atLow;
    this.#next = 0;
  }
}
