import { readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { childrenOf, Workbench } from "../cli/testing.ts";
import { toxiproxyBinDir } from "../interop/toxiproxy/build.ts";
import { type Figure, median } from "./figure.ts";
import { cpuMicros, pssMiB } from "./process.ts";

const PROFILE_SECONDS = 10;

/** Each kind of process's CPU time a second. */
async function profile(kinds: Record<string, number[]>): Promise<[kind: string, micros: number][]> {
  const before = Object.values(kinds).map(cpuMicros);
  const startMs = performance.now();
  await sleep(1000 * PROFILE_SECONDS);
  const seconds = (performance.now() - startMs) / 1000;
  return Object.entries(kinds).map(([kind, pids], at) => [kind, (cpuMicros(pids) - (before[at] as number)) / seconds]);
}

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
  await sleep(5_000);
  const children = childrenOf(run.child);
  const pidsOf = (mark: string): number[] =>
    children.flatMap(({ pid, command }) => (command.includes(mark) ? pid : []));
  const memory = pidsOf("member.cjs").map(pssMiB);
  const cpu = await profile({
    members: pidsOf("member.cjs"),
    Toxiproxy: pidsOf("toxiproxy-server"),
    coordinator: pidsOf("coordinator.cjs"),
    runner: [run.child.pid as number],
  });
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
    ...cpu.map(([kind, micros]) => ({
      name: name(`CPU a poll, ${kind}`),
      value: micros / members / pollsPerSecond,
      unit: "µs",
    })),
    { name: name("cores in use"), value: cpu.reduce((sum, [, micros]) => sum + micros / 1e6, 0), unit: "" },
  ];
}

export function run(): Promise<Figure[]> {
  return measureLive(100, 10, "60s");
}
