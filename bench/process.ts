import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import type { Workbench } from "../cli/testing.ts";
import { packagePath } from "../util/package.ts";
import { median } from "./figure.ts";

/** Prints the process's peak memory and CPU time as it exits. */
const REPORT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error("usage",JSON.stringify(process.resourceUsage())))';

export interface Cost {
  seconds: number;
  cpuSeconds: number;
  peakMiB: number;
}

/** Times a built command line as a whole process, with its outputs written. */
export function timeOnce(bench: Workbench, args: string[], cli = packagePath("dist", "cli.js")): Cost {
  const startMs = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--import", REPORT_USAGE, cli, ...args], {
    cwd: bench.folder,
    encoding: "utf8",
    maxBuffer: 2 ** 28,
  });
  if (status !== 0) throw new Error(`${args.join(" ")} exited with ${status}:\n${stdout}${stderr}`);
  const seconds = (performance.now() - startMs) / 1000;
  const usage: NodeJS.ResourceUsage = JSON.parse(/usage (.*)\n$/.exec(stderr)?.[1] ?? "");
  return { seconds, cpuSeconds: (usage.userCPUTime + usage.systemCPUTime) / 1e6, peakMiB: usage.maxRSS / 1024 };
}

/** The median of `runs`. */
export function timeCommand(bench: Workbench, args: string[], runs = 3): Cost {
  const samples = Array.from({ length: runs }, () => timeOnce(bench, args));
  const middle = (key: keyof Cost): number => median(samples.map((sample) => sample[key]));
  return { seconds: middle("seconds"), cpuSeconds: middle("cpuSeconds"), peakMiB: middle("peakMiB") };
}

/** Linux only: shared pages are split among the processes that map them. */
export function pssMiB(pid: number): number {
  return Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1]) / 1024;
}

/** Linux only: user and system time, over all threads of these processes. */
export function cpuMicros(pids: number[]): number {
  return pids
    .flatMap((pid) => readdirSync(`/proc/${pid}/task`).map((task) => `/proc/${pid}/task/${task}/schedstat`))
    .reduce((sum, file) => sum + Number.parseInt(readFileSync(file, "utf8"), 10) / 1000, 0);
}
