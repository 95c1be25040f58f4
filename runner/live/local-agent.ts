import { type ChildProcess, spawn } from "node:child_process";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { APP_REPORT_FD, CONTROL_FD, readValues, valuePacker } from "../../ipc/child.ts";
import { packagePath } from "../../util/package.ts";
import type { Signal } from "../play/cluster.ts";
import type { Agent, Child, ChildListener, Role } from "./agent.ts";
import { Reaper } from "./reaper.ts";
import { signalGroup } from "./signal-group.ts";

const KEPT_OUTPUT_CHARS = 2_000;
/** A child that has left its process group survives a kill, and may keep the output open for ever. */
const LAST_OUTPUT_MS = 500;

/**
 * Without these flags, hundreds of identical members would compact their heaps at the same time and stall the machine.
 */
const MEMBER_FLAGS = ["--v8-pool-size=1", "--no-memory-reducer"];

function script(name: string): string {
  return packagePath("dist", `${name}.cjs`);
}

export type OutputStream = "stdout" | "stderr";

export interface ProgramListener {
  output(bytes: Buffer, stream: OutputStream): void;
  /** The program could not be started. No other call follows. */
  startError(error: NodeJS.ErrnoException): void;
  exited(code: number | null, signal: string | null): void;
}

/** Starts processes on this machine, each in its own process group. A `Reaper` kills them if this process dies. */
export class LocalAgent implements Agent {
  readonly #reaper = new Reaper();
  /** Each child, with the function that kills it. */
  readonly #children = new Map<ChildProcess, () => void>();
  #earlyCoordinator: ChildProcess | null = null;

  /** Has the reaper kill this process group too, however the agent ends. */
  adopt(pid: number): void {
    this.#reaper.adopt(pid);
  }

  /** Starts the first coordinator early, so that it boots while the caller is still loading its own code. */
  bootCoordinatorAhead(): void {
    const forget = (): void => {
      this.#earlyCoordinator = null;
    };
    this.#earlyCoordinator = this.#start("coordinator").on("exit", forget).on("error", forget);
  }

  spawn(role: Role, listener: ChildListener): Child {
    const child = (role === "coordinator" && this.#earlyCoordinator) || this.#start(role);
    if (child === this.#earlyCoordinator) this.#earlyCoordinator = null;
    // Out of file descriptors, a child has no streams at all.
    const [control, appReports] = [CONTROL_FD, APP_REPORT_FD].map((fd) => child.stdio?.[fd] as Duplex | undefined);
    for (const stream of [control, appReports])
      if (stream)
        readValues(
          stream.on("error", () => {}),
          listener.message,
        );

    let output = "";
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      output = (output + text).slice(-KEPT_OUTPUT_CHARS);
    });
    child.on("error", (error) => {
      output = error.message;
    });
    // The last reports are still on their way through the decoder.
    child.on("close", (code, signal) => setImmediate(() => listener.exited({ code, signal, output })));
    const pack = valuePacker();
    return { send: (order) => control?.write(pack([order])), signal: (signal) => signalChild(child, signal) };
  }

  #start(role: Role): ChildProcess {
    const isMember = role === "member";
    const args = isMember
      ? [...MEMBER_FLAGS, script("member"), script("member-worker")]
      : [script(role), join(this.#reaper.scratch, "store")];
    const child = spawn(process.execPath, args, {
      detached: true,
      // They speak no TLS, and reading extra certificates would add 40 ms to each start.
      env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined },
      stdio: ["ignore", "ignore", "pipe", "pipe", isMember ? "pipe" : "ignore"],
    });
    if (child.pid !== undefined) this.adopt(child.pid);
    this.#children.set(child, () => signalChild(child, "SIGKILL"));
    return child.on("exit", () => this.#reaper.release(child.pid)).on("close", () => this.#children.delete(child));
  }

  /**
   * Starts a user's program without a shell, and returns a function that signals it and its children. After SIGTERM it
   * counts as ended only when all of them have ended, because a wrapper script exits at once while its consumer is
   * still closing.
   */
  launch(
    [program, ...args]: [string, ...string[]],
    env: Record<string, string>,
    listener: ProgramListener,
  ): (signal: Signal) => void {
    const child = spawn(program, args, {
      detached: true,
      env: { ...process.env, ...env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    const { pid } = child;
    child.on("error", listener.startError);
    if (pid === undefined) return () => {};
    const streams = [child.stdout, child.stderr];
    for (const name of ["stdout", "stderr"] as const) child[name].on("data", (bytes) => listener.output(bytes, name));
    let closing = false;
    const send = (signal: Signal): void => {
      if (!this.#children.has(child)) return;
      closing ||= signal === "SIGTERM";
      signalGroup(pid, signal);
      if (signal === "SIGKILL")
        for (const stream of streams) setTimeout(() => stream.destroy(), LAST_OUTPUT_MS).unref();
    };
    child.on("exit", () => closing || send("SIGKILL"));
    child.on("close", (code, signal) => {
      signalGroup(pid, "SIGKILL");
      this.#children.delete(child);
      this.#reaper.release(pid);
      listener.exited(code, signal);
    });
    this.adopt(pid);
    this.#children.set(child, () => send("SIGKILL"));
    return send;
  }

  async close(): Promise<void> {
    const closed = [...this.#children.keys()].map((child) => new Promise((resolve) => child.once("close", resolve)));
    for (const kill of this.#children.values()) kill();
    await Promise.all(closed);
    await this.#reaper.close();
  }
}

/** Skips a child that has exited, because its process id may have been reused. */
function signalChild({ pid, exitCode, signalCode }: ChildProcess, signal: NodeJS.Signals): void {
  if (pid !== undefined && exitCode === null && signalCode === null) signalGroup(pid, signal);
}
