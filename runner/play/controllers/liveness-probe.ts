// A liveness probe, and what the kubelet does when a container fails it.
import type { LivenessSpec } from "../../../model/controllers.ts";
import type { EventOf, LabEvent } from "../../../model/events.ts";
import { effectOn, FAULTS } from "../../../model/faults.ts";
import { Deadline } from "../../../ports/deadline.ts";
import { highest } from "../../../util/collections.ts";
import type { Controller, ControllerContext } from "./controller.ts";
import { Holdings } from "./holdings.ts";

/** CrashLoopBackOff: the first restart is immediate, and the wait then doubles from the first value to the longest. */
const FIRST_BACKOFF_MS = 10_000;
const LONGEST_BACKOFF_MS = 300_000;
/** A container that has run for longer than this is restarted at once again. */
const BACKOFF_RESET_MS = 600_000;

/** A running member that has not been told to stop. */
interface ProbedMember {
  name: string;
  replica: Replica;
  startMs: number;
  /** The probe begins once the member has finished starting, as it does behind a startup probe. */
  probedFromMs: number;
  /** Since when it has not polled, or has had no partition. Infinity while it waits inside poll, or has one. */
  lacksSinceMs: number;
  /** When each fault began that makes it fail the probe whatever it last reported, by the fault's id. */
  blockedSinceMs: Map<number, number>;
  holdings: Holdings;
}

interface Replica {
  index: number;
  members: Set<ProbedMember>;
  /** Fires when the replica has failed for long enough. */
  deadline: Deadline;
  /** The wait before its next restart. */
  backoffMs: number;
}

function failingSinceMs({ probedFromMs, lacksSinceMs, blockedSinceMs }: ProbedMember): number {
  return Math.max(probedFromMs, Math.min(lacksSinceMs, ...blockedSinceMs.values()));
}

export class LivenessProbe implements Controller {
  readonly #members = new Map<string, ProbedMember>();
  readonly #replicas = new Map<number, Replica>();

  constructor(
    private readonly spec: LivenessSpec,
    private readonly context: ControllerContext,
  ) {}

  see(event: LabEvent): void {
    if (event.type === "process-started" && event.pool === this.context.deployment.pool.name) this.#started(event);
    if (this.spec.needs === "assignment") this.#holdingsChanged(event);
    const member = "member" in event && event.member !== null && this.#members.get(event.member);
    if (!member) return;
    switch (event.type) {
      case "process-signalled":
      case "process-exited":
        this.#members.delete(member.name);
        member.replica.members.delete(member);
        break;
      case "client-settings":
      case "member-added":
        member.probedFromMs = Math.min(member.probedFromMs, event.atMs);
        break;
      case "fault-started": {
        // A frozen process answers no probe at all.
        const isFrozen = FAULTS[event.fault.do].category === "freezes-process";
        if (isFrozen || (this.spec.needs === "polling" && effectOn("polling", event.fault) === "stops"))
          member.blockedSinceMs.set(event.id, event.atMs);
        break;
      }
      case "fault-ended":
        // An application that was waiting inside poll has not polled since the first of its overlapping faults began.
        if (member.blockedSinceMs.has(event.id)) {
          const firstMs = Math.min(...member.blockedSinceMs.values());
          member.blockedSinceMs.delete(event.id);
          for (const id of member.blockedSinceMs.keys()) member.blockedSinceMs.set(id, firstMs);
        }
        break;
      default:
        return;
    }
    this.#update(member.replica);
  }

  polled(name: string, isIdle: boolean, atMs: number): void {
    const member = this.#members.get(name);
    if (!member) return;
    member.lacksSinceMs = isIdle ? Infinity : atMs;
    this.#update(member.replica);
  }

  #started({ member: name, step, atMs }: EventOf<"process-started">): void {
    const { clock, deployment } = this.context;
    const { client, startupMs } = deployment.pool;
    const { index, isRestart } = deployment.replicaOf(name);
    const known = this.#replicas.get(index);
    const replica: Replica = known ?? {
      index,
      members: new Set(),
      deadline: new Deadline(clock, () => this.#restart(replica)),
      backoffMs: 0,
    };
    // A replica that replaces another of the same name is a new pod, and has no backoff yet.
    if (!isRestart) replica.backoffMs = 0;
    this.#replicas.set(index, replica);
    const isFirst = step === null && !isRestart;
    // The lab cannot see a user's program finish starting, so the probe waits until it asks to join its group.
    const probedFromMs = client === "app" ? Infinity : atMs + (isFirst ? 0 : startupMs);
    const holdings = new Holdings(client === "app");
    const member = {
      name,
      replica,
      startMs: atMs,
      probedFromMs,
      lacksSinceMs: atMs,
      blockedSinceMs: new Map(),
      holdings,
    };
    this.#members.set(name, member);
    replica.members.add(member);
    this.#update(replica);
  }

  #holdingsChanged(event: LabEvent): void {
    const names =
      event.type === "granted" ? event.grants.map(({ member }) => member) : "member" in event ? [event.member] : [];
    for (const name of new Set(names)) {
      const member = this.#members.get(name ?? "");
      if (!member?.holdings.apply(event)) continue;
      member.lacksSinceMs = member.holdings.hasAny ? Infinity : Math.min(member.lacksSinceMs, event.atMs);
      this.#update(member.replica);
    }
  }

  /** The member that decides the probe: all of a replica's members must poll, but one assignment is enough. */
  #deciding({ members }: Replica): ProbedMember | undefined {
    const sign = this.spec.needs === "polling" ? -1 : 1;
    return highest([...members], (member) => sign * Math.min(failingSinceMs(member), Number.MAX_VALUE));
  }

  #update(replica: Replica): void {
    const member = this.#deciding(replica);
    replica.deadline.set(member ? failingSinceMs(member) + this.spec.withinMs : Infinity);
  }

  #restart(replica: Replica): void {
    const { clock, deployment, add } = this.context;
    const { needs, graceMs } = this.spec;
    const member = this.#deciding(replica) as ProbedMember;
    const downMs = clock.nowMs() - member.startMs > BACKOFF_RESET_MS ? 0 : replica.backoffMs;
    replica.backoffMs = Math.min(LONGEST_BACKOFF_MS, Math.max(FIRST_BACKOFF_MS, 2 * downMs));
    const targets = [{ kind: "replica", pool: deployment.pool.name, index: replica.index } as const];
    add(
      { do: "restart", targets, downMs, signal: "stop", graceMs, inPlace: true },
      { controller: "liveness", needs, member: member.name, sinceMs: failingSinceMs(member) },
    );
  }
}
