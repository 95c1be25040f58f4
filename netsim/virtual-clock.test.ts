import fc from "fast-check";
import { expect, test } from "vitest";
import { VirtualClock } from "./virtual-clock.ts";

test("timers fire by time, then in the order in which they were set, however they nest", () => {
  const delay = fc.constantFrom(0, 0, 0.125, 0.25, 0.25, 0.5, 1, 7);
  const property = fc.property(
    fc.array(fc.array(delay, { maxLength: 150, size: "max" }), { maxLength: 12 }),
    (bursts) => {
      const clock = new VirtualClock();
      const set = [];
      const fired = [];
      const burst = () => {
        for (const delayMs of bursts.pop() ?? []) {
          const timer = { dueMs: clock.nowMs() + delayMs, order: set.length };
          set.push(timer);
          clock.at(timer.dueMs, () => {
            if (fired.push({ ...timer, dueMs: clock.nowMs() }) % 7 === 0) burst();
          });
        }
      };
      burst();
      clock.advance(1_000);
      expect(fired).toEqual(set.sort((a, b) => a.dueMs - b.dueMs || a.order - b.order));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a cancelled timer does not fire", () => {
  const clock = new VirtualClock();
  const fired = [];
  const timers = [0, 0.25, 5, 6].map((timeMs) => clock.at(timeMs, () => fired.push(timeMs)));
  for (const timer of timers.slice(0, 3)) timer.cancel();
  clock.advance(10);
  expect(fired).toEqual([6]);
});
