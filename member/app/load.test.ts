import { expect, test } from "vitest";
import { TopicLog } from "../../coordinator/topic-log.ts";
import { parseScenario } from "../../input/scenario/load.ts";
import { emptyTopic } from "../../model/scenario.ts";
import { play } from "../../runner/testing.ts";
import { sum } from "../../util/collections.ts";

function scenario(app, steps = "", topic = "partitions: 1, backlog: 1000000", pool = "count: 1") {
  return `duration: 30s
warmup: 10s
dependencies: { db: { concurrency: 2 } }
topics: { t: { ${topic} } }
members:
  w: { ${pool},
       app: { ${app} } }
timeline: [${steps}]`;
}

/** Records a second, over the 20 s that are measured. A sample covers the 250 ms before it. */
function throughput(app, steps) {
  const samples = play(scenario(app, steps)).of("members-sampled");
  return sum(samples.filter(({ atMs }) => atMs > 10_000).map(({ processed }) => processed)) / 20;
}

const THROTTLE = "{ at: 5s, do: throttle, target: w, cpu: 20% }";

test.each([
  ["a CPU limit stretches the share that is computation", "record: 20ms, cpu: 30%", THROTTLE, 1000 / (14 + 6 / 0.2)],
  ["a CPU limit that has ended costs nothing", "record: 20ms, cpu: 30%", THROTTLE.replace(" }", ", for: 2s }"), 50],
  ["workers multiply the throughput", "record: 100ms, workers: { count: 8, queue: 20 }", "", 80],
  ["a CPU limit slows each worker", "record: 50ms, cpu: 100%, workers: { count: 8 }", THROTTLE, 32],
  ["workers share the slots of a dependency", "record: 50ms, uses: db, workers: { count: 8 }", "", 40],
  [
    "each attempt and each backoff takes its time",
    "record: 10ms, failures: { share: 1, retries: 2, backoff: 35ms }",
    "",
    10,
  ],
  [
    "a backoff holds no slot",
    "record: 10ms, uses: db, workers: { count: 8 }, failures: { share: 1, retries: 1, backoff: 180ms }",
    "",
    40,
  ],
])("%s", (_, app, steps, rate) => {
  expect(Math.abs(throughput(app, steps) / rate - 1)).toBeLessThan(0.01);
});

test.each([
  ["a poll loop", "", ""],
  ["a poll loop that calls a dependency", ", uses: db", ""],
  ["a client that hands out single records", "", ", client: librdkafka"],
  ["a worker", ", workers: { count: 1 }", ""],
])("%s finishes a record at full speed once a CPU limit has ended", (_, app, pool) => {
  const steps = `{ at: 11s, do: throttle, target: w, cpu: 2%, for: 10s }, { at: 12s, do: rate, topic: t, to: 1 },
    { at: 13200ms, do: rate, topic: t, to: 0 }`;
  const run = play(scenario(`record: 3s, cpu: 100%${app}`, steps, "partitions: 1", `count: 1${pool}`));
  // The record arrives between 12 s and 14 s, and gets 2% of the time until 21 s.
  const [{ endMs }] = run.of("processed");
  expect(endMs).toBeGreaterThanOrEqual(24_000 - 0.02 * 9_000);
  expect(endMs).toBeLessThanOrEqual(24_000 - 0.02 * 7_000);
});

test("the given share of the records fails, however they are divided into polls", () => {
  const app = "record: 0.01ms, failures: { share: 2%, retries: 1, backoff: 10ms }";
  const counts = [7, 500].map((records) => {
    const yaml = scenario(app, "", "partitions: 3, backlog: 30000", `config: { max.poll.records: ${records} }`);
    const runs = play(yaml).of("processed");
    return Math.round((Math.max(...runs.map(({ endMs }) => endMs)) - 3_300) / 10);
  });
  expect(Math.abs(counts[0] - 600)).toBeLessThan(75);
  expect(Math.abs(counts[0] - counts[1])).toBeLessThanOrEqual(2);
});

test("a member whose queue is full polls on, and takes no more than one batch beyond it", () => {
  const pool = "config: { max.poll.interval.ms: 5000, max.poll.records: 10 }";
  const { summary, of } = play(
    scenario("record: 8s, workers: { count: 2, queue: 25, commit: polled }", "", undefined, pool),
  );
  expect(summary.evictions).toEqual([]);
  const [{ from, to }] = of("left-in-queue")[0].ranges;
  expect([from, to]).toEqual([6, 30]);
  expect(summary.metrics.records.skipped).toBe(0);
});

test("weights divide the backlog and the rate, also among added partitions, and record numbers stay unique", () => {
  const log = new TopicLog(
    { ...emptyTopic("t", 3), rate: 110, backlog: 1001, weights: { 0: 10, 2: 0, 4: 9 } },
    1,
    null,
  );
  const ends = (atMs) => Array.from({ length: log.partitionCount }, (_, partition) => log.endOffset(partition, atMs));
  expect(ends(0)).toEqual([910, 91, 0]);
  log.change({ atMs: 10_000, partitions: 5, rate: 210 });
  log.change({ atMs: 20_000, partitions: 5, rate: 0 });
  expect(ends(21_000)).toEqual([2910, 291, 0, 100, 900]);
  const numbers = ends(21_000).flatMap((end, partition) =>
    Array.from({ length: end }, (_, offset) => log.recordNumber(partition, offset)),
  );
  expect(new Set(numbers).size).toBe(4201);
});

test.each([
  [scenario("", "", "partitions: 4, weights: { 4: 2 }"), 4, "no partition 4"],
  [scenario("", "", "partitions: 4, weights: { hot: 2 }"), 4, "partition numbers"],
  [scenario("", "", "partitions: 4, weights: { 0: -1 }"), 4, "must be a number from 0"],
  [scenario("", "", "partitions: 4, weights: [10, 1]"), 4, "must be a map"],
  [scenario("", "", "partitions: 1, weights: { 0: 0 }"), 4, "a weight above 0"],
  [scenario("").replace("concurrency: 2", "concurrency: 0"), 3, "whole number from 1"],
  [scenario("uses: bd"), 7, 'unknown dependency "bd"'],
  [scenario("cpu: 30"), 7, "from 0% to 100%"],
  [scenario("failures: { share: 120%, retries: 1 }"), 7, "from 0% to 100%"],
  [scenario("failures: { share: 1% }"), 7, 'needs "retries"'],
  [scenario("onAssign: { every: 1s }"), 7, 'unknown key "every"'],
  [scenario("onAssign: { each: 1s }, rebalanceListener: false"), 7, "needs a rebalance listener"],
  [scenario("workers: { count: 0 }"), 7, "whole number from 1"],
  [scenario("workers: { count: 2, commit: finished }, commit: auto"), 7, "auto-commit turned off"],
  [scenario("workers: { count: 2 }, commit: per-record"), 7, "out of order"],
  [scenario("workers: { count: 2 }, rebalanceListener: false"), 7, "needs a rebalance listener"],
  [scenario("workers: { count: 2 }", "", undefined, "client: kafkajs"), 7, "poll loop"],
  [scenario("record: 1ms", THROTTLE), 8, "needs app.cpu"],
  [scenario("cpu: 1", THROTTLE.replace("20%", "0%")), 8, "at least 0.1%"],
  [scenario("", THROTTLE, undefined, "client: app"), 8, "whose CPU the lab does not limit"],
])("nonsense %# is refused with its line", (yaml, line, message) => {
  expect(() => parseScenario(yaml, "test.yaml").resolve({})).toThrow(new RegExp(`test.yaml:${line}\\b.*${message}`));
});
