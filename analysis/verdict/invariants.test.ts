import { expect, test } from "vitest";
import { play } from "../../runner/testing.ts";
import { readLog } from "../observations/run.ts";
import { summarize } from "../summary.ts";

const { events } = play(`
duration: 40s
topics: { a: { partitions: 6, rate: 60 } }
members:
  w:
    count: 3
    config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1000, max.poll.interval.ms: 8000 }
    app: { record: 1ms, commit: sync }
timeline:
  - { at: 8s, do: kill, target: w-0 }
  - { at: 17s, do: stall, target: w-1, for: 10s }
  - { at: 32s, do: restart, target: coordinator, signal: kill }
`);

/** Judges the log with the last matching event changed. */
function tamper(type, change, matches = () => true) {
  const log = structuredClone(events);
  change(log.findLast((event) => event.type === type && matches(event)));
  const { verdict, violations } = summarize(readLog(log), null);
  return [verdict, ...new Set(violations.map(({ invariant }) => invariant))];
}

const set = (fields) => (event) => Object.assign(event, fields);
const shift = (key, by) => (event) => Object.assign(event, { [key]: event[key] + by });

test("the untouched log passes", () => {
  expect(tamper("run-ended", set({}))).toEqual(["pass"]);
});

test.each([
  ["a generation that repeats", "generations-rise", "generation-reached", shift("generation", -1)],
  ["a stored generation that is lost", "generations-rise", "group-loaded", shift("generation", -1)],
  [
    "a partition granted twice",
    "single-owner",
    "granted",
    ({ grants }) => set({ partitions: grants[0].partitions })(grants[1]),
  ],
  ["a commit of an old generation", "commits-fenced", "commit-accepted", shift("generation", -1)],
  ["a commit by a stranger", "commits-fenced", "commit-accepted", set({ memberId: "x" })],
  [
    "a session that ends 1 ms early",
    "no-early-eviction",
    "member-removed",
    shift("lastContactMs", 1),
    (e) => e.reason !== "left",
  ],
  [
    "a removal at no barrier",
    "no-early-eviction",
    "member-removed",
    set({ reason: "rebalance-timeout" }),
    (e) => e.reason === "left",
  ],
  ["a poll timer that expires early", "no-early-eviction", "poll-expired", shift("lastPollMs", 1)],
  ["records that are committed and never processed", "records-add-up", "processed", shift("to", -20)],
  ["records that are processed and never produced", "records-add-up", "processed", shift("to", 1000)],
])("%s breaks %s", (_, invariant, type, change, matches = undefined) => {
  expect(tamper(type, change, matches).slice(0, 2)).toEqual(["fail", invariant]);
});
