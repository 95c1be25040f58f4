import { FAULTS } from "../../model/faults.ts";
import { type Fault, type LinkName, type RequestFault, throttlesRecords } from "../../model/scenario.ts";
import { type Cluster, type Emit, linkOf } from "./cluster.ts";
import type { CoordinatorProcess } from "./coordinator-process.ts";
import type { Processes } from "./processes.ts";

/** One step's fault, over all the members that it hits. */
interface Injection {
  step: number;
  fault: Fault | RequestFault;
  /** When it is due to end. Null if it has no `for`. */
  untilMs: number | null;
  /** Members that start later and belong to these pools are hit too. */
  pools: string[];
  /** For each member that the fault is on, the function that ends it. */
  healers: Map<string, () => void>;
}

/** Injects and heals faults. A fault's start is logged once it has taken effect. */
export class Faults {
  readonly #active = new Set<Injection>();
  #nextId = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly processes: Processes,
    private readonly coordinator: CoordinatorProcess,
    private readonly emit: Emit,
  ) {}

  /** Returns the members that were hit, and the function that ends this fault on all of them. */
  inject(
    step: number,
    fault: Fault | RequestFault,
    members: string[],
    pools: string[],
    untilMs: number | null,
  ): { hit: string[]; heal(): void } {
    const { appliesToNewMembers, boundToProcess } = FAULTS[fault.do];
    const injection: Injection = { step, fault, untilMs, pools: appliesToNewMembers ? pools : [], healers: new Map() };
    this.#active.add(injection);
    const hit = members.filter((member) => !boundToProcess || this.processes.isRunning(member));
    for (const member of hit) this.#apply(injection, member);
    return { hit, heal: () => this.#end(injection) };
  }

  heal(step: number): void {
    // A failover cannot be called back, and ends when the groups are loaded.
    for (const injection of this.#active)
      if (injection.step === step && injection.fault.do !== "failover") this.#end(injection);
  }

  #end(injection: Injection): void {
    this.#active.delete(injection);
    for (const member of [...injection.healers.keys()]) this.#heal(injection, member);
  }

  started(member: string, pool: string): void {
    for (const injection of this.#active) {
      if (injection.pools.includes(pool) && !injection.healers.has(member)) this.#apply(injection, member);
    }
    for (const kind of ["slow", "throttle"] as const)
      if (this.#activeFaults(member, kind).length > 0) this.#updateApplication(member, kind);
  }

  #heal({ healers }: Injection, member: string): void {
    const heal = healers.get(member);
    healers.delete(member);
    heal?.();
  }

  #activeFaults(member: string, kind: Fault["do"]): Injection[] {
    return [...this.#active].filter(({ fault, healers }) => fault.do === kind && healers.has(member));
  }

  /** Overlapping stalls last until the last one ends. Of overlapping `slow` or `throttle` faults, the latest applies. */
  #updateApplication(member: string, kind: "stall" | "slow" | "throttle"): void {
    const { fault: latest, untilMs = null } = this.#activeFaults(member, kind).at(-1) ?? {};
    const commands = {
      stall: { do: "stall", stalled: latest !== undefined },
      slow: { do: "slow", record: latest?.do === "slow" ? latest.record : null },
      throttle: { do: "throttle", cpu: latest?.do === "throttle" ? latest.cpu : null, untilMs },
    } as const;
    this.processes.tellMember(member, commands[kind]);
  }

  #updateThrottle(member: string): void {
    this.coordinator.setThrottled(
      member,
      this.#activeFaults(member, "bandwidth").some(({ fault }) => throttlesRecords(fault)),
    );
  }

  #apply(injection: Injection, member: string): void {
    const { step, fault, healers } = injection;
    const id = this.#nextId++;
    const started = (): void => this.emit({ type: "fault-started", id, step, member, fault });
    const ended = (): void => this.emit({ type: "fault-ended", id, member });
    const healWith = (undo: () => void): unknown =>
      healers.set(member, () => {
        ended();
        undo();
      });

    switch (fault.do) {
      case "pause":
        started();
        healWith(this.processes.pause(member));
        break;
      case "stall":
      case "slow":
      case "throttle":
        started();
        healWith(() => this.#updateApplication(member, fault.do));
        this.#updateApplication(member, fault.do);
        break;
      case "failover":
        started();
        healWith(() => {});
        this.processes.tellCoordinator(fault);
        break;
      case "drop":
      case "refuse":
        started();
        this.coordinator.addRequestFault(member, fault);
        break;
      case "isolate":
      case "reset":
      case "latency":
      case "bandwidth": {
        const { network } = this.cluster;
        const names: LinkName[] = fault.link === "all" ? ["coordinator", "data"] : [fault.link];
        const links = names.map((name) => linkOf(member, name));
        const inForce = afterAll(links.length, started);
        for (const link of links) network.inject(link, id, fault, inForce);
        healers.set(member, () => {
          const healed = afterAll(links.length, ended);
          for (const link of links) network.heal(link, id, healed);
          if (throttlesRecords(fault)) this.#updateThrottle(member);
        });
        if (throttlesRecords(fault)) this.#updateThrottle(member);
        break;
      }
      default:
        fault satisfies never;
    }
    if (FAULTS[fault.do].boundToProcess) this.processes.afterExit(member, () => this.#heal(injection, member));
  }
}

function afterAll(count: number, then: () => void): () => void {
  let waiting = count;
  return () => {
    if (--waiting === 0) then();
  };
}
