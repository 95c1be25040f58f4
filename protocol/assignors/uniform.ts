// The broker's uniform assignor. Where Kafka's choice follows hash order, members go by rank and topics by name.
import type { TopicPartitions } from "../partitions.ts";
import { evenSplit, type Member, setOwner, type Topic, totalPartitions } from "./group.ts";
import { fillLeastLoaded, isUneven, leastLoaded } from "./least-loaded.ts";

export interface TargetMember extends Member {
  /** The target that was last returned to the coordinator. */
  target: TopicPartitions;
}

export type TargetTopic = Topic<TargetMember>;

interface Partition {
  topic: TargetTopic;
  partition: number;
}

/** Kafka's UniformHomogeneousAssignmentBuilder: members keep what fits their quota, and the rest is filled in runs. */
export function assignUniformIdentical(members: readonly TargetMember[], topics: readonly TargetTopic[]): void {
  const free = ownedBy(null, topics);
  const unfilled: { member: TargetMember; room: number }[] = [];
  const { low, extras } = evenSplit(totalPartitions(topics), members.length);
  let extrasLeft = extras;
  members.forEach((member, index) => {
    // An extra partition goes to a member that already has more than `low`, or otherwise to the last members.
    const hasExtra = extrasLeft > 0 && (member.load > low || members.length - index <= extrasLeft);
    if (hasExtra) extrasLeft--;
    const quota = hasExtra ? low + 1 : low;
    if (member.load < quota) unfilled.push({ member, room: quota - member.load });
    else if (member.load > quota) for (const surplus of ownedBy(member, topics).slice(quota)) free.push(surplus);
  });

  let next = 0;
  for (const { member, room } of unfilled) {
    for (const { topic, partition } of free.slice(next, next + room)) setOwner(topic, partition, member);
    next += room;
  }
}

function partitionsOf(owner: TargetMember | null, { owners }: TargetTopic): number[] {
  const partitions: number[] = [];
  for (let at = owners.indexOf(owner); at >= 0; at = owners.indexOf(owner, at + 1)) partitions.push(at);
  return partitions;
}

function ownedBy(member: TargetMember | null, topics: readonly TargetTopic[]): Partition[] {
  return topics.flatMap((topic) => partitionsOf(member, topic).map((partition) => ({ topic, partition })));
}

/** Kafka stops here, balanced or not. */
const MAX_PASSES = 16;

/** Kafka's UniformHeterogeneousAssignmentBuilder. Topics with the most partitions per subscriber go first. */
export function assignUniformDiffering(topics: readonly TargetTopic[]): void {
  const share = ({ owners, subscribers }: TargetTopic): number => owners.length / subscribers.length;
  const sorted = topics.toSorted((a, b) => share(b) - share(a) || a.subscribers.length - b.subscribers.length);
  for (const topic of sorted) fillLeastLoaded(topic);
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    let moved = false;
    for (const topic of sorted) {
      if (!isUneven(topic)) continue;
      balanceTopic(topic);
      moved = true;
    }
    if (!moved) return;
  }
}

/** The most loaded owners give their highest partitions to the least loaded subscribers, a level at a time. */
function balanceTopic(topic: TargetTopic): void {
  const waiting = topic.subscribers
    .map((member) => ({ member, partitions: partitionsOf(member, topic) }))
    .filter(({ partitions }) => partitions.length > 0)
    .sort((a, b) => a.member.load - b.member.load);
  let donors: typeof waiting = [];
  while (donors.length + waiting.length > 0) {
    const level = (donors[0] ?? waiting.at(-1))?.member.load;
    while (waiting.length > 0 && waiting.at(-1)?.member.load === level) donors.push(...waiting.splice(-1));
    for (const { member, partitions } of donors) {
      const partition = partitions.pop();
      const least = leastLoaded(topic);
      if (partition === undefined || member.load <= least.load + 1) return;
      setOwner(topic, partition, least);
    }
    donors = donors.filter(({ partitions }) => partitions.length > 0);
  }
}
