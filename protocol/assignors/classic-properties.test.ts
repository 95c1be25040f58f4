import { describe, expect, it } from "vitest";
import { seededRandom } from "../../ports/random.ts";
import { decodeAssignment } from "../consumer-protocol.ts";
import { partitionNames, subtract, type TopicPartitions } from "../partitions.ts";
import type { AssignorName } from "../settings.ts";
import { assignGroup } from "./classic.ts";
import { ChangingGroup, joinedMember, needlessLosses } from "./testing.ts";

type Assignment = Map<string, TopicPartitions>;

function round(assignor: AssignorName, group: ChangingGroup, before: Assignment): Assignment {
  const members = Array.from(group.subscriptions, ([memberId, topics]) =>
    joinedMember(assignor, memberId, topics, { partitions: before.get(memberId) ?? [], generation: 1 }),
  );
  const { assignments } = assignGroup(assignor, members, group.counts);
  return new Map(assignments.map(({ memberId, assignment }) => [memberId, decodeAssignment(assignment).partitions]));
}

function cooperativeRound(group: ChangingGroup, before: Assignment, where: string): Assignment {
  const after = round("cooperative-sticky", group, before);
  const owned = new Set(partitionNames([...after.keys()].flatMap((id) => before.get(id) ?? [])));
  const gained = [...after].flatMap(([id, set]) => partitionNames(subtract(set, before.get(id) ?? [])));
  expect(
    gained.filter((name) => owned.has(name)),
    where,
  ).toEqual([]);
  return after;
}

describe.each([true, false])("in a changing group (identical subscriptions: %s)", (identical) => {
  function play(rebalance: (group: ChangingGroup, before: Assignment, where: string) => Assignment): void {
    for (let seed = 0; seed < 30; seed++) {
      const group = new ChangingGroup(seededRandom("classic", seed), identical);
      let assignment: Assignment = new Map();
      for (let step = 0; step < 20; step++) {
        group.change();
        const where = `seed ${seed}, step ${step}`;
        assignment = rebalance(group, assignment, where);
        expect(group.ownershipFaults(assignment), where).toEqual([]);
      }
    }
  }

  function expectBalancedAndSticky(group: ChangingGroup, before: Assignment, after: Assignment, where: string): void {
    expect(group.balanceFaults(after), where).toEqual([]);
    expect(round("sticky", group, after), where).toEqual(after);
    if (identical) expect(needlessLosses(before, after), where).toBe(0);
  }

  it.each(["range", "roundrobin"] as const)("%s gives each partition to one subscriber", (assignor) => {
    play((group, before) => round(assignor, group, before));
  });

  it("sticky is balanced and moves nothing needlessly", () => {
    play((group, before, where) => {
      const after = round("sticky", group, before);
      expectBalancedAndSticky(group, before, after, where);
      return after;
    });
  });

  it("cooperative-sticky never hands over an owned partition, and settles", () => {
    play((group, before, where) => {
      let after = cooperativeRound(group, cooperativeRound(group, before, where), where);
      // With differing subscriptions the second round may revoke again, as the Java client's does on the same input.
      if (!identical) after = cooperativeRound(group, after, where);
      expectBalancedAndSticky(group, before, after, where);
      return after;
    });
  });
});
