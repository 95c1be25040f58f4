import { isDeepStrictEqual } from "node:util";
import { memberName, type Pool, type Rollout, settingsFor } from "../../model/scenario.ts";
import type { Clock, Timer } from "../../ports/ports.ts";
import type { Ending, Processes } from "./processes.ts";

type Template = Pick<Pool, "config" | "subscribe" | "app" | "given">;

/** The log tells a name's processes apart by time, so one never starts at the instant at which the last one ended. */
const SUCCESSION_MS = 0.01;
/** A virtual process boots in no time, so a crash loop would otherwise spin thousands of times a second. */
const MIN_CRASH_LOOP_MS = 1_000;

interface DeploymentContext {
  clock: Clock;
  seed: number;
  processes: Processes;
  started(member: string, pool: string): void;
  /** Runs `then` once the group has given this member an assignment. */
  whenAssigned(member: string, then: () => void): void;
}

interface Slot {
  name: string;
  index: number;
  template: Template;
  /** Whether an exit is a crash, which `restartAfter` answers. */
  wanted: boolean;
  pendingStart: Timer | null;
}

/** One pool's replicas, which come and go as Kubernetes pods do. */
export class Deployment {
  /** The replicas that should exist, running or not. */
  readonly #replicas = new Map<number, Slot[]>();
  /** By replica: the old members that run on until it has taken over from them in a surge. */
  readonly #outgoing = new Map<number, Slot[]>();
  readonly #slots = new Map<string, Slot>();
  readonly #exitsMs = new Map<string, number>();
  #template: Template;
  #nextIndex = 0;

  constructor(
    readonly pool: Pool,
    private readonly context: DeploymentContext,
  ) {
    this.#template = pool;
  }

  /** Whether this pool has, or ever had, such a member. */
  knows(name: string): boolean {
    return this.#slots.has(name);
  }

