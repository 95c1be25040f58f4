import fc from "fast-check";
import { expect, test } from "vitest";
import { RECOVERY_PARTS } from "../../model/metrics.ts";
import { sum } from "../../util/collections.ts";
import { playSteps } from "../testing.ts";
import { samplesOf } from "./metrics.ts";

/** Heartbeats then fall on whole seconds. */
const IN_STEP = ["quietFor=0"];

test("a crash is mostly detection", () => {
  const { recoveryParts, detectionMs } = playSteps(["at: 3s, do: kill, target: worker-1"]).summary.metrics;
  expect(recoveryParts.detectionMs).toMatchObject({ count: 6, max: detectionMs.max });
  expect(recoveryParts.restMs.max).toBeLessThan(10);
});

test("after a clean leave the next owner waits for its heartbeat", () => {
  const { recoveryParts } = playSteps(["at: 3300ms, do: stop, target: worker-1"], IN_STEP).summary.metrics;
  expect(recoveryParts.detectionMs.max).toBe(0);
  expect(recoveryParts.notificationMs.max).toBeCloseTo(700, -2);
});

test("a blocked member is barrier wait for the others", () => {
  const steps = ["at: 3s, do: stall, target: worker-1, for: 6s", "at: 3900ms, do: scale, target: worker, to: 4"];
  expect(playSteps(steps, IN_STEP).summary.metrics.recoveryParts.barrierMs.max).toBeCloseTo(5000, -2);
});

test("a leader that dies before its SyncGroup is sync for the others", () => {
  const steps = [
    "at: 2s, do: latency, target: leader, delay: 100ms",
    "at: 4s, do: scale, target: worker, to: 4",
    "at: 4s, when: completing-rebalance, do: kill, target: leader",
  ];
  expect(playSteps(steps).summary.metrics.recoveryParts.syncMs.max).toBeCloseTo(6000, -2);
});

test("both callbacks count", () => {
  const set = ["members.worker.app.onRevoke=300ms", "members.worker.app.onAssign=200ms"];
  const { recoveryParts } = playSteps(["at: 3s, do: stop, target: worker-1"], set).summary.metrics;
  expect(recoveryParts.callbacksMs.min).toBe(500);
});

test("a pause that heals by itself is all rest", () => {
  const { recoveryParts } = playSteps(["at: 3s, do: pause, target: worker-1, for: 2s"]).summary.metrics;
  expect(recoveryParts.restMs).toMatchObject({ min: 2000, max: 2000 });
});

test("the parts of every outage add up to it, to the microsecond", () => {
  const action = fc.constantFrom(
    "kill",
    "restart, down: 2s",
    "pause, for: 7s",
    "stall, for: 12s",
    "isolate, for: 8s",
    "latency, delay: 77ms, jitter: 31ms",
  );
  const step = fc
    .tuple(fc.integer({ min: 2_000, max: 12_000 }), action)
    .map(([atMs, what]) => `at: ${atMs}ms, do: ${what}`);
  const assignor = fc.constantFrom("range", "cooperative-sticky");
  const microseconds = (timeMs = NaN): number => Math.round(timeMs * 1000);
  let outages = 0;
  const addsUp = (steps: string[], strategy: string): void => {
    const { observed } = playSteps(
      steps.map((each, index) => `${each}, target: worker-${index}`),
      [`partition.assignment.strategy=${strategy}`, "members.worker.app.onRevoke=33ms"],
    );
    const samples = samplesOf(observed);
    samples.recoveryMs.forEach(([wholeMs], index) => {
      const parts = RECOVERY_PARTS.map((part) => microseconds(samples[`recoveryParts.${part}`][index]?.[0]));
      expect(Math.min(...parts)).toBeGreaterThanOrEqual(0);
      expect(sum(parts)).toBe(microseconds(wholeMs));
      outages++;
    });
  };
  fc.assert(fc.property(fc.array(step, { minLength: 1, maxLength: 3 }), assignor, addsUp), { numRuns: 30, seed: 1 });
  expect(outages).toBeGreaterThan(100);
});
