import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { ProgramVariable } from "../../../input/program-variables.ts";
import type { Address } from "../../../ipc/child.ts";
import type { MemberReport, MemberSpec } from "../../../model/control.ts";
import type { Clock } from "../../../ports/ports.ts";
import type { ExitReason, ProcessListener, Signal } from "../../play/cluster.ts";
import { FILES, writing } from "../../run-folder.ts";
import type { LocalAgent } from "../local-agent.ts";
import { programEnvironment } from "./environment.ts";
import type { Launcher } from "./launcher.ts";
import type { ProgramWork } from "./program-work.ts";

const KEPT_OUTPUT_CHARS = 4_000;
const SHOWN_LINES = 12;

export interface ProgramContext {
  agent: LocalAgent;
  clock: Clock;
  launcher: Launcher;
  variables: ProgramVariable[];
  /** The run folder, as an absolute path. */
  folder: string;
  /** Reports an error of the lab's that ends the run. */
  threw(error: unknown): void;
  failed(message: string): void;
}

/** One process of the user's program, with its children. */
export class Program {
  /** The groups that it was admitted to. */
  readonly groups = new Set<string>();
  /** When it was launched, and when its own code began to run. A container takes a while to start. */
  #launchedMs: number | null = null;
  #runningMs: number | null = null;
  readonly #signals: Signal[] = [];
  readonly #pathPrefix: string;
  #send: ((signal: Signal) => void) | null = null;
  #output = "";
  #gone = false;

  constructor(
    readonly spec: MemberSpec,
    readonly work: ProgramWork,
    private readonly listener: ProcessListener<MemberReport>,
    private readonly context: ProgramContext,
  ) {
    this.#pathPrefix = join(context.folder, FILES.members, spec.name.replace("/", "-"));
  }

  get hasJoined(): boolean {
    return this.groups.has(this.spec.settings["group.id"]);
  }

  /** How long the container engine has taken, or has taken so far, to start the program. */
  get startDelayMs(): number {
    return this.#launchedMs === null ? 0 : (this.#runningMs ?? this.context.clock.nowMs()) - this.#launchedMs;
  }

  launch({ host, port }: Address): void {
    if (this.#gone || this.work.finishedAfterEnd) return;
    const { launcher, variables, clock, folder, threw } = this.context;
    const { spec } = this;
    const [acksPath, logPath] = [`${this.#pathPrefix}.${spec.incarnation}.acks`, `${this.#pathPrefix}.log`];
    writing(acksPath, () => {
      mkdirSync(join(folder, FILES.members), { recursive: true });
      appendFileSync(logPath, "");
      this.work.followAcks(acksPath);
    });
    const environment = (acks: string): Record<string, string> =>
      programEnvironment(spec, `${host}:${port}`, acks, variables);
    this.#launchedMs = clock.nowMs();
    this.#send = launcher.launch(
      { member: spec.name, acksPath, environment },
      {
        running: () => {
          this.#runningMs = clock.nowMs();
        },
        output: (bytes, stream) => {
          this.work.output(bytes, stream);
          this.#output = (this.#output + bytes.toString()).slice(-KEPT_OUTPUT_CHARS);
          try {
            writing(logPath, () => appendFileSync(logPath, bytes));
          } catch (error) {
            threw(error);
          }
        },
        startError: threw,
        exited: (code, signal) => this.#exited(code, signal),
      },
    );
    if (this.#signals.at(-1) === "SIGSTOP") this.#send("SIGSTOP");
  }

  signal(signal: Signal): void {
    this.#signals.push(signal);
    this.work.signalled(signal);
    if (this.#send) this.#send(signal);
    else if (this.#requestedExit && !this.#gone) {
      this.#gone = true;
      setImmediate(() => this.#exited(null, signal));
    }
  }

  /** Describes the program's failure, `what`, followed by its last output. */
  failureMessage(what: string): string {
    const lines = this.#output.split(/\r?\n/).filter((line) => line.trim() !== "");
    const output = lines.length > 0 ? ["Its last output:", ...lines.slice(-SHOWN_LINES)] : ["It printed nothing."];
    return `The program of ${this.spec.name} ${what}. ${output.join("\n")}`;
  }

  get #requestedExit(): ExitReason | null {
    return this.#signals.includes("SIGKILL") ? "killed" : this.#signals.includes("SIGTERM") ? "closed" : null;
  }

  #exited(code: number | null, signal: string | null): void {
    const reason = this.#requestedExit;
    this.work.exited(code);
    this.listener.exited(reason ?? "failed");
    if (reason === null)
      this.context.failed(this.failureMessage(`exited unexpectedly, with ${signal ?? `exit code ${code}`}`));
  }
}
