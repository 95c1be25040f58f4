import { type ChildProcess, execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Summary } from "../analysis/summary.ts";
import type { LabEvent } from "../model/events.ts";
import { packagePath } from "../util/package.ts";
import { type Finished, type Started, start } from "./test-process.ts";

const CLI = packagePath("dist", "cli.js");

const ATTEMPTS = 3;

/** A noisy machine may disturb a run, and the lab says so. Only that verdict is tried again. */
export function deservesRetry({ verdict, reasons }: Summary, attempt: number): boolean {
  return attempt < ATTEMPTS && verdict === "disturbed" && reasons[0]?.includes(" ms late at ") === true;
}

/** A scratch folder in which the built command line is run, as a user would run it. */
export class Workbench {
  readonly folder = mkdtempSync(join(tmpdir(), "rebalance-lab-test-"));

  readonly #children: ChildProcess[] = [];

  constructor(private readonly env: NodeJS.ProcessEnv = {}) {}

  write(name: string, text: string): string {
    writeFileSync(join(this.folder, name), text);
    return name;
  }

  start(...args: string[]): Started {
    return this.#spawn(process.execPath, [CLI, ...args]);
  }

  /** `setup` is shell text, such as a `ulimit`. */
  startAfter(setup: string, ...args: string[]): Started {
    return this.#spawn("/bin/sh", ["-c", `${setup}; exec "$@"`, "sh", process.execPath, CLI, ...args]);
  }

  #spawn(program: string, args: string[]): Started {
    const started = start(program, args, { cwd: this.folder, env: { ...process.env, ...this.env } }, "pipe");
    this.#children.push(started.child);
    return started;
  }

  run(...args: string[]): Promise<Finished> {
    return this.start(...args).finished;
  }

  /** `run` with `--json`. */
  async play(
    ...args: string[]
  ): Promise<{ code: number | null; summary: Summary; events: LabEvent[]; folder: string }> {
    for (let attempt = 1; ; attempt++) {
      const out = mkdtempSync(join(this.folder, "run-"));
      const { code, stdout, stderr } = await this.run("run", "--json", "--out", out, ...args);
      if (stdout === "") throw new Error(stderr);
      const summary: Summary = JSON.parse(stdout);
      if (deservesRetry(summary, attempt)) continue;
      const lines = readFileSync(join(out, "events.jsonl"), "utf8").trimEnd().split("\n");
      return { code, summary, events: lines.map((line) => JSON.parse(line)), folder: out };
    }
  }

  /** Also ends what a failed test left running. */
  remove(): void {
    for (const child of this.#children) child.kill("SIGKILL");
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

interface ProcessInfo {
  pid: number;
  parent: number;
  state: string;
  command: string;
}

/** Without zombies, which are dead and only wait for an init to collect them. */
export function livingProcesses(): ProcessInfo[] {
  return execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .map(([pid, parent, state = "", ...command]) => ({
      pid: Number(pid),
      parent: Number(parent),
      state,
      command: command.join(" "),
    }))
    .filter(({ state }) => !state.startsWith("Z"));
}

export function childrenOf({ pid }: Pick<ChildProcess, "pid">): ProcessInfo[] {
  return livingProcesses().filter(({ parent }) => parent === pid);
}
