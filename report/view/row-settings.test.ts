import { expect, test } from "vitest";
import { differencesOf } from "./row-settings.ts";

test("a row lists what it changes, and the first row what the others change", () => {
  const files = [
    "{ members: { w: { count: 2, config: { session.timeout.ms: 6000 } } }, timeline: [{ at: 3s, do: kill }] }",
    "{ members: { w: { count: 3, config: { group.protocol: consumer } } }, timeline: [{ at: 3s, do: kill }] }",
    "{ members: { w: { count: 2, config: { session.timeout.ms: 6000 } } }, timeline: [], expect: { rebalances: 0 } }",
  ];
  expect(differencesOf(files)).toEqual([
    ["session.timeout.ms=6000", "count=2", "step 1: { at: 3s, do: kill }"],
    ["session.timeout.ms not set", "group.protocol=consumer", "count=3"],
    ["no step 1"],
  ]);
});
