import { expect, test } from "vitest";
import { standingScenario } from "../../input/scenario/standing.ts";
import { summarize } from "../summary.ts";
import { ProcessIndex } from "./processes.ts";
import { accountRecords } from "./records.ts";
import { readLog } from "./run.ts";
import { CONNECTED_CLIENT } from "./sources.ts";

const { scenario } = standingScenario(
  { topics: { t: { partitions: 1, backlog: 20 } }, coordinator: {} },
  { topics: "topics", coordinator: "coordinator" },
);
const where = { topic: "t", partition: 0 };

/** A program is sent 20 records, finishes 5 and commits none. Then `member` asks for offset 20. */
function skippedIfAskedBy(member: string): number[][] {
  const events = [
    ...["a", "b"].map((member) => ({ type: "process-started", atMs: 0, member, client: "app", topics: ["t"] })),
    { type: "delivered", atMs: 1, startMs: 1, member: "a", ranges: [{ ...where, from: 0, to: 20 }] },
    { type: "processed", atMs: 2, startMs: 2, member: "a", ...where, from: 0, to: 5 },
    { type: "fetch-started", atMs: 3, member, positions: [{ ...where, from: 20, committed: -1 }] },
    { type: "offsets-final", atMs: 4, topic: "t", committed: [-1], end: [20] },
  ];
  return accountRecords(events, new ProcessIndex(events, scenario), CONNECTED_CLIENT).skipped.map(({ from, to }) => [
    from,
    to,
  ]);
}

test("a new owner that resets to the end loses what the old one had not finished", () => {
  expect(skippedIfAskedBy("b")).toEqual([[5, 20]]);
  expect(skippedIfAskedBy("a")).toEqual([]);
});

test.for([
  ["no group", []],
  [
    "a group that only commits",
    [{ type: "offsets-final", atMs: 1, group: "g", topic: "t", committed: [9], end: [20] }],
  ],
])("a standing lab with %s knows nothing of losses", ([, events]) => {
  const log = [
    { type: "run-started", atMs: 0, formatVersion: 1, scenario, seed: 1, mode: "live", network: "embedded" },
    ...events,
    { type: "run-ended", atMs: 2, reason: "completed", message: null },
  ];
  const { metrics, findings, verdict } = summarize(readLog(log), null);
  expect(metrics.records).toMatchObject({ processed: null, duplicated: null, skipped: null });
  expect([verdict, findings]).toEqual(["pass", []]);
});
