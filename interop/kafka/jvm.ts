import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Reaper } from "../../runner/live/reaper.ts";
import { LabFailure } from "../../util/failures.ts";
import { kafkaClasspath } from "./classpath.ts";

/** Many short-lived JVMs share few cores. A benchmark must not use these: they cost peak speed. */
export const LIGHT_FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

const LOG_FLAGS = [
  "showDateTime=true",
  "dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
  "showThreadName=false",
  "showShortLogName=true",
].map((setting) => `-Dorg.slf4j.simpleLogger.${setting}`);

export interface JvmOptions {
  /** Null leaves it to the JVM. */
  heapMiB?: number | null;
  /** In place of the flags that save CPU. */
  jvmFlags?: string[];
  /** Java classes or packages that log at DEBUG; the rest logs at INFO. */
  debug?: string[];
  /** In place of Kafka 4.4's. */
  classpath?: string;
}

/** The program and arguments that run `mainClass` on Kafka's classpath. It logs to standard error. */
export async function javaCommand(mainClass: string, options: JvmOptions = {}): Promise<[string, ...string[]]> {
  const { heapMiB = 96, jvmFlags = LIGHT_FLAGS, debug = [], classpath = await kafkaClasspath() } = options;
  const levels = debug.map((logger) => `-Dorg.slf4j.simpleLogger.log.${logger}=debug`);
  const heap = heapMiB === null ? [] : [`-Xmx${heapMiB}m`];
  return ["java", ...heap, ...jvmFlags, ...LOG_FLAGS, ...levels, "-cp", classpath, mainClass];
}

/** When a line of a log was written, on the clock of `Date.now()`; NaN inside a message of several lines. */
export function loggedAtMs(line: string): number {
  return Date.parse(/^\d{4}-\S+/.exec(line)?.[0] ?? "");
}

const running = new Set<Jvm>();
/** A test's worker is ended by a signal, so no exit handler could do this. */
let reaper: Reaper | undefined;

/** A Java process, and all that it has printed so far. */
export class Jvm {
  /** On the clock of `performance.now()`. */
  readonly launchedMs = performance.now();
  readonly output: string[] = [];
  readonly log: string[] = [];
  /** The exit code, or null after a signal. By then `output` and `log` are complete. */
  readonly exited: Promise<number | null>;
  readonly #name: string;
  readonly #child: ChildProcessWithoutNullStreams;

  constructor(name: string, [program, ...args]: [string, ...string[]], env: Record<string, string> = {}) {
    this.#name = name;
    this.#child = spawn(program, args, { detached: true, env: { ...process.env, ...env } });
    reaper ??= new Reaper();
    if (this.pid !== undefined) reaper.adopt(this.pid);
    running.add(this);
    createInterface(this.#child.stdout).on("line", (line) => this.output.push(line));
    createInterface(this.#child.stderr).on("line", (line) => this.log.push(line));
    this.#child.on("error", (error) => this.log.push(`Real Kafka needs Java 17 or later: ${error.message}`));
    this.#child.stdin.on("error", (error) => this.log.push(`Standard input was not delivered: ${error.message}`));
    this.exited = new Promise((resolve) => {
      this.#child.on("close", (code) => {
        running.delete(this);
        reaper?.release(this.pid);
        resolve(code);
      });
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get input(): NodeJS.WritableStream {
    return this.#child.stdin;
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async kill(): Promise<void> {
    this.signal("SIGKILL");
    await this.exited;
  }

  /** Resolves to the first truthy result of `probe`. Fails, with the end of the log, if the process ends first. */
  async until<T>(what: string, probe: () => T | undefined | false, timeoutMs = 90_000): Promise<T> {
    const deadlineMs = performance.now() + timeoutMs;
    for (;;) {
      const found = probe();
      if (found) return found;
      if (!running.has(this)) throw this.failure(`ended while waiting for ${what}`);
      if (performance.now() > deadlineMs) throw this.failure(`waited ${timeoutMs} ms in vain for ${what}`);
      await sleep(25);
    }
  }

  failure(what: string): LabFailure {
    return new LabFailure([`${this.#name} ${what}:`, ...this.output.slice(-10), ...this.log.slice(-20)].join("\n"));
  }
}

/** Runs one of Kafka's command-line tools to its end, and resolves to the lines that it printed. */
export async function runTool(mainClass: string, args: string[], options: JvmOptions = {}): Promise<string[]> {
  const tool = new Jvm(mainClass, [...(await javaCommand(mainClass, options)), ...args]);
  if ((await tool.exited) !== 0) throw tool.failure("failed");
  return tool.output;
}
