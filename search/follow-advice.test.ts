import { expect, test } from "vitest";
import { followAdvice } from "./follow-advice.ts";

test("in 40 random runs with one fault, the advised settings are accepted and end the eviction", () => {
  const trials = Array.from({ length: 40 }, (_, index) => followAdvice(index + 1));
  expect(trials.find(({ failure }) => failure)?.failure).toBeUndefined();
  expect(trials.filter(({ evicted }) => evicted).length).toBeGreaterThan(8);
});
