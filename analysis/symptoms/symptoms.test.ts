import { expect, test } from "vitest";
import { openScenario } from "../../input/scenario/load.ts";
import { play } from "../../runner/testing.ts";
import { readLog } from "../observations/run.ts";
import { playSteps } from "../testing.ts";
import { findSymptoms } from "./symptoms.ts";

const FAULT_EVENTS = ["fault-started", "fault-ended", "step-fired", "process-signalled"];

/** The symptoms in a log from which the timeline and every fault event have been deleted. */
function symptomsWithoutFaults({ events }) {
  const [start, ...rest] = events.filter(({ type }) => !FAULT_EVENTS.includes(type));
  const run = readLog([{ ...start, scenario: { ...start.scenario, timeline: [] } }, ...rest]);
  expect(run.processes.faults).toEqual([]);
  const { evictions, rebalances } = findSymptoms(run, run.groups[0]);
  return {
    evictions: evictions.map(({ proc, timer, doing }) => [proc.member, timer.setting, timer.valueMs, doing]),
    rebalances: rebalances.map(({ cause, member, holdup, waiting }) => ({
      cause,
      member,
      waitedFor: holdup && [holdup.proc.member, holdup.doing, Math.round((holdup.toMs - holdup.fromMs) / 1000)],
      waiting: waiting.toSorted(),
    })),
  };
}

const bundled = (name) => symptomsWithoutFaults(play(openScenario(name).text));
const workers = (...indexes) => indexes.map((index) => `worker-${index}`).sort();

test.each([
  ["gc-pause", "session-timeout", ["worker-1", "session.timeout.ms", 6000, "silent"]],
  ["max-poll", "max-poll", ["worker-1", "max.poll.interval.ms", 8000, "not-polling"]],
])("%s: the symptoms name the member, the timer and who waited", (name, cause, eviction) => {
  expect(bundled(name)).toEqual({
    evictions: [eviction],
    rebalances: [
      { cause, member: "worker-1", waitedFor: null, waiting: workers(0, 2) },
      { cause: "member-rejoined", member: "worker-1", waitedFor: null, waiting: workers(0, 1, 2) },
    ],
  });
});

test("slow-joiner: no timer fires, and the others wait at the barrier for the blocked member", () => {
  expect(bundled("slow-joiner")).toEqual({
    evictions: [],
    rebalances: [
      {
        cause: "member-joined",
        member: "worker-3",
        waitedFor: ["worker-1", "not-polling", 14],
        waiting: workers(0, 2, 3),
      },
    ],
  });
});

test("rebalance-storm: every member's poll timer expires in a batch, three times", () => {
  const { evictions, rebalances } = bundled("rebalance-storm");
  const all = workers(...Array(24).keys());
  const expected = all.flatMap((member) => Array(3).fill([member, "max.poll.interval.ms", 300_000, "in-batch"]));
  expect(evictions.toSorted(([a], [b]) => (a < b ? -1 : 1))).toEqual(expected);
  // The group splits into two sets of members, which take turns at waiting for each other.
  const few = workers(3, 11, 12, 15, 23);
  const many = all.filter((member) => !few.includes(member));
  expect(rebalances.map(({ waitedFor, waiting }) => [waitedFor, waiting])).toEqual([
    [[expect.toBeOneOf(few), "in-batch", 277], many],
    [[expect.toBeOneOf(many), "in-batch", 296], few],
    [[expect.toBeOneOf(few), "in-batch", 250], many],
    [[expect.toBeOneOf(many), "in-batch", 250], few],
    [[expect.toBeOneOf(few), "in-batch", 250], many],
    [null, all],
  ]);
});

test.each([
  ["exited", "at: 5s, do: kill, target: worker-1", []],
  ["silent", "at: 5s, do: isolate, target: worker-1, for: 12s", []],
  ["in-callback", "at: 5s, do: scale, target: worker, to: 4", ["members.worker.app.onRevoke=11s", "duration=60s"]],
])("an evicted member is found to have been %s", (doing, step, set) => {
  const { evictions } = symptomsWithoutFaults(playSteps([step], set));
  expect(new Set(evictions.map((eviction) => eviction[3]))).toEqual(new Set([doing]));
});

test("a client without a heartbeat thread is found to have been waiting for data", () => {
  const yaml = `
duration: 30s
topics: { orders: { partitions: 1, rate: 0 } }
members:
  worker: { count: 1, client: kafkajs, config: { session.timeout.ms: 6000, fetch.max.wait.ms: 9000 } }
`;
  const { evictions } = symptomsWithoutFaults(play(yaml));
  expect(evictions[0]).toEqual(["worker-0", "session.timeout.ms", 6000, "waiting-for-data"]);
});

test("a paused member that holds up the barrier is silent", () => {
  const steps = ["at: 5s, do: pause, target: worker-1, for: 4s", "at: 5s, do: scale, target: worker, to: 4"];
  expect(symptomsWithoutFaults(playSteps(steps)).rebalances[0].waitedFor).toEqual(["worker-1", "silent", 4]);
});
