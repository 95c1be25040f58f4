import { describe, expect, it } from "vitest";
import { seededRandom } from "../../ports/random.ts";
import type { TopicPartitions } from "../partitions.ts";
import { SERVER_ASSIGNOR_NAMES } from "../settings.ts";
import { TargetAssignment } from "./server.ts";
import { ChangingGroup, needlessLosses } from "./testing.ts";

const a = (...partitions: number[]): TopicPartitions => [{ topic: "a", partitions }];
const counts = (byTopic: Record<string, number>) => new Map(Object.entries(byTopic));

function groupOf(...memberIds: string[]): TargetAssignment {
  const target = new TargetAssignment();
  for (const id of memberIds) target.setMember(id, null, ["a"]);
  return target;
}

describe("uniform", () => {
  it("fills a fresh group in runs, with the extra partition last", () => {
    const changed = groupOf("A", "B").assign("uniform", counts({ a: 5 }));
    expect(Object.fromEntries(changed)).toEqual({ A: a(0, 1), B: a(2, 3, 4) });
  });

  it("reports only the members that a join changed", () => {
    const target = groupOf("A", "B");
    target.assign("uniform", counts({ a: 3 }));
    target.setMember("C", null, ["a"]);
    expect(Object.fromEntries(target.assign("uniform", counts({ a: 3 })))).toEqual({ B: a(1), C: a(2) });
  });

  it("drops what does not exist or is taken from a seed", () => {
    const target = groupOf("A", "B");
    target.seed("A", a(3, 0));
    target.seed("B", [...a(-1, 3, 2, 2 ** 31 - 1), { topic: "z", partitions: [0] }]);
    expect(Object.fromEntries(target.assign("uniform", counts({ a: 4 })))).toEqual({ B: a(1, 2) });
    expect(target.targetOf("A")).toEqual(a(0, 3));
  });

  it("empties the targets when their topic goes", () => {
    const target = groupOf("A");
    target.assign("uniform", counts({ a: 2 }));
    expect(Object.fromEntries(target.assign("uniform", counts({})))).toEqual({ A: [] });
  });
});

it("range puts static members first, and is not sticky", () => {
  const target = groupOf("A");
  target.assign("range", counts({ a: 5 }));
  target.setMember("B", "pod-2", ["a"]);
  target.setMember("C", "pod-10", ["a"]);
  expect(Object.fromEntries(target.assign("range", counts({ a: 5 })))).toEqual({ C: a(0, 1), B: a(2, 3), A: a(4) });
});

describe.each(SERVER_ASSIGNOR_NAMES)("%s in a changing group", (assignor) => {
  it.each([true, false])("keeps its promises (identical subscriptions: %s)", (identical) => {
    for (let seed = 0; seed < 30; seed++) {
      const group = new ChangingGroup(seededRandom("server", seed), identical);
      const target = new TargetAssignment();
      let before = new Map<string, TopicPartitions>();
      for (let step = 0; step < 20; step++) {
        group.change();
        const restarted = new TargetAssignment();
        for (const id of before.keys()) if (!group.subscriptions.has(id)) target.removeMember(id);
        for (const [id, topics] of group.subscriptions) {
          target.setMember(id, null, topics);
          restarted.setMember(id, null, topics);
          restarted.seed(id, before.get(id) ?? []);
        }
        const changed = target.assign(assignor, group.counts);
        const after = new Map(
          [...group.subscriptions.keys()].map((id) => [id, changed.get(id) ?? before.get(id) ?? []]),
        );

        const where = `seed ${seed}, step ${step}`;
        expect(group.ownershipFaults(after), where).toEqual([]);
        expect(restarted.assign(assignor, group.counts), where).toEqual(changed);
        for (const [id, partitions] of changed) expect(partitions, where).not.toEqual(before.get(id) ?? []);
        expect(target.assign(assignor, group.counts).size, where).toBe(0);
        if (assignor === "uniform") expect(group.balanceFaults(after), where).toEqual([]);
        if (assignor === "uniform" && identical) expect(needlessLosses(before, after), where).toBe(0);
        before = after;
      }
    }
  });
});
