import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** Runs kcat to its end, and returns the lines that it printed. */
export async function kcat(args: string[], input = ""): Promise<string[]> {
  const run = promisify(execFile)("kcat", args, { timeout: 60_000, maxBuffer: 2 ** 24 });
  run.child.stdin?.end(input);
  return (await run).stdout.split("\n").slice(0, -1);
}
