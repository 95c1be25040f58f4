import { expect, test } from "vitest";
import { play } from "../runner/testing.ts";
import { findProblems, searchSeed } from "./check.ts";
import { findContradictions } from "./contradictions.ts";
import { stuckGroups } from "./stuck-groups.ts";

test.each([1, 51, 101, 151])(
  "50 random groups from seed %i keep the invariants, settle, and are told of consistently",
  (first) => {
    const failures = Array.from({ length: 50 }, (_, index) => searchSeed(first + index)).filter(
      (found) => found !== null,
    );
    expect(failures[0]).toBeUndefined();
  },
);

test("a group that never settles is found", () => {
  const stuck = `
duration: 60s
topics: { a: { partitions: 2 } }
members: { p: { count: 2 } }
timeline: [{ at: 10s, do: stall, target: p-0 }, { at: 11s, do: scale, target: p, to: 3 }]
expect: { unrecovered: 0 }`;
  expect(findProblems(play(stuck))).toEqual(["unrecovered is 2, expected 0", "group lab did not settle"]);
});

test("a cost that contradicts the summary is found, and so is a text with a missing value", () => {
  const run = play(`
duration: 80s
topics: { a: { partitions: 2 } }
members: { p: { count: 2 } }
timeline: [{ at: 10s, do: kill, target: p-0 }]`);
  expect(findContradictions(run)).toEqual([]);
  const [finding] = run.summary.findings;
  finding.cost = { rebalances: 2, pausedPartitionSeconds: 1, duplicates: 0 };
  finding.message = "undefined was killed.";
  const found = findContradictions(run).join("\n");
  for (const part of [
    "rebalances of crash is 2",
    "its fault alone paused",
    "summary.findings.message",
    "terminal",
    "page",
  ])
    expect(found).toContain(part);
});

test.each([
  ["a downgrade by static members", "consumer", "classic", "$member", ["lab"]],
  ["a downgrade by dynamic members", "consumer", "classic", null, []],
  ["an upgrade of a stable group", "classic", "consumer", "$member", []],
])("%s is excused only if Kafka misses new partitions after it", (_, from, to, instanceId, stuck) => {
  const run = play(`
duration: 80s
topics: { a: { partitions: 2 } }
members: { p: { count: 2, config: { group.protocol: ${from}, group.instance.id: ${instanceId}, metadata.max.age.ms: 5000 } } }
timeline:
  - { at: 20s, do: rollout, target: p, down: 1s, every: 10s, config: { group.protocol: ${to} } }
  - { at: 50s, do: partitions, topic: a, to: 4 }`);
  expect([stuckGroups(run.observed), run.summary.metrics.unownedPartitions]).toEqual([stuck, 2 * stuck.length]);
});
