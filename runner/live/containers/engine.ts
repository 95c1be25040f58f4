import { spawn } from "node:child_process";
import type { Writable } from "node:stream";
import { LabFailure } from "../../../util/failures.ts";

export const ENGINE_COMMANDS = ["docker", "podman"] as const;
export type EngineCommand = (typeof ENGINE_COMMANDS)[number];

const DEFAULT_TIMEOUT_MS = 60_000;

/** The engine's command has failed. `reason` is one line, in the engine's own words if it gave any. */
export class EngineFailure extends LabFailure {
  constructor(
    command: string,
    readonly reason: string,
    readonly isMissing = false,
  ) {
    super(`"${command}" failed: ${reason}`);
  }
}

interface AskOptions {
  timeoutMs?: number;
  /** A pipe that the command keeps open for as long as it runs. */
  holds?: Writable;
}

/** Runs one command of `docker` or `podman`, and resolves to its standard output. Rejects with an `EngineFailure`. */
export function askEngine(engine: EngineCommand, args: string[], options: AskOptions = {}): Promise<string> {
  const { timeoutMs = DEFAULT_TIMEOUT_MS, holds = "ignore" } = options;
  return new Promise((resolve, reject) => {
    const fail = (reason: string, isMissing?: boolean): void =>
      reject(new EngineFailure(`${engine} ${args[0]}`, reason, isMissing));
    // It is detached so that Ctrl-C in the terminal does not end it halfway.
    const child = spawn(engine, args, { detached: true, stdio: ["ignore", "pipe", "pipe", holds] });
    const timer = setTimeout(() => {
      fail(`no answer within ${timeoutMs / 1000} s`);
      child.kill("SIGKILL");
      for (const stream of [child.stdout, child.stderr]) stream?.destroy();
    }, timeoutMs);
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const)
      child[name]?.setEncoding("utf8").on("data", (text: string) => {
        output[name] += text;
      });
    child.on("error", ({ message, code }: NodeJS.ErrnoException) => fail(message, code === "ENOENT"));
    child.on("close", (code, signal) => {
      clearTimeout(timer);
      if (code === 0) resolve(output.stdout.trim());
      else fail(errorLine(output.stderr) ?? signal ?? `exit code ${code}`);
    });
  });
}

/** Both engines print warnings before an error, and may print hints after it. */
export function errorLine(stderr: string): string | undefined {
  const lines = stderr.split("\n").filter((line) => line.trim() !== "");
  return (lines.find((line) => /^error/i.test(line)) ?? lines.at(-1))?.trim();
}
