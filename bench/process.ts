import { spawnSync } from "node:child_process";
import type { Workbench } from "../cli/testing.ts";
import { packagePath } from "../protocol/package.ts";
import { median } from "./figure.ts";

/** Prints the process's peak memory as it exits. */
const REPORT_MEMORY =
  'data:text/javascript,process.on("exit",()=>console.error("maxRSS",String(process.resourceUsage().maxRSS)))';

/** Times the built command line as a whole process, with its outputs written. The median of `runs`. */
export function timeCommand(bench: Workbench, args: string[], runs = 3): { seconds: number; peakMiB: number } {
  const samples = Array.from({ length: runs }, () => {
    const startMs = performance.now();
    const command = ["--import", REPORT_MEMORY, packagePath("dist", "cli.js"), ...args];
    const { status, stdout, stderr } = spawnSync(process.execPath, command, {
      cwd: bench.folder,
      encoding: "utf8",
      maxBuffer: 2 ** 28,
    });
    if (status !== 0) throw new Error(`${args.join(" ")} exited with ${status}:\n${stdout}${stderr}`);
    return {
      seconds: (performance.now() - startMs) / 1000,
      peakMiB: Number(/maxRSS (\d+)\n$/.exec(stderr)?.[1]) / 1024,
    };
  });
  return {
    seconds: median(samples.map(({ seconds }) => seconds)),
    peakMiB: median(samples.map(({ peakMiB }) => peakMiB)),
  };
}
