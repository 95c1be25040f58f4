import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packagePath } from "../protocol/package.ts";

/** Runs the built command in a scratch folder that holds `files`. Any exit code but 0 throws. */
export function runCli(args: string[], files: Record<string, string>): { stdout: string; wallMs: number } {
  const cwd = mkdtempSync(join(tmpdir(), "rebalance-lab-bench-"));
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
    const startMs = performance.now();
    const stdout = execFileSync(process.execPath, [packagePath("dist", "cli.js"), ...args], {
      cwd,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: 2 ** 28,
    });
    return { stdout, wallMs: performance.now() - startMs };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