  members(): string[] {
    return [...this.#outgoing.values(), ...this.#replicas.values()].flatMap((slots) => slots.map(({ name }) => name));
  }

  /** The groups of its present replicas, or else the one that the next would join. */
  groupIds(): string[] {
    const slots = [...this.#replicas.values()].flat();
    const all = slots.length > 0 ? slots : [{ template: this.#template, name: memberName(this.pool, 0, 0) }];
    return [...new Set(all.map(({ template, name }) => settingsFor(template.config, name)["group.id"]))];
  }

  scale(to: number, graceMs: number, step: number | null): void {
    for (let index = 0; this.#replicas.size < to; index++) {
      if (this.pool.names === "fresh") index = this.#nextIndex;
      if (!this.#replicas.has(index)) for (const slot of this.#create(index)) this.#startWhenGone(slot, 0, step);
    }
    const surplus = [...this.#replicas.keys()].sort((a, b) => a - b).slice(to);
    for (const index of surplus) this.#retire(index, { graceMs }, step ?? 0);
  }

  /** Whether there was anything to start. */
  start(name: string, step: number): boolean {
    const slot = this.#slots.get(name);
    if (!slot || (slot.wanted && this.context.processes.isRunning(name) && !this.context.processes.isEnding(name)))
      return false;
    this.#reinstate(slot);
    this.#startWhenGone(slot, 0, step);
    return true;
  }

  /** A kill is a crash, so `restartAfter` applies to it. */
  end(name: string, ending: Ending, step: number): void {
    const slot = this.#slots.get(name);
    if (slot && ending !== "kill") this.#unwant(slot);
    this.context.processes.end(name, ending, step);
  }

  /** Whole replicas of a `fresh` pool come back under new names. */
  restart(names: string[], ending: Ending, downMs: number, step: number): void {
    const slots = names.flatMap((name) => this.#slots.get(name) ?? []);
    for (const index of new Set(slots.map((slot) => slot.index))) {
      const hit = slots.filter((slot) => slot.index === index);
      if (hit.length === this.#replicas.get(index)?.length) {
        this.#replace(index, ending, downMs, step);
        continue;
      }
      for (const slot of hit) {
        this.#reinstate(slot);
        this.#unwant(slot);
        this.context.processes.end(slot.name, ending, step);
        this.#startWhenGone(slot, downMs, step);
      }
    }
  }

  rollout(rollout: Rollout, step: number): void {
    const { clock } = this.context;
    this.#template = rollout;
    [...this.#replicas.keys()].forEach((index, position) => {
      clock.at(clock.nowMs() + Math.floor(position / rollout.batch) * rollout.everyMs, () => {
        if (!this.#replicas.has(index)) return;
        if (rollout.surge) this.#surge(index, rollout, step);
        else this.#replace(index, rollout, rollout.downMs, step);
      });
    });
  }

  #surge(index: number, ending: Ending, step: number): void {
    const old = this.#remove(index);
    const successor = this.#nextIndex;
    const slots = this.#create(successor);
    this.#outgoing.set(successor, old);
    let waiting = slots.length;
    for (const slot of slots) {
      this.context.whenAssigned(slot.name, () => {
        if (--waiting > 0 || !this.#outgoing.delete(successor)) return;
        for (const { name } of old) this.end(name, ending, step);
      });
      this.#startWhenGone(slot, 0, step);
    }
  }

  #replace(index: number, ending: Ending, downMs: number, step: number): void {
    const old = this.#retire(index, ending, step);
    const slots = this.#create(this.pool.names === "fresh" ? this.#nextIndex : index);
    for (const slot of slots) this.#startWhenGone(slot, downMs, step, old);
  }

  #retire(index: number, ending: Ending, step: number): Slot[] {
    const slots = this.#remove(index);
    for (const slot of slots) {
      this.#unwant(slot);
      this.context.processes.end(slot.name, ending, step);
    }
    return slots;
  }

  /** Takes a replica off the books, with the old members from which it never took over. */
  #remove(index: number): Slot[] {
    const slots = [this.#outgoing, this.#replicas].flatMap((books) => books.get(index) ?? []);
    this.#outgoing.delete(index);
    this.#replicas.delete(index);
    return slots;
  }

  /** A replica that was scaled away or replaced belongs to the pool again once a step brings it back. */
  #reinstate({ name, index }: Slot): void {
    if (this.#replicas.has(index) || this.members().includes(name)) return;
    const slots = [...this.#slots.values()].filter((slot) => slot.index === index);
    this.#replicas.set(index, slots);
  }

  #create(index: number): Slot[] {
    const slots = Array.from({ length: this.pool.concurrency }, (_, position): Slot => {
      const name = memberName(this.pool, index, position);
      const slot = { name, index, template: this.#template, wanted: false, pendingStart: null };
      this.#slots.set(name, slot);
      return slot;
    });
    this.#replicas.set(index, slots);
    this.#nextIndex = Math.max(this.#nextIndex, index + 1);
    return slots;
  }

  #unwant(slot: Slot): void {
    slot.wanted = false;
    slot.pendingStart?.cancel();
    slot.pendingStart = null;
  }

  /** Starts the slot `delayMs` after the last of `predecessors` has ended, unless it is called off first. */
  #startWhenGone(slot: Slot, delayMs: number, step: number | null, predecessors = [slot]): void {
    const { clock, processes } = this.context;
    this.#unwant(slot);
    let timer: Timer | null = null;
    const pending = { cancel: () => timer?.cancel() };
    slot.pendingStart = pending;
    // An exit may be the teardown's, and only a timer lapses with the run.
    const awaitsExit =
      predecessors.some(({ name }) => processes.isRunning(name)) || (step === null && this.#exitsMs.has(slot.name));
    let waiting = predecessors.length;
    for (const { name } of predecessors) {
      processes.afterExit(name, () => {
        if (--waiting > 0 || slot.pendingStart !== pending) return;
        const startMs = Math.max(clock.nowMs() + delayMs, (this.#exitsMs.get(slot.name) ?? -Infinity) + SUCCESSION_MS);
        if (!awaitsExit && startMs <= clock.nowMs()) this.#launch(slot, step);
        else timer = clock.at(startMs, () => this.#launch(slot, step));
      });
    }
  }

  #launch(slot: Slot, step: number | null): void {
    const { clock, seed, processes } = this.context;
    const { pool } = this;
    const { name, template } = slot;
    const { config, subscribe, app, given } = template;
    slot.wanted = true;
    slot.pendingStart = null;
    const settings = settingsFor(config, name);
    const own = Object.entries(settings).filter(
      ([key, value]) => !isDeepStrictEqual(value, pool.config[key as keyof typeof config]),
    );
    processes.startMember(
      { name, seed, client: pool.client, subscribe, settings, given, app, startAtMs: clock.nowMs() + pool.startupMs },
      { pool: pool.name, settings: Object.fromEntries(own), topics: subscribe.topics, step },
    );
    const soonestRestartMs = clock.nowMs() + MIN_CRASH_LOOP_MS;
    processes.afterExit(name, () => {
      this.#exitsMs.set(name, clock.nowMs());
      if (!slot.wanted || pool.restartAfterMs === null) return;
      this.#startWhenGone(slot, Math.max(pool.restartAfterMs, soonestRestartMs - clock.nowMs()), null);
    });
    this.context.started(name, pool.name);
  }
}
