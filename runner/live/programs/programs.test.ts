import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { VirtualClock } from "../../../netsim/virtual-clock.ts";
import { CONSUMER_DEFAULTS } from "../../../protocol/settings.ts";
import { LossCheck } from "./loss-check.ts";
import { Programs } from "./programs.ts";

/** When a program that sees these events fails the run for not joining, in whole seconds. */
function failsAt(events: { atMs: number; type: string }[]): number[] {
  const clock = new VirtualClock();
  const failures: number[] = [];
  const failed = (message: string): void => {
    expect(message).toBe('The program of w never joined group "lab". It printed nothing.');
    failures.push(clock.nowMs() / 1000);
  };
  const programs = new Programs(
    { clock, folder: "unused", failed, threw: expect.unreachable },
    new LossCheck("", [], clock),
  );
  const spec = {
    name: "w",
    incarnation: 1,
    startAtMs: 0,
    subscribe: { topics: [] },
    settings: { ...CONSUMER_DEFAULTS, "group.id": "lab" },
  };
  // It never gets an address, so no process starts.
  programs.start(spec, {}, new Promise(() => {}));
  for (const event of events) clock.at(event.atMs, () => programs.see({ member: "w", group: "lab", id: 1, ...event }));
  clock.runUntil(600_000);
  return failures;
}

test("a program has 60 s without a fault to join", () => {
  const fault = [
    { atMs: 10_000, type: "fault-started" },
    { atMs: 99_500, type: "fault-ended" },
  ];
  expect(failsAt([])).toEqual([60]);
  expect(failsAt(fault)).toEqual([160]);
  expect(failsAt([...fault, { atMs: 150_000, type: "member-added" }])).toEqual([]);
});

test("the 60 s begin when a container has started", async () => {
  const clock = new VirtualClock();
  const folder = mkdtempSync(join(tmpdir(), "rebalance-lab-test-"));
  const failures: number[] = [];
  const launch = (_, { running }) => clock.at(19_500, running);
  const failed = (): void => void failures.push(clock.nowMs() / 1000);
  const context = { clock, folder, failed, threw: expect.unreachable, launcher: { launch }, variables: [] };
  const programs = new Programs(context, new LossCheck("", [], clock));
  const spec = { name: "w", startAtMs: 0, subscribe: { topics: [] }, settings: CONSUMER_DEFAULTS };
  programs.start(spec, {}, Promise.resolve({ host: "127.0.0.1", port: 1 }));
  clock.runUntil(1);
  await new Promise(setImmediate);
  clock.runUntil(100_000);
  programs.close();
  rmSync(folder, { recursive: true });
  expect(failures).toEqual([80]);
});
