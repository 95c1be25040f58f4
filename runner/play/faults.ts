import { type Drop, type Fault, type LinkName, type RecordTime, throttlesRecords } from "../../model/scenario.ts";
import { type Cluster, type Emit, linkOf } from "./cluster.ts";
import type { CoordinatorProcess } from "./coordinator-process.ts";
import type { Processes } from "./processes.ts";

/** One step's fault, over all the members that it hits. */
interface Injection {
  step: number;
  fault: Fault | Drop;
  /** Members that start later and belong to these pools are hit too. */
  pools: string[];
  healers: Map<string, () => void>;
}

/** These describe a pool's surroundings, so they also meet its newcomers. */
const AMBIENT: (Fault | Drop)["do"][] = ["slow", "latency", "bandwidth"];

/** Injects and heals faults, and logs each from the moment that it is in force. */
export class Faults {
  readonly #active = new Set<Injection>();
  #nextId = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly processes: Processes,
    private readonly coordinator: CoordinatorProcess,
    private readonly emit: Emit,
  ) {}

  /** Returns the members that were hit. */
  inject(step: number, fault: Fault | Drop, members: string[], pools: string[]): string[] {
    const injection: Injection = { step, fault, pools: AMBIENT.includes(fault.do) ? pools : [], healers: new Map() };
    this.#active.add(injection);
    const needsProcess = fault.do === "pause" || fault.do === "stall";
    const hit = members.filter((member) => !needsProcess || this.processes.isRunning(member));
    for (const member of hit) this.#apply(injection, member);
    return hit;
  }

  heal(step: number): void {
    for (const injection of this.#active) {
      if (injection.step !== step) continue;
      this.#active.delete(injection);
      for (const member of [...injection.healers.keys()]) this.#heal(injection, member);
    }
  }

  started(member: string, pool: string): void {
    for (const injection of this.#active) {
      if (injection.pools.includes(pool) && !injection.healers.has(member)) this.#apply(injection, member);
    }
    if (this.#on(member, "slow").length > 0) this.#tell(member, "slow");
  }

  #heal({ healers }: Injection, member: string): void {
    const heal = healers.get(member);
    healers.delete(member);
    heal?.();
  }

  #on(member: string, kind: Fault["do"]): (Fault | Drop)[] {
    return [...this.#active]
      .filter(({ fault, healers }) => fault.do === kind && healers.has(member))
      .map(({ fault }) => fault);
  }

  /** Overlapping stalls hold until the last one ends; of overlapping `slow` steps the latest counts. */
  #tell(member: string, kind: "stall" | "slow"): void {
    const latest = this.#on(member, kind).at(-1);
    const record: RecordTime | null = latest?.do === "slow" ? latest.record : null;
    this.processes.tellMember(
      member,
      kind === "stall" ? { do: kind, stalled: latest !== undefined } : { do: kind, record },
    );
  }

  #tellThrottle(member: string): void {
    this.coordinator.setThrottled(member, this.#on(member, "bandwidth").some(throttlesRecords));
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

    if (fault.do === "pause") {
      started();
      healWith(this.processes.pause(member));
    } else if (fault.do === "stall" || fault.do === "slow") {
      started();
      healWith(() => this.#tell(member, fault.do));
      this.#tell(member, fault.do);
    } else if (fault.do === "drop") {
      started();
      this.coordinator.drop(member, fault);
    } else {
      const { network } = this.cluster;
      const names: LinkName[] = fault.link === "all" ? ["coordinator", "data"] : [fault.link];
      const links = names.map((name) => linkOf(member, name));
      const inForce = afterAll(links.length, started);
      for (const link of links) network.inject(link, id, fault, inForce);
      healers.set(member, () => {
        const healed = afterAll(links.length, ended);
        for (const link of links) network.heal(link, id, healed);
        if (throttlesRecords(fault)) this.#tellThrottle(member);
      });
      if (throttlesRecords(fault)) this.#tellThrottle(member);
    }
    // These two end with the process that they hit.
    if (fault.do === "pause" || fault.do === "stall")
      this.processes.afterExit(member, () => this.#heal(injection, member));
  }
}

function afterAll(count: number, then: () => void): () => void {
  let waiting = count;
  return () => {
    if (--waiting === 0) then();
  };
}
