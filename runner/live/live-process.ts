import {
  type CoordinatorOrder,
  EXIT_CONSUMER_FAILED,
  type KafkaListening,
  type MemberOrder,
  type ProxyWanted,
} from "../../ipc/child.ts";
import type { CoordinatorReport, MemberReport } from "../../model/control.ts";
import { LabFailure } from "../../util/failures.ts";
import type { ExitReason, ProcessListener, Signal } from "../play/cluster.ts";
import type { Agent, Child, ChildExit, Role } from "./agent.ts";

function describeExit({ code, signal, output }: ChildExit): string {
  const lines = output.trim().split("\n");
  return lines.find((line) => /^\w*Error\b/.test(line)) || lines.at(-1) || (signal ?? `exit code ${code}`);
}

/**
 * One child process. It can boot before it gets its spec. An exit that the lab did not ask for is a failure of the lab.
 */
export class LiveProcess {
  /**
   * Resolves when the process has booted; for the coordinator, to its port. It never settles if the process dies first.
   */
  readonly booted: Promise<number | undefined>;
  listener: ProcessListener<never> | null = null;
  listening: (answer: KafkaListening) => void = () => {};
  wantsProxy: (wanted: ProxyWanted) => void = () => {};
  readonly #child: Child;
  readonly #signalled = new Set<string | null>();

  constructor(agent: Agent, role: Role, name: string, failed: (failure: LabFailure) => void) {
    let boot: (port: number | undefined) => void;
    this.booted = new Promise((resolve) => {
      boot = resolve;
    });
    this.#child = agent.spawn(role, {
      message: (message) => {
        const listener = this.listener as ProcessListener<MemberReport | CoordinatorReport> | null;
        if ("booted" in message) boot(message.port);
        else if ("report" in message) listener?.report(message.report, message.atMs);
        else if ("upstreamPort" in message) this.wantsProxy(message);
        else this.listening(message);
      },
      exited: (exit) => {
        const reason = this.#reason(exit);
        if (reason === null) failed(new LabFailure(`The process of ${name} ended unexpectedly: ${describeExit(exit)}`));
        this.listener?.exited(reason ?? "killed");
      },
    });
  }

  send(order: MemberOrder | CoordinatorOrder): void {
    this.#child.send(order);
  }

  signal(signal: Signal): void {
    this.#signalled.add(signal);
    this.#child.signal(signal);
  }

  #reason({ code, signal }: ChildExit): ExitReason | null {
    if (code === EXIT_CONSUMER_FAILED) return "failed";
    if (this.#signalled.has(code === 0 ? "SIGTERM" : signal)) return signal === "SIGKILL" ? "killed" : "closed";
    return null;
  }
}
