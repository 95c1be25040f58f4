// Injects known delays and a crash through real Toxiproxy, and compares what the lab reports.
import { delimiter } from "node:path";
import { ofType } from "../analysis/observations/processes.ts";
import { readLog } from "../analysis/observations/run.ts";
import { summarize } from "../analysis/summary.ts";
import { openScenario } from "../input/scenario/load.ts";
import { toxiproxyBinDir } from "../interop/toxiproxy/build.ts";
import type { LabEvent } from "../model/events.ts";
import { playLive } from "../runner/live/live-run.ts";
import type { Figure } from "./figure.ts";

async function play(name: string, set: string[], seed: number) {
  const { scenario } = openScenario(name).resolve({ set: ["expect=null", ...set] });
  const events: LabEvent[] = [];
  await playLive(scenario, { kind: "toxiproxy", url: null, seed, event: (event) => events.push(event) });
  const { verdict, reasons, metrics } = summarize(readLog(events), null);
  if (verdict !== "pass") throw new Error(`${name} was no fit measurement: ${reasons.join("; ")}`);
  return { events, metrics };
}

export async function run(): Promise<Figure[]> {
  process.env.PATH = `${toxiproxyBinDir()}${delimiter}${process.env.PATH}`;
  const figures: Figure[] = [];
  for (const delayMs of [5, 50, 500]) {
    const set = ["timeline.1=null", `timeline.0.delay=${delayMs}ms`, "heartbeat.interval.ms=1200", "duration=10s"];
    const reportedMs = (await play("wan-latency", set, 1)).metrics.heartbeatRttMs.p50 ?? Number.NaN;
    figures.push({
      name: `round trip at ${delayMs} ms each way: ${reportedMs} ms at p50, off by`,
      value: Math.abs(reportedMs - 2 * delayMs),
      unit: "ms",
      atMost: Math.max(2, 0.02 * 2 * delayMs),
    });
  }
  const lateMs: number[] = [];
  for (const seed of [1, 2, 3]) {
    const { events } = await play("detection-latency", ["session.timeout.ms=6000", "duration=11s"], seed);
    const [removal] = ofType(events, "member-removed");
    lateMs.push(removal ? removal.atMs - removal.lastContactMs - 6_000 : Number.NaN);
  }
  const name = "a crash is detected after last contact and session timeout";
  return [
    ...figures,
    { name: `${name}, soonest of 3`, value: Math.min(...lateMs), unit: "ms", atLeast: 0 },
    { name: `${name}, latest of 3`, value: Math.max(...lateMs), unit: "ms", atMost: 5 },
  ];
}
