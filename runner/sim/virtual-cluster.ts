import { Connection } from "../../coordinator/connection.ts";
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
import type { LinkName, Scenario } from "../../model/scenario.ts";
import { VirtualClock } from "../../netsim/virtual-clock.ts";
import { VirtualNetwork } from "../../netsim/virtual-network.ts";
import { type Cluster, linkOf, type ProcessHandle, type ProcessListener } from "../play/cluster.ts";
import { sharedIdsOf } from "../play/shared-group-ids.ts";
import { Deferrals } from "./deferrals.ts";
import { DeferredMember } from "./deferred-member.ts";
import { DirectFetches } from "./direct-fetches.ts";
import { MergedCommits } from "./merged-commits.ts";
import { VirtualProcess } from "./virtual-process.ts";
import { WatchedCoordinator } from "./watched-coordinator.ts";
import type { DialBroker } from "./watched-link.ts";

/** Runs the same coordinator and member code as a live run does, on one virtual clock. */
export class VirtualCluster implements Cluster {
  readonly mode = "sim";
  readonly clock = new VirtualClock();
  readonly network: VirtualNetwork;
  /** The store survives a restart of the coordinator, as the live coordinator's file does. */
  readonly #store = new Store();
  readonly #deferrals: Deferrals;
  #listening: { process: VirtualProcess; coordinator: WatchedCoordinator } | null = null;

  /** Without `defers`, every step is played on time. That is slower, and gives the same results. */
  constructor(scenario: Scenario, seed: number, defers: boolean) {
    this.#deferrals = new Deferrals(sharedIdsOf(scenario), () => defers && this.#listening?.process.running === true);
    this.network = new VirtualNetwork(this.clock, seed, () => this.#deferrals.beforeDisturbance());
  }

  catchUp(): void {
    this.#deferrals.catchUp();
  }

  catchUpForSample(): boolean {
    return this.#deferrals.catchUpForSample(this.clock.nowMs());
  }

  startCoordinator(
    spec: CoordinatorSpec,
    listener: ProcessListener<CoordinatorReport>,
  ): ProcessHandle<CoordinatorCommand> {
    const deferrals = this.#deferrals;
    const process: VirtualProcess = new VirtualProcess(this.clock, {
      terminate: () => {
        deferrals.beforeDisturbance();
        coordinator.groups.unload();
        process.exit("closed");
      },
      exited: listener.exited,
    });
    process.beforeDeadline = deferrals.beforeGroupChange;
    let coordinator: WatchedCoordinator;
    process.soon(() => {
      const report = (body: CoordinatorReport): void => listener.report(body, this.clock.nowMs());
      coordinator = new WatchedCoordinator(spec, { clock: process, store: this.#store, report }, deferrals);
      this.#listening = { process, coordinator };
      deferrals.coordinatorStarted();
    });
    return {
      signal: (signal) => {
        deferrals.beforeDisturbance();
        process.signal(signal);
      },
      command: (command) => process.soon(() => coordinator.command(command)),
    };
  }

  startMember(spec: MemberSpec, listener: ProcessListener<MemberReport>): ProcessHandle<MemberCommand> {
    const { clock } = this;
    const deferrals = this.#deferrals;
    const process = new VirtualProcess(clock, {
      terminate: () => application.shutDown(),
      exited: (reason) => {
        deferrals.exited(member);
        listener.exited(reason);
      },
    });
    const report = (body: MemberReport): void => {
      // Nothing that concerns other members is reported from the past.
      if (clock.nowMs() === clock.presentMs) deferrals.see(member, body);
      listener.report(body, clock.nowMs());
    };
    const member = new DeferredMember(spec, process, clock, deferrals, report);
    const membership = createMembership(spec, {
      clock: process,
      dial: (client) => {
        member.commits = new MergedCommits(client, this.#dial(process, spec, "coordinator"), clock, deferrals);
        return member.commits;
      },
      report,
      post: (message) => process.soon(() => application.message(message)),
    });
    const application: Application = new Application(spec, {
      clock: process,
      dial: (client) => {
        member.fetches = new DirectFetches(
          client,
          this.#dial(process, spec, "data"),
          clock,
          spec.settings["fetch.max.wait.ms"],
          () => member.stopDeferring(),
        );
        return member.fetches;
      },
      report,
      // The background thread is never busy, so it handles the message immediately.
      post: (message) => member.post(message),
      exit: (failed) => process.exit(failed ? "failed" : "closed"),
      shortcuts: member,
    });
    member.attach(application, membership);
    deferrals.started(spec);
    process.soon(() => application.start());
    return {
      signal: (signal) => {
        member.stopDeferring();
        process.signal(signal);
      },
      command: (command) => process.soon(() => application.command(command)),
    };
  }

  #dial(process: VirtualProcess, member: MemberSpec, name: LinkName): DialBroker {
    return (listener, accepted) => {
      const dial = this.network.dial(linkOf(member.name, name), () => {
        if (!this.#listening?.process.alive) return null;
        const { process: broker, coordinator } = this.#listening;
        return (raw) =>
          broker.accept(raw, (link) => {
            const connection = new Connection(coordinator, broker, link);
            accepted({ coordinator, state: connection.state });
            return connection;
          });
      });
      return process.dial(dial, listener);
    };
  }
}
