import { readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { childrenOf, Workbench } from "../cli/testing.ts";
import { toxiproxyBinDir } from "../interop/toxiproxy/build.ts";
import { type Figure, median } from "./figure.ts";
import { pssMiB } from "./process.ts";

/** A partition gets two batches a second, and each makes its owner poll. */
export async function measureLive(members: number, pollsPerSecond: number, duration: string): Promise<Figure[]> {
  const bench = new Workbench({ PATH: `${toxiproxyBinDir()}${delimiter}${process.env.PATH}` });
  const file = bench.write(
    "crowd.yaml",
    `duration: ${duration}
warmup: 15s
topics: { orders: { partitions: ${(pollsPerSecond / 2) * members}, rate: ${5 * pollsPerSecond * members} } }
members:
  worker:
    count: ${members}
    config: { session.timeout.ms: 6000, heartbeat.interval.ms: 2000 }
    app: { record: 1ms }
timeline: [{ at: 30s, do: kill, target: worker-0 }]`,
  );
  const startMs = performance.now();
  const run = bench.start("run", file, "--out", "out");
  await run.printed("Stable");
  const upSeconds = (performance.now() - startMs) / 1000;
  // Reading 300 memory maps takes both cores for a moment, so it is done ahead of the measured window.
  await new Promise((resolve) => setTimeout(resolve, 5_000));
  const memory = childrenOf(run.child).flatMap(({ pid, command }) =>
    command.includes("member.cjs") ? [pssMiB(pid)] : [],
  );
  await run.finished;
  const { metrics, violations, verdict, network } = JSON.parse(
    readFileSync(`${bench.folder}/out/summary.json`, "utf8"),
  );
  bench.remove();
  const name = (what: string): string =>
    `${members} members at ${pollsPerSecond} polls a second for ${duration} (${network}): ${what}`;
  const evictions = Object.values<number>(metrics.evictions).reduce((a, b) => a + b);
  return [
    { name: name("from launch to Stable"), value: upSeconds, unit: "s", atMost: 40 },
    { name: name("p99 timer lateness"), value: metrics.timerLatenessMs.p99, unit: "ms", atMost: 5 },
    { name: name("worst timer lateness"), value: metrics.timerLatenessMs.max, unit: "ms" },
    {
      name: name("evictions beside the killed member's, or early"),
      value: evictions - 1 + violations.length,
      unit: "",
      atMost: 0,
    },
    { name: name("disturbed runs"), value: Number(verdict === "disturbed"), unit: "", atMost: 0 },
    { name: name("PSS of a member"), value: median(memory), unit: "MiB", atMost: 25 },
  ];
}

export function run(): Promise<Figure[]> {
  return measureLive(100, 10, "60s");
}
