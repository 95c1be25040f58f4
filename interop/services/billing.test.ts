// Billing.java as a Streams application, a transactional service and a large producer, each judged by `run`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Workbench } from "../../cli/testing.ts";
import { ID_PLACEHOLDER } from "../../model/record-ids.ts";
import { packagePath } from "../../util/package.ts";
import { billingCommand } from "./billing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

let billing: string[];

beforeAll(async () => {
  billing = await billingCommand();
  bench.write("orders.jsonl", JSON.stringify({ key: ID_PLACEHOLDER, value: { order: ID_PLACEHOLDER } }));
});

function scenario(name: string, file: object): string {
  const topics = { orders: { partitions: 4, backlog: 600, records: "orders.jsonl" }, invoices: { partitions: 2 } };
  const base = { warmup: 0, topics, coordinator: { "group.initial.rebalance.delay.ms": 0 } };
  return bench.write(`${name}.yaml`, JSON.stringify({ ...base, ...file }));
}

test("a correct Streams application loses nothing in its repartition topic, also when an instance is killed", async () => {
  const file = scenario("streams", {
    duration: "16s",
    drain: "90s",
    topics: { orders: { partitions: 4, backlog: 600, rate: 40, records: "orders.jsonl" }, invoices: { partitions: 2 } },
    members: { worker: { count: 2, done: { topics: ["invoices"] } } },
    timeline: [{ at: "14s", when: "stable", do: "kill", target: "worker-1" }],
  });
  const { summary, events } = await bench.play(file, "--", ...billing, "streams", bench.folder);
  const finals = events.filter(({ type }) => type === "offsets-final");
  const [orders, repartition] = ["orders", "-repartition"].map((name) =>
    finals.find(({ topic }) => topic.endsWith(name)).committed.reduce((sum, offset) => sum + offset),
  );
  expect(repartition).toBeGreaterThanOrEqual(600);
  expect(summary).toMatchObject({
    reasons: [],
    metrics: { records: { skipped: 0, undecided: 0 } },
    done: [{ topic: "invoices", records: orders }],
    observed: { worker: { protocol: "classic", assignors: ["stream"], sessionTimeoutMs: 6_000 } },
  });
  expect(summary.refused).toContainEqual(expect.objectContaining({ api: "DeleteRecords", byLab: true }));
});

test("a transactional service fails the run, and is told why", async () => {
  const file = scenario("transactional", { duration: "12s", members: { worker: { subscribe: "orders" } } });
  const { code, summary } = await bench.play(file, "--", ...billing, "transactional");
  expect([code, summary.findings[0].kind, summary.metrics.commits.accepted]).toEqual([1, "no-progress", 0]);
  expect(summary.reasons[0]).toMatch(/the lab refused its FindCoordinator for billing-0.*Add --kafka/);
});

test("a consumer that starts after 80 MB were produced finds every record", async () => {
  const file = scenario("large", {
    duration: "16s",
    drain: "120s",
    topics: { orders: { partitions: 8, id: "key" } },
    members: { worker: { count: 0, done: { output: "^done" } } },
    timeline: [{ at: "15s", do: "scale", target: "worker", to: 1 }],
  });
  const feed = `"${billing.join('" "')}" large-feed`;
  const service = [process.execPath, packagePath("cli", "test-service.mjs"), "no-work"];
  const { summary, folder } = await bench.play(file, "--feed", feed, "--", ...service);
  const printed = readFileSync(join(folder, "members", "worker-0.log"), "utf8").match(/^done .*/gm);
  expect(new Set(printed).size).toBe(8_000);
  expect(summary).toMatchObject({
    reasons: [],
    metrics: { records: { skipped: 0, undecided: 0 } },
    done: [{ kind: "output", records: 8_000, duplicates: printed.length - 8_000 }],
  });
});
