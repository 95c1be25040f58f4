import { expect, test } from "vitest";
import { findProblems, searchSeed } from "./check.ts";

test("200 random groups keep the invariants, and settle once their faults end", () => {
  const failures = Array.from({ length: 200 }, (_, index) => searchSeed(index + 1)).filter((found) => found !== null);
  expect(failures[0]).toBeUndefined();
});

test("a group that never settles is found", () => {
  const stuck = `
duration: 60s
topics: { a: { partitions: 2 } }
members: { p: { count: 2 } }
timeline: [{ at: 10s, do: stall, target: p-0 }, { at: 11s, do: scale, target: p, to: 3 }]
expect: { unrecovered: 0 }`;
  expect(findProblems(stuck, 1)).toEqual(["unrecovered is 2, expected 0", "group lab did not settle"]);
});
