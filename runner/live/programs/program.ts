import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Address } from "../../../ipc/child.ts";
import type { MemberReport, MemberSpec } from "../../../model/control.ts";
import type { OffsetRange } from "../../../model/events.ts";
import { countRecords } from "../../../model/ranges.ts";
import type { Clock } from "../../../ports/ports.ts";
import type { ExitReason, ProcessListener, Signal } from "../../play/cluster.ts";
import { FILES, writing } from "../../run-folder.ts";
import type { LocalAgent } from "../local-agent.ts";
import { AcksFile, rangesOf } from "./acks-file.ts";
import { programEnvironment } from "./environment.ts";
import { type InFlightRecords, ProcessRecords } from "./in-flight-records.ts";

const KEPT_OUTPUT_CHARS = 4_000;
const SHOWN_LINES = 12;

export interface ProgramContext {
  agent: LocalAgent;
  clock: Clock;
  command: [string, ...string[]];
  /** The run folder, as an absolute path. */
  folder: string;
  /** Reports an error of the lab's that ends the run. */
  threw(error: unknown): void;
  failed(message: string): void;
}

/** One process of the user's program, with its children. */
export class Program {
  readonly records: ProcessRecords;
  /** The groups that it was admitted to. */
  readonly groups = new Set<string>();
  /** The records that it finished after the run had ended. Null while its work still counts. */
  finishedAfterEnd: OffsetRange[] | null = null;
  readonly #signals: Signal[] = [];
  readonly #pathPrefix: string;
  #acks: AcksFile | null = null;
  #send: ((signal: Signal) => void) | null = null;
  #output = "";
  #gone = false;

  constructor(
    readonly spec: MemberSpec,
    readonly inFlight: InFlightRecords,
    private readonly listener: ProcessListener<MemberReport>,
    private readonly context: ProgramContext,
  ) {
    this.records = new ProcessRecords(spec.startAtMs);
    inFlight.running.add(this.records);
    this.#pathPrefix = join(context.folder, FILES.members, spec.name.replace("/", "-"));
  }

  get isAlive(): boolean {
    return this.inFlight.running.has(this.records);
  }

  get hasJoined(): boolean {
    return this.groups.has(this.spec.settings["group.id"]);
  }

  launch({ host, port }: Address): void {
    if (this.#gone || this.finishedAfterEnd) return;
    const { agent, command, folder, threw } = this.context;
    const { spec } = this;
    const [acksPath, logPath] = [`${this.#pathPrefix}.${spec.incarnation}.acks`, `${this.#pathPrefix}.log`];
    this.#acks = writing(acksPath, () => {
      mkdirSync(join(folder, FILES.members), { recursive: true });
      appendFileSync(logPath, "");
      return new AcksFile(acksPath);
    });
    this.#send = agent.launch(command, programEnvironment(spec, `${host}:${port}`, acksPath), {
      output: (bytes) => {
        this.#output = (this.#output + bytes.toString()).slice(-KEPT_OUTPUT_CHARS);
        try {
          writing(logPath, () => appendFileSync(logPath, bytes));
        } catch (error) {
          threw(error);
        }
      },
      startError: threw,
      exited: (code, signal) => this.#exited(signal === null ? `exit code ${code}` : signal),
    });
    if (this.#signals.at(-1) === "SIGSTOP") this.#send("SIGSTOP");
  }

  signal(signal: Signal): void {
    this.#signals.push(signal);
    if (signal === "SIGKILL") this.inFlight.running.delete(this.records);
    if (this.#send) this.#send(signal);
    else if (this.#requestedExit && !this.#gone) {
      this.#gone = true;
      setImmediate(() => this.#exited(signal));
    }
  }

  readAcks(last = false): void {
    const acks = this.#acks?.read(last) ?? [];
    if (acks.length === 0) return;
    const startMs = this.context.clock.nowMs();
    this.inFlight.finished(this.records, acks, startMs);
    const ranges = rangesOf(acks);
    if (this.finishedAfterEnd) {
      this.finishedAfterEnd = this.finishedAfterEnd.concat(ranges);
      return;
    }
    const batch = { batchStartMs: startMs, batchRecords: countRecords(ranges) };
    this.listener.report({ type: "work", startMs, recordMs: 0, ranges, ...batch }, startMs);
  }

  /** Called when the process or the run has ended. Records that it finishes from now on are not part of the run. */
  stopCountingWork(last: boolean): void {
    this.readAcks(last);
    const ignored = this.#acks?.ignored;
    if (ignored?.lines && !this.finishedAfterEnd)
      this.listener.report({ type: "acks-ignored", ...ignored }, this.context.clock.nowMs());
    this.finishedAfterEnd ??= [];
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

  #exited(how: string): void {
    const reason = this.#requestedExit;
    // A process that exits after the end of the run does not make its in-flight records lost.
    if (!this.finishedAfterEnd) this.inFlight.running.delete(this.records);
    this.stopCountingWork(true);
    this.listener.exited(reason ?? "failed");
    if (reason === null) this.context.failed(this.failureMessage(`exited unexpectedly, with ${how}`));
  }
}
