import type {
  CoordinatorCommand,
  CoordinatorReport,
  CoordinatorSpec,
  MemberCommand,
  MemberReport,
  MemberSpec,
} from "../../model/control.ts";
import type { EventBody, LabEvent } from "../../model/events.ts";
import type { LinkName } from "../../model/scenario.ts";
import type { Network } from "../../netsim/network.ts";
import type { Clock } from "../../ports/ports.ts";

export type Signal = "SIGTERM" | "SIGKILL" | "SIGSTOP" | "SIGCONT";
export type ExitReason = "closed" | "killed" | "failed";

/** Hears one process. It is never called from inside a call to the cluster, and hears nothing after `exited`. */
export interface ProcessListener<Report> {
  report(report: Report, atMs: number): void;
  exited(reason: ExitReason): void;
}

export interface ProcessHandle<Command> {
  signal(signal: Signal): void;
  command(command: Command): void;
}

export interface Settlement {
  /** What became of the records that were in flight. */
  events: EventBody[];
  /** Set if a program never took part. */
  failure: string | null;
}

/** The members that are the user's own program. */
export interface UserPrograms {
  see(event: LabEvent): void;
  /** The run ends: they report the last of their work. */
  closeBooks(): void;
  /** Lets them run on for as long as it takes to tell a record in flight from a lost one. */
  settle(done: (settlement: Settlement) => void): void;
}

/** Where a scenario is played: on real processes and sockets, or on an event queue. */
export interface Cluster {
  readonly mode: "live" | "sim";
  readonly clock: Clock;
  readonly network: Network;
  readonly programs?: UserPrograms;
  startCoordinator(
    spec: CoordinatorSpec,
    listener: ProcessListener<CoordinatorReport>,
  ): ProcessHandle<CoordinatorCommand>;
  startMember(spec: MemberSpec, listener: ProcessListener<MemberReport>): ProcessHandle<MemberCommand>;
}

/** Writes to the event log, at the present time unless told another. */
export type Emit = (event: EventBody, atMs?: number) => void;

/** A link's name on the network. */
export function linkOf(member: string, link: LinkName): string {
  return `${member}:${link}`;
}
