// The coordinator's assignors under KIP-848.
import { isDeepStrictEqual } from "node:util";
import { sortPartitions, type TopicPartitions } from "../partitions.ts";
import type { ServerAssignorName } from "../settings.ts";
import { heldByMember, setOwner, staticFirst, subscribedTopics } from "./group.ts";
import { assignRanges } from "./range.ts";
import { assignUniformDiffering, assignUniformIdentical, type TargetMember, type TargetTopic } from "./uniform.ts";

/** One group's target assignment. Tell it of each change of membership, and call `assign` when a new target is due. */
export class TargetAssignment {
  /** In order of joining, which stands in for the hash order in which Kafka visits them. */
  readonly #members = new Map<string, TargetMember>();

  /** Adds a member or changes its subscription. `topics` includes what its regular expression resolved to. */
  setMember(memberId: string, groupInstanceId: string | null, topics: Iterable<string>): void {
    const target = this.targetOf(memberId);
    this.#members.set(memberId, { memberId, groupInstanceId, rank: 0, load: 0, topics: new Set(topics), target });
  }

  /**
   * Sets a member's target directly: after a restart, after a migration, or when it replaces a static member. The next
   * `assign` starts from this target, without any partition that does not exist or that an earlier member has.
   */
  seed(memberId: string, target: TopicPartitions): void {
    const member = this.#members.get(memberId);
    if (!member) throw new Error(`A target was seeded for ${memberId}, which is no member`);
    member.target = sortPartitions(target);
  }

  removeMember(memberId: string): void {
    this.#members.delete(memberId);
  }

  /** As of the last `assign` or `seed`, sorted. Empty for a new or unknown member. */
  targetOf(memberId: string): TopicPartitions {
    return this.#members.get(memberId)?.target ?? [];
  }

  /** Returns the targets that changed, by member id. Topics missing from `partitionCounts` are not assigned. */
  assign(assignor: ServerAssignorName, partitionCounts: ReadonlyMap<string, number>): Map<string, TopicPartitions> {
    const members = [...this.#members.values()];
    if (assignor === "range") members.sort(staticFirst);
    const { topics, identicalSubscriptions } = subscribedTopics(members, partitionCounts);
    keepTargets(members, topics);

    if (assignor === "range") for (const topic of topics) assignRanges(topic);
    else if (identicalSubscriptions) assignUniformIdentical(members, topics);
    else assignUniformDiffering(topics);

    const changed = new Map<string, TopicPartitions>();
    const held = heldByMember(topics);
    for (const member of members) {
      const target = held.get(member) ?? [];
      if (isDeepStrictEqual(target, member.target)) continue;
      member.target = target;
      changed.set(member.memberId, target);
    }
    return changed;
  }
}

/** Gives each member those partitions of its last target that still exist and that it still subscribes to. */
function keepTargets(members: TargetMember[], topics: TargetTopic[]): void {
  const byName = new Map(topics.map((topic) => [topic.name, topic]));
  for (const member of members) {
    member.load = 0;
    for (const { topic: name, partitions } of member.target) {
      const topic = byName.get(name);
      if (!topic || !member.topics.has(name)) continue;
      for (const partition of partitions) if (topic.owners[partition] === null) setOwner(topic, partition, member);
    }
  }
}
