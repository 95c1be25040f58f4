import { expect, it } from "vitest";
import { findBoundary } from "./boundary.ts";

it.each([0.002, 5, 599, 600, 1e5])("brackets a boundary to 1% from a guess of %d", async (guess) => {
  const { holds, breaks } = await findBoundary(async (value) => value > 600, guess, [0.001, 1e6]);
  expect(holds).toBeGreaterThanOrEqual(594);
  expect(holds).toBeLessThanOrEqual(600);
  expect(breaks).toBeGreaterThan(600);
  expect(breaks).toBeLessThanOrEqual(606);
});

it("says so when the range holds no boundary", async () => {
  expect(await findBoundary(async () => true, 5, [1, 100])).toEqual({ holds: null, breaks: 1 });
  expect(await findBoundary(async () => false, 5, [1, 100])).toEqual({ holds: 100, breaks: null });
});
