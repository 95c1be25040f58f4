// The coordinator's assignors under KIP-848.
import { isDeepStrictEqual } from "node:util";
import { compareStrings, sortPartitions, type TopicPartitions } from "../partitions.ts";
import type { ServerAssignorName } from "../settings.ts";
import { rankInOrder, setOwner, staticFirst, subscribersByTopic } from "./group.ts";
import { assignRanges } from "./range.ts";
import { assignUniformDiffering, assignUniformIdentical, type TargetMember, type TargetTopic } from "./uniform.ts";

/**
 * One group's target assignment. Tell it of each change of membership, and call `assign` when a new target is due.
 * It keeps its state between calls, so that a join costs about what it moves.
 */
export class TargetAssignment {
  /** In order of joining, which stands in for the hash order in which Kafka visits them. */
  readonly #members = new Map<string, TargetMember>();
  readonly #topics = new Map<string, TargetTopic>();
  readonly #subscriberCounts = new Map<string, number>();
  /** Members whose `held` may differ from their `target`, or hold a topic that they no longer subscribe to. */
  readonly #touched = new Set<TargetMember>();
  readonly #seeded = new Set<TargetMember>();

  /** Adds a member or changes its subscription. `topics` includes what its regular expression resolved to. */
  setMember(memberId: string, groupInstanceId: string | null, topics: Iterable<string>): void {
    const member = this.#members.get(memberId) ?? this.#add(memberId);
    member.groupInstanceId = groupInstanceId;
    this.#subscribe(member, new Set(topics));
    this.#touched.add(member);
  }

  /**
   * Sets a member's target directly: after a restart, after a migration, or when it replaces a static member. The next
   * `assign` starts from this target, without any partition that does not exist or that another member has.
   */
  seed(memberId: string, target: TopicPartitions): void {
    const member = this.#members.get(memberId);
    if (!member) throw new Error(`A target was seeded for ${memberId}, which is no member`);
    this.#releaseAll(member);
    member.target = sortPartitions(target);
    this.#seeded.add(member);
    this.#touched.add(member);
  }

  removeMember(memberId: string): void {
    const member = this.#members.get(memberId);
    if (!member) return;
    this.#releaseAll(member);
    this.#subscribe(member, new Set());
    this.#members.delete(memberId);
    this.#touched.delete(member);
    this.#seeded.delete(member);
  }

  /** As of the last `assign` or `seed`, sorted. Empty for a new or unknown member. */
  targetOf(memberId: string): TopicPartitions {
    return this.#members.get(memberId)?.target ?? [];
  }

  /** Returns the targets that changed, by member id. Topics missing from `partitionCounts` are not assigned. */
  assign(assignor: ServerAssignorName, partitionCounts: ReadonlyMap<string, number>): Map<string, TopicPartitions> {
    this.#resizeTopics(partitionCounts);
    for (const member of this.#seeded) this.#adoptSeed(member);
    this.#seeded.clear();
    for (const member of this.#touched) {
      for (const topic of member.held.keys()) if (!member.topics.has(topic.name)) this.#release(member, topic);
    }

    const members = [...this.#members.values()];
    if (assignor === "range") members.sort(staticFirst);
    const identical = [...this.#subscriberCounts.values()].every((count) => count === members.length);
    const subscribers = identical ? null : subscribersByTopic(members);
    const topics = [...this.#topics.values()].sort((a, b) => compareStrings(a.name, b.name));
    for (const topic of topics) topic.subscribers = subscribers?.get(topic.name) ?? members;

    if (assignor === "range") {
      for (const topic of topics) assignRanges(topic, this.#give);
    } else if (identical) {
      assignUniformIdentical(members, topics, this.#give);
    } else {
      rankInOrder(members);
      assignUniformDiffering(topics, this.#give);
    }
    return this.#publish();
  }

  #add(memberId: string): TargetMember {
    const member: TargetMember = {
      memberId,
      groupInstanceId: null,
      rank: 0,
      load: 0,
      topics: new Set(),
      held: new Map(),
      target: [],
    };
    this.#members.set(memberId, member);
    return member;
  }

  #subscribe(member: TargetMember, topics: ReadonlySet<string>): void {
    for (const name of topics) this.#countSubscriber(name, 1);
    for (const name of member.topics) this.#countSubscriber(name, -1);
    member.topics = topics;
  }

  #countSubscriber(name: string, change: number): void {
    const count = (this.#subscriberCounts.get(name) ?? 0) + change;
    if (count > 0) this.#subscriberCounts.set(name, count);
    else this.#subscriberCounts.delete(name);
  }

  #resizeTopics(partitionCounts: ReadonlyMap<string, number>): void {
    for (const name of this.#subscriberCounts.keys()) {
      if (!this.#topics.has(name)) this.#topics.set(name, { name, owners: [], subscribers: [] });
    }
    for (const topic of this.#topics.values()) {
      const { name, owners } = topic;
      const count = this.#subscriberCounts.has(name) ? (partitionCounts.get(name) ?? 0) : 0;
      while (owners.length < count) owners.push(null);
      while (owners.length > count) {
        this.#give(topic, owners.length - 1, null);
        owners.pop();
      }
      if (count === 0) this.#topics.delete(name);
    }
  }

  #adoptSeed(member: TargetMember): void {
    for (const { topic: name, partitions } of member.target) {
      const topic = this.#topics.get(name);
      if (!topic || !member.topics.has(name)) continue;
      for (const partition of partitions) if (topic.owners[partition] === null) this.#give(topic, partition, member);
    }
  }

  #releaseAll(member: TargetMember): void {
    for (const topic of member.held.keys()) this.#release(member, topic);
  }

  #release(member: TargetMember, topic: TargetTopic): void {
    for (const partition of member.held.get(topic) ?? []) this.#give(topic, partition, null);
  }

  readonly #give = (topic: TargetTopic, partition: number, member: TargetMember | null): void => {
    const previous = topic.owners[partition];
    if (previous === member) return;
    setOwner(topic, partition, member);
    if (previous) {
      const held = previous.held.get(topic);
      held?.delete(partition);
      if (held?.size === 0) previous.held.delete(topic);
      this.#touched.add(previous);
    }
    if (member) {
      member.held.set(topic, (member.held.get(topic) ?? new Set<number>()).add(partition));
      this.#touched.add(member);
    }
  };

  #publish(): Map<string, TopicPartitions> {
    const changed = new Map<string, TopicPartitions>();
    for (const member of this.#touched) {
      const target = sortPartitions(
        Array.from(member.held, ([{ name }, held]) => ({ topic: name, partitions: [...held] })),
      );
      if (isDeepStrictEqual(target, member.target)) continue;
      member.target = target;
      changed.set(member.memberId, target);
    }
    this.#touched.clear();
    return changed;
  }
}
