// Runs `--feed` and `--verify`. They are shell commands, and reach the coordinator without a proxy.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { Address } from "../../../ipc/child.ts";
import type { Signal } from "../../play/cluster.ts";
import { FILES, writing } from "../../run-folder.ts";
import type { OutputStream } from "../local-agent.ts";
import { LineSplitter } from "./line-splitter.ts";
import type { ProgramContext } from "./program.ts";

export interface Helpers {
  /** The user's own producer. It runs from time 0 until the lab's own producers stop. */
  feed?: string;
  /** Runs once at the end. The ids in its standard output count as done. */
  verify?: { command: string; timeoutMs: number };
}

type HelperName = keyof Helpers;

const KEPT_OUTPUT_CHARS = 2_000;
const SHOWN_OUTPUT_CHARS = 200;
/** How long the feed has after SIGTERM to send what it has buffered. */
const FEED_GRACE_MS = 5_000;

interface HelperListener {
  stdout?(bytes: Buffer): void;
  /** `failure` is one line that says how it ended, or null after exit code 0. */
  exited(failure: string | null): void;
}

export class HelperCommands {
  readonly #addresses = new Map<HelperName, Address>();
  #signalFeed: ((signal: Signal) => void) | null = null;

  constructor(
    private readonly helpers: Helpers,
    private readonly context: Pick<ProgramContext, "agent" | "clock" | "folder" | "threw" | "failed">,
    /** Ends a `--verify` that is running. */
    private readonly interruption?: AbortSignal,
  ) {}

  get verifies(): boolean {
    return this.helpers.verify !== undefined;
  }

  get isInterrupted(): boolean {
    return this.interruption?.aborted ?? false;
  }

  async prepare(openListener: (name: HelperName) => Promise<Address>): Promise<void> {
    for (const name of ["feed", "verify"] as const) {
      if (this.helpers[name] !== undefined) this.#addresses.set(name, await openListener(name));
    }
  }

  startFeed(): void {
    if (this.helpers.feed === undefined) return;
    this.#signalFeed = this.#launch("feed", this.helpers.feed, {
      exited: (failure) => {
        if (this.#signalFeed && failure) this.context.failed(failure);
      },
    });
  }

  /** How the feed exits after this is no failure. */
  stopFeed(): void {
    const { clock } = this.context;
    const signal = this.#signalFeed;
    this.#signalFeed = null;
    signal?.("SIGTERM");
    if (signal) clock.at(clock.nowMs() + FEED_GRACE_MS, () => signal("SIGKILL"));
  }

  /** Passes each line of its standard output to `line`. Resolves to why it failed, or to null. */
  verify(line: (text: string) => void): Promise<string | null> {
    const { clock } = this.context;
    const { command, timeoutMs } = this.helpers.verify as NonNullable<Helpers["verify"]>;
    const splitter = new LineSplitter();
    return new Promise((resolve) => {
      const finish = (failure: string | null): void => {
        timeout.cancel();
        this.interruption?.removeEventListener("abort", interrupted);
        signal("SIGKILL");
        resolve(failure);
      };
      const interrupted = (): void => finish("--verify was interrupted.");
      const timeout = clock.at(clock.nowMs() + timeoutMs, () =>
        finish(
          `--verify had not finished after ${timeoutMs / 1000} s, and was killed. --verify-timeout allows longer.`,
        ),
      );
      const signal = this.#launch("verify", command, {
        stdout: (bytes) => splitter.push(bytes).forEach(line),
        exited: (failure) => {
          line(splitter.unfinished);
          finish(failure);
        },
      });
      if (this.interruption?.aborted) interrupted();
      else this.interruption?.addEventListener("abort", interrupted);
    });
  }

  #launch(name: HelperName, command: string, listener: HelperListener): (signal: Signal) => void {
    const { agent, folder, threw } = this.context;
    const { host, port } = this.#addresses.get(name) as Address;
    const logPath = join(folder, FILES[name]);
    const kept: Record<OutputStream, string> = { stdout: "", stderr: "" };
    return agent.launch(
      ["/bin/sh", "-c", command],
      { KAFKA_BOOTSTRAP_SERVERS: `${host}:${port}` },
      {
        output: (bytes, stream) => {
          kept[stream] = (kept[stream] + bytes.toString()).slice(-KEPT_OUTPUT_CHARS);
          if (stream === "stdout") listener.stdout?.(bytes);
          try {
            writing(logPath, () => appendFileSync(logPath, bytes));
          } catch (error) {
            threw(error);
          }
        },
        startError: ({ message }) => listener.exited(`--${name} could not be started: ${message}`),
        exited: (code, signal) => {
          const last = (kept.stderr.trim() || kept.stdout.trim()).split("\n").at(-1)?.trim();
          const output = last
            ? `The last line in ${FILES[name]}: ${last.slice(0, SHOWN_OUTPUT_CHARS)}`
            : "It printed nothing.";
          listener.exited(code === 0 ? null : `--${name} ended with ${signal ?? `exit code ${code}`}. ${output}`);
        },
      },
    );
  }
}
