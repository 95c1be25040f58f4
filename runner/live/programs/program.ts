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
import { type Custody, Hands } from "./custody.ts";
import { programEnvironment } from "./environment.ts";

const KEPT_OUTPUT_CHARS = 4_000;
const SHOWN_LINES = 12;

export interface ProgramContext {
  agent: LocalAgent;
  clock: Clock;
  command: [string, ...string[]];
  /** The run's, as an absolute path. */
  folder: string;
  /** Something failed that the run cannot go on without. */
  threw(error: unknown): void;
  failed(message: string): void;
}

/** One process of the user's program, with its children. */
export class Program {
  readonly hands: Hands;
  /** The groups that it was admitted to. */
  readonly groups = new Set<string>();
  /** What it finished after the run had ended; null until then. */
  late: OffsetRange[] | null = null;
  readonly #signals: Signal[] = [];
  readonly #stem: string;
  #acks: AcksFile | null = null;
  #send: ((signal: Signal) => void) | null = null;
  #output = "";
  #gone = false;

  constructor(
    readonly spec: MemberSpec,
    readonly custody: Custody,
    private readonly listener: ProcessListener<MemberReport>,
    private readonly context: ProgramContext,
  ) {
    this.hands = new Hands(spec.startAtMs);
    custody.living.add(this.hands);
    this.#stem = join(context.folder, FILES.members, spec.name.replace("/", "-"));
  }

  get isAlive(): boolean {
    return this.custody.living.has(this.hands);
  }

  get hasJoined(): boolean {
    return this.groups.has(this.spec.settings["group.id"]);
  }

  launch({ host, port }: Address): void {
    if (this.#gone || this.late) return;
    const { agent, command, folder, threw } = this.context;
    const { spec } = this;
    const [acksPath, logPath] = [`${this.#stem}.${spec.incarnation}.acks`, `${this.#stem}.log`];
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
      unstartable: threw,
      exited: (code, signal) => this.#exited(signal === null ? `exit code ${code}` : signal),
    });
    if (this.#signals.at(-1) === "SIGSTOP") this.#send("SIGSTOP");
  }

  signal(signal: Signal): void {
    this.#signals.push(signal);
    if (signal === "SIGKILL") this.custody.living.delete(this.hands);
    if (this.#send) this.#send(signal);
    else if (this.#bidden && !this.#gone) {
      this.#gone = true;
      setImmediate(() => this.#exited(signal));
    }
  }

  readAcks(last = false): void {
    const acks = this.#acks?.read(last) ?? [];
    if (acks.length === 0) return;
    const startMs = this.context.clock.nowMs();
    this.custody.finished(this.hands, acks, startMs);
    const ranges = rangesOf(acks);
    if (this.late) {
      this.late = this.late.concat(ranges);
      return;
    }
    const batch = { batchStartMs: startMs, batchRecords: countRecords(ranges) };
    this.listener.report({ type: "work", startMs, recordMs: 0, ranges, ...batch }, startMs);
  }

  /** It has ended, or the run has: what it finishes from now on is no part of the run. */
  closeBooks(last: boolean): void {
    this.readAcks(last);
    const ignored = this.#acks?.ignored;
    if (ignored?.lines && !this.late)
      this.listener.report({ type: "acks-ignored", ...ignored }, this.context.clock.nowMs());
    this.late ??= [];
  }

  /** `what` says what it did wrong. */
  complaint(what: string): string {
    const lines = this.#output.split(/\r?\n/).filter((line) => line.trim() !== "");
    const output = lines.length > 0 ? ["Its last output:", ...lines.slice(-SHOWN_LINES)] : ["It printed nothing."];
    return `The program of ${this.spec.name} ${what}. ${output.join("\n")}`;
  }

  get #bidden(): ExitReason | null {
    return this.#signals.includes("SIGKILL") ? "killed" : this.#signals.includes("SIGTERM") ? "closed" : null;
  }

  #exited(how: string): void {
    const reason = this.#bidden;
    // One that ends after the run did cannot lose the run's records any more.
    if (!this.late) this.custody.living.delete(this.hands);
    this.closeBooks(true);
    this.listener.exited(reason ?? "failed");
    if (reason === null) this.context.failed(this.complaint(`exited unbidden, with ${how}`));
  }
}
