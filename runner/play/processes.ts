import type { CoordinatorCommand, CoordinatorSpec, MemberCommand, MemberSpec } from "../../model/control.ts";
import { COORDINATOR, type EventOf } from "../../model/events.ts";
import { groupByTopic } from "../../protocol/partitions.ts";
import type { Cluster, Emit, ExitReason, ProcessHandle } from "./cluster.ts";
import type { Dependencies } from "./dependencies.ts";
import type { Recorder } from "./recorder.ts";

type StartDetails = Pick<EventOf<"process-started">, "pool" | "settings" | "topics" | "step">;

/** How a step ends a process: a clean stop within its grace period, or a kill. */
export type StopMethod = { graceMs: number } | "kill";

interface Running {
  handle: ProcessHandle<MemberCommand> | ProcessHandle<CoordinatorCommand>;
  pauses: number;
  ending: boolean;
  afterExit: ((reason: ExitReason) => void)[];
}

/** Starts and signals processes by name, and logs their starts, signals and exits. */
export class Processes {
  /** Each runs when the coordinator answers a `sample` command. */
  readonly awaitingSample = new Set<(sampledMs: number) => void>();
  readonly #running = new Map<string, Running>();
  readonly #incarnations = new Map<string, number>();

  constructor(
    private readonly cluster: Cluster,
    private readonly recorder: Recorder,
    private readonly dependencies: Dependencies,
    private readonly emit: Emit,
  ) {}

  isRunning(name: string): boolean {
    return this.#running.has(name);
  }

  /** Whether it has been told to stop, or killed. */
  isEnding(name: string): boolean {
    return this.#running.get(name)?.ending ?? false;
  }

  isPaused(name: string): boolean {
    return (this.#running.get(name)?.pauses ?? 0) > 0;
  }

  startCoordinator(spec: Omit<CoordinatorSpec, "incarnation">): void {
    const handle = this.cluster.startCoordinator(
      { ...spec, incarnation: this.#nextIncarnation(COORDINATOR) },
      {
        report: (report, atMs) => {
          if (report.type === "sampled") for (const then of this.awaitingSample) then(atMs);
          else if (report.type === "lateness") this.recorder.periodicLateness(COORDINATOR, report, atMs);
          else if (report.type === "batch-produced") this.cluster.programs?.produced(report, atMs);
          else if (report.type === "batch-appended" || ("kind" in report && "name" in report))
            this.cluster.kafka?.report(report);
          else this.emit(report, atMs);
          if (report.type === "fetch-started") this.recorder.assigned(report.member, groupByTopic(report.positions));
        },
        exited: (reason) => this.#exited(COORDINATOR, reason),
      },
    );
    this.#running.set(COORDINATOR, { handle, pauses: 0, ending: false, afterExit: [] });
  }

  startMember(partial: Omit<MemberSpec, "incarnation">, details: StartDetails): void {
    const { name, client, settings } = partial;
    const spec = { ...partial, incarnation: this.#nextIncarnation(name) };
    const record = this.recorder.track(spec);
    const recordOrCall: typeof record = (report, atMs) => {
      if (report.type !== "dependency-called") record(report, atMs);
      else handle.command({ do: "wait-for-slot", waitMs: this.dependencies.call(spec, report) });
    };
    const handle: ProcessHandle<MemberCommand> = this.cluster.startMember(spec, {
      report: spec.app.uses === undefined ? record : recordOrCall,
      exited: (reason) => this.#exited(name, reason),
    });
    this.#running.set(name, { handle, pauses: 0, ending: false, afterExit: [] });
    const given = client === "app" && { given: spec.given };
    this.emit({ type: "process-started", member: name, group: settings["group.id"], client, ...details, ...given });
  }

  /** Runs `then` once the process has ended, or now if there is none. */
  afterExit(name: string, then: (reason: ExitReason | null) => void): void {
    const running = this.#running.get(name);
    if (running) running.afterExit.push(then);
    else then(null);
  }

  end(name: string, method: StopMethod, step: number): void {
    this.#signal(name, method === "kill" ? "SIGKILL" : "SIGTERM", step);
    if (method === "kill") return;
    const { clock } = this.cluster;
    const grace = clock.at(clock.nowMs() + method.graceMs, () => this.#signal(name, "SIGKILL", step));
    this.afterExit(name, () => grace.cancel());
  }

  /** Pauses may overlap. Returns a function that ends this one. */
  pause(name: string): () => void {
    const running = this.#running.get(name);
    if (running?.pauses === 0) {
      this.recorder.paused(name);
      running.handle.signal("SIGSTOP");
    }
    if (running) running.pauses++;
    return () => {
      if (!running || this.#running.get(name) !== running || --running.pauses > 0) return;
      running.handle.signal("SIGCONT");
      this.recorder.resumed(name);
    };
  }

  tellMember(name: string, command: MemberCommand): void {
    (this.#running.get(name)?.handle as ProcessHandle<MemberCommand> | undefined)?.command(command);
  }

  tellCoordinator(command: CoordinatorCommand): void {
    (this.#running.get(COORDINATOR)?.handle as ProcessHandle<CoordinatorCommand> | undefined)?.command(command);
  }

  #signal(member: string, signal: "SIGTERM" | "SIGKILL", step: number): void {
    const running = this.#running.get(member);
    if (!running) return;
    running.ending = true;
    this.emit({ type: "process-signalled", member, signal, step });
    running.handle.signal(signal);
  }

  #nextIncarnation(name: string): number {
    const incarnation = this.#incarnations.get(name) ?? 0;
    this.#incarnations.set(name, incarnation + 1);
    return incarnation;
  }

  #exited(member: string, reason: ExitReason): void {
    const afterExit = this.#running.get(member)?.afterExit ?? [];
    this.#running.delete(member);
    this.recorder.close(member);
    this.emit({ type: "process-exited", member, reason });
    for (const then of afterExit) then(reason);
  }
}
