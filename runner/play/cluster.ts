import type {
  BatchAppended,
  BatchProduced,
  CoordinatorCommand,
  CoordinatorReport,
  CoordinatorSpec,
  KafkaRunSpec,
  MemberCommand,
  MemberReport,
  MemberSpec,
  NameClaim,
} from "../../model/control.ts";
import type { EventBody, KafkaDescription, LabEvent } from "../../model/events.ts";
import type { LinkName } from "../../model/scenario.ts";
import type { Network } from "../../netsim/network.ts";
import type { Clock } from "../../ports/ports.ts";

export type Signal = "SIGTERM" | "SIGKILL" | "SIGSTOP" | "SIGCONT";
export type ExitReason = "closed" | "killed" | "failed";

/** Receives one process's reports. It is never called from inside a call to the cluster, or after `exited`. */
export interface ProcessListener<Report> {
  report(report: Report, atMs: number): void;
  exited(reason: ExitReason): void;
}

export interface ProcessHandle<Command> {
  signal(signal: Signal): void;
  command(command: Command): void;
}

export interface InFlightResult {
  /** What became of the records that were in flight. */
  events: EventBody[];
  /** Set if a program never joined its group, or `--verify` failed. */
  failure: string | null;
  /** Whether the failure is the lab's and not the program's. */
  isLabFailure?: boolean;
}

/** The members that are the user's own program. */
export interface UserPrograms {
  /** Adds the names of consumers that share a process. It must be given every event, before `see`. */
  withConsumerNames(event: LabEvent): LabEvent;
  see(event: LabEvent): void;
  produced(batch: BatchProduced, atMs: number): void;
  /** Called when the lab's own producers stop. */
  stopProducing(): void;
  /** Called when the run ends. Reports the work that they have finished so far; later work is not part of the run. */
  stopCountingWork(): void;
  /** Lets the programs keep running until it is clear which records were only in flight and which are lost. */
  settle(completed: boolean, done: (result: InFlightResult) => void): void;
}

/** The runner's own work on a real cluster, where it creates, feeds and reads the topics. */
export interface RealKafka {
  readonly spec: KafkaRunSpec;
  readonly description: KafkaDescription;
  begin(emit: Emit): void;
  see(event: LabEvent): void;
  /** Takes the gateway's reports that are not events. */
  report(report: NameClaim | BatchAppended): void;
  /**
   * Stops the feed. Calls `done` once the cluster has every record that was sent, and the lab has read what the programs
   * have written. With `isHurried` it does not wait long for that.
   */
  catchUp(isHurried: boolean, done: (failure: string | null) => void): void;
}

/** Where a scenario is played: on real processes and sockets, or on an event queue. */
export interface Cluster {
  readonly mode: "live" | "sim";
  readonly clock: Clock;
  readonly network: Network;
  readonly programs?: UserPrograms;
  /** Set if the run's records have ids. */
  readonly runId?: string;
  /** Set if the gateway and a real cluster stand in the coordinator's place. */
  readonly kafka?: RealKafka;
  /** Makes the members report all of their work up to now. Only simulated members can be behind. */
  catchUp?(): void;
  /** Makes the members send all of their commits up to now. Returns whether they have reported all of their work too. */
  catchUpForSample?(): boolean;
  startCoordinator(
    spec: CoordinatorSpec,
    listener: ProcessListener<CoordinatorReport>,
  ): ProcessHandle<CoordinatorCommand>;
  startMember(spec: MemberSpec, listener: ProcessListener<MemberReport>): ProcessHandle<MemberCommand>;
}

/** Writes an event to the log. `atMs` defaults to the current time. */
export type Emit = (event: EventBody, atMs?: number) => void;

/** A link's name on the network. */
export function linkOf(member: string, link: LinkName): string {
  return `${member}:${link}`;
}
