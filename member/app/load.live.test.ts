import { afterAll, expect, test } from "vitest";
import { Workbench } from "../../cli/testing.ts";
import { sum } from "../../util/collections.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

test("live, a poll loop and workers in two processes share the slots of one dependency", async () => {
  const file = bench.write(
    "load.yaml",
    `duration: 5s
dependencies: { db: { concurrency: 2 } }
topics: { a: { partitions: 2, backlog: 5000, weights: { 0: 3 } } }
coordinator: { group.initial.rebalance.delay.ms: 0 }
members:
  plain: { config: { group.id: plain }, app: { record: 50ms, uses: db } }
  pooled: { config: { group.id: pooled }, app: { record: 50ms, uses: db, workers: { count: 3, queue: 20 } } }
expect: { records.skipped: 0, records.duplicated: 0 }
`,
  );
  const { summary, events } = await bench.play(file, "--network", "embedded");
  expect([summary.verdict, summary.reasons]).toEqual(["pass", []]);
  const rateOf = (group) => {
    const samples = events.filter(
      (each) => each.type === "members-sampled" && each.group === group && each.atMs > 2_000,
    );
    return (1000 * sum(samples.slice(1).map(({ processed }) => processed))) / (samples.at(-1).atMs - samples[0].atMs);
  };
  // The two slots serve 40 records a second, and each of the four callers gets a quarter.
  expect(Math.abs(rateOf("plain") - 10)).toBeLessThan(2);
  expect(Math.abs(rateOf("pooled") - 30)).toBeLessThan(4);
});
