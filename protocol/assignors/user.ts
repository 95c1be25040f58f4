// Runs a user's own assignor for a classic group, and checks what it returns.
import { append } from "../../util/collections.ts";
import type { JoinedMember, MemberAssignment } from "../messages.ts";
import { PartitionTable } from "../partition-table.ts";
import { partitionName } from "../partitions.ts";
import { cooperativeClaim, stickyClaim } from "./claims.ts";
import { type ClassicGroup, type ClassicMember, readGroup, writeAssignments } from "./classic-group.ts";
import { staticFirst } from "./group.ts";

/** Partition numbers by topic. */
type PartitionsByTopic = Record<string, number[]>;

export interface AssignorInput {
  /** Static members come first, by instance id, and then the others by member id. */
  members: { id: string; instanceId: string | null; topics: string[]; owned: PartitionsByTopic }[];
  /** The number of partitions of each subscribed topic. */
  partitions: Record<string, number>;
}

/** Returns each member's partitions, by member id. A member that is left out gets none. */
export type UserAssignor = (group: AssignorInput) => Record<string, PartitionsByTopic>;

/** The message completes a sentence that begins with the assignor's name. */
export class BadAssignment extends Error {}

/** Who had each partition. If several members claim one, the latest generation wins. */
function ownersOf({ members }: ClassicGroup, isEager: boolean): PartitionTable<ClassicMember> {
  const claims = members.map((member) => ({
    member,
    ...(isEager ? stickyClaim : cooperativeClaim)(member.subscription),
  }));
  const owners = new PartitionTable<ClassicMember>();
  for (const { member, partitions } of claims.sort((a, b) => a.generation - b.generation))
    for (const { topic, partitions: numbers } of partitions)
      for (const number of numbers) owners.set(topic, number, member);
  return owners;
}

function inputFor({ members, topics }: ClassicGroup, owners: PartitionTable<ClassicMember>): AssignorInput {
  const owned = new Map(members.map((member) => [member, new Map<string, number[]>()]));
  for (const { name, owners: slots } of topics) {
    for (const partition of slots.keys()) {
      const owner = owners.get(name, partition);
      if (owner?.topics.has(name)) append(owned.get(owner) as Map<string, number[]>, name, partition);
    }
  }
  return {
    members: members.toSorted(staticFirst).map((member) => ({
      id: member.memberId,
      instanceId: member.groupInstanceId,
      topics: [...member.topics].sort(),
      owned: Object.fromEntries(owned.get(member) ?? []),
    })),
    partitions: Object.fromEntries(topics.map(({ name, owners: slots }) => [name, slots.length])),
  };
}

function entriesOf(value: unknown, expected: string): [string, unknown][] {
  // Unlike a test of the prototype, this also tells a Map or a promise from an object of another realm.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind === "Object") return Object.entries(value as object);
  if (kind !== "Promise") throw new BadAssignment(`returned ${kind.toLowerCase()} in place of ${expected}`);
  // Its rejection would otherwise end the process before this error is shown.
  (value as Promise<unknown>).catch(() => {});
  throw new BadAssignment("returned a promise, and must be synchronous");
}

/** Writes the user's result to the group's `owners`. */
function readResult(result: unknown, group: ClassicGroup): void {
  const members = new Map(group.members.map((member) => [member.memberId, member]));
  const topics = new Map(group.topics.map((topic) => [topic.name, topic]));
  for (const [id, byTopic] of entriesOf(result, "an object with the member ids as keys")) {
    const member = members.get(id);
    if (!member) throw new BadAssignment(`named the member ${JSON.stringify(id)}, which is not in the group`);
    for (const [name, numbers] of entriesOf(byTopic, `an object with topics as keys, for ${id}`)) {
      if (!Array.isArray(numbers)) throw new BadAssignment(`gave ${id} no array of partitions for ${name}`);
      for (const number of numbers) {
        const owners = topics.get(name)?.owners ?? [];
        const partition = partitionName(name, number);
        if (typeof number !== "number") throw new BadAssignment(`gave a ${typeof number} as a partition of ${name}`);
        if (!member.topics.has(name))
          throw new BadAssignment(`gave ${partition} to ${id}, which does not subscribe to ${name}`);
        if (owners[number] === undefined) throw new BadAssignment(`assigned ${partition}, which does not exist`);
        if (owners[number])
          throw new BadAssignment(`assigned ${partition} twice, to ${owners[number].memberId} and ${id}`);
        owners[number] = member;
      }
    }
  }
}

/**
 * As `assignGroup`. Under the cooperative protocol, a partition that changes its owner is left out until that owner has
 * given it up, so one function serves both protocols. Throws `BadAssignment`, or whatever `assign` throws.
 */
export function assignByUser(
  assign: (group: AssignorInput) => unknown,
  isEager: boolean,
  members: readonly JoinedMember[],
  partitionCounts: ReadonlyMap<string, number>,
): { assignments: MemberAssignment[]; topics: string[] } {
  const group = readGroup(members, partitionCounts, staticFirst);
  const before = ownersOf(group, isEager);
  readResult(assign(inputFor(group, before)), group);
  for (const { name, owners } of group.topics) {
    for (const [partition, owner] of owners.entries()) {
      const holder = isEager ? undefined : before.get(name, partition);
      if (holder && holder !== owner) owners[partition] = null;
      else if (!owner) throw new BadAssignment(`gave ${partitionName(name, partition)} to no member`);
    }
  }
  return { assignments: writeAssignments(group), topics: group.topicNames };
}
