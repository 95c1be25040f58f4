import { Connection } from "../../coordinator/connection.ts";
import { Coordinator } from "../../coordinator/coordinator.ts";
import { Store } from "../../coordinator/store.ts";
import { Application } from "../../member/app/application.ts";
import { createMembership } from "../../member/group/create-membership.ts";
import type {
  CoordinatorCommand,
  CoordinatorReport,
  CoordinatorSpec,
  MemberCommand,
  MemberReport,
  MemberSpec,
} from "../../model/control.ts";
import type { LinkName } from "../../model/scenario.ts";
import { VirtualClock } from "../../netsim/virtual-clock.ts";
import { VirtualNetwork } from "../../netsim/virtual-network.ts";
import type { Accept, Dial } from "../../ports/ports.ts";
import { type Cluster, linkOf, type ProcessHandle, type ProcessListener } from "../play/cluster.ts";
import { VirtualProcess } from "./virtual-process.ts";

/** Runs the same coordinator and member code as a live run does, on one virtual clock. */
export class VirtualCluster implements Cluster {
  readonly mode = "sim";
  readonly clock = new VirtualClock();
  readonly network: VirtualNetwork;
  /** The store survives a restart of the coordinator, as the live coordinator's file does. */
  readonly #store = new Store();
  #listening: { process: VirtualProcess; accept: Accept } | null = null;

  constructor(seed: number) {
    this.network = new VirtualNetwork(this.clock, seed);
  }

  startCoordinator(
    spec: CoordinatorSpec,
    listener: ProcessListener<CoordinatorReport>,
  ): ProcessHandle<CoordinatorCommand> {
    const process: VirtualProcess = new VirtualProcess(this.clock, {
      terminate: () => {
        coordinator.groups.unload();
        process.exit("closed");
      },
      exited: listener.exited,
    });
    let coordinator: Coordinator;
    process.soon(() => {
      const report = (body: CoordinatorReport): void => listener.report(body, this.clock.nowMs());
      coordinator = new Coordinator(spec, { clock: process, store: this.#store, report });
      const accept: Accept = (raw) => process.accept(raw, (link) => new Connection(coordinator, process, link));
      this.#listening = { process, accept };
    });
    return {
      signal: (signal) => process.signal(signal),
      command: (command) => process.soon(() => coordinator.command(command)),
    };
  }

  startMember(spec: MemberSpec, listener: ProcessListener<MemberReport>): ProcessHandle<MemberCommand> {
    const { clock } = this;
    const process = new VirtualProcess(clock, { terminate: () => application.shutDown(), exited: listener.exited });
    const report = (body: MemberReport): void => listener.report(body, clock.nowMs());
    const membership = createMembership(spec, {
      clock: process,
      dial: this.#dial(process, spec.name, "coordinator"),
      report,
      post: (message) => process.soon(() => application.message(message)),
    });
    const application: Application = new Application(spec, {
      clock: process,
      dial: this.#dial(process, spec.name, "data"),
      report,
      // The background thread is never busy, so it handles the message immediately.
      post: (message) => membership.message(message),
      exit: (failed) => process.exit(failed ? "failed" : "closed"),
    });
    process.soon(() => application.start());
    return {
      signal: (signal) => process.signal(signal),
      command: (command) => process.soon(() => application.command(command)),
    };
  }

  #dial(process: VirtualProcess, member: string, name: LinkName): Dial {
    const dial = this.network.dial(linkOf(member, name), () =>
      this.#listening?.process.alive ? this.#listening.accept : null,
    );
    return (listener) => process.dial(dial, listener);
  }
}
