import { isDeepStrictEqual } from "node:util";
import type { UserAssignors } from "../../model/scenario.ts";
import { memberName, type Pool, type RollingBounds, type Rollout, settingsFor } from "../../model/scenario.ts";
import type { Clock, Timer } from "../../ports/ports.ts";
import type { Processes, StopMethod } from "./processes.ts";
import { nextDeploymentMove, nextStatefulSetMove, type ReplicaStatus } from "./rolling-update.ts";

type Template = Pick<Pool, "config" | "subscribe" | "app" | "given">;

/**
 * The log tells processes of the same name apart by time, so one must not start at the instant when the previous one
 * ended.
 */
const MIN_RESTART_GAP_MS = 0.01;
/** A virtual process boots in no time, so a crash loop would otherwise spin thousands of times a second. */
const MIN_CRASH_LOOP_MS = 1_000;

interface DeploymentContext {
  clock: Clock;
  seed: number;
  assignors?: UserAssignors;
  processes: Processes;
  started(member: string, pool: string): void;
  /** Runs `then` once the group has given this member an assignment. */
  whenAssigned(member: string, then: () => void): void;
}

interface PoolMember {
  name: string;
  index: number;
  template: Template;
  /** While this is true, an exit counts as a crash, and `restartAfter` applies. */
  shouldRun: boolean;
  pendingStart: Timer | null;
  /** Whether its process has finished starting, and still runs. */
  isReady: boolean;
  /** Counts the starts in the pool up to its latest one. Null until it has been started. */
  startNumber: number | null;
  /** Whether it has been started more than once. A member that replaces it is another `PoolMember`. */
  isRestart: boolean;
}

/** One pool's replicas, which come and go as Kubernetes pods do. */
export class Deployment {
  /** The replicas that should exist, running or not. */
  readonly #replicas = new Map<number, PoolMember[]>();
  /**
   * For a rollout with a surge: the old members that keep running until the replica with this index has an assignment.
   */
  readonly #outgoing = new Map<number, PoolMember[]>();
  readonly #byName = new Map<string, PoolMember>();
  readonly #exitsMs = new Map<string, number>();
  #template: Template;
  #nextIndex = 0;
  #starts = 0;
  /** The rollout in progress, if it is paced by readiness. `size` is how many replicas the pool should end with. */
  #update: { rollout: Rollout & RollingBounds; step: number; size: number } | null = null;

  constructor(
    readonly pool: Pool,
    private readonly context: DeploymentContext,
  ) {
    this.#template = pool;
  }

  /** Whether this pool has, or ever had, such a member. */
  knows(name: string): boolean {
    return this.#byName.has(name);
  }

  /** How many replicas the pool should have. */
  get size(): number {
    return this.#update?.size ?? this.#replicas.size;
  }

  /** This counts a rollout's surge too, but no replica that has been told to go. */
  get existingReplicas(): number {
    return this.#replicas.size + this.#outgoing.size;
  }

  /** The `group.id` of the pool's settings, with the rollouts so far applied. */
  get latestGroupId(): string {
    return this.#template.config["group.id"];
  }

  replicaOf(name: string): Pick<PoolMember, "index" | "isRestart"> {
    return this.#byName.get(name) as PoolMember;
  }

  members(): string[] {
    return [...this.#outgoing.values(), ...this.#replicas.values()].flatMap((members) =>
      members.map(({ name }) => name),
    );
  }

  /** The groups of the current replicas. Without replicas, the group that the next one would join. */
  groupIds(): string[] {
    const members = [...this.#replicas.values()].flat();
    const all = members.length > 0 ? members : [{ template: this.#template, name: memberName(this.pool, 0, 0) }];
    return [...new Set(all.map(({ template, name }) => settingsFor(template.config, name)["group.id"]))];
  }

  scale(to: number, graceMs: number, step: number | null): void {
    if (this.#update) this.#update.size = to;
    if (this.#update && this.pool.names === "fresh") {
      const updated = this.#statuses().flatMap(({ index, isNew }) => (isNew ? [index] : []));
      for (const index of this.#surplus(updated, to)) this.#retire(index, { graceMs }, step ?? 0);
    } else this.#resize(to, graceMs, step);
    this.#advanceUpdate();
  }

  #resize(to: number, graceMs: number, step: number | null): void {
    for (let index = 0; this.#replicas.size < to; index++) {
      if (this.pool.names === "fresh") index = this.#nextIndex;
      if (!this.#replicas.has(index)) for (const member of this.#create(index)) this.#startWhenGone(member, 0, step);
    }
    for (const index of this.#surplus([...this.#replicas.keys()], to)) this.#retire(index, { graceMs }, step ?? 0);
  }

  /**
   * Which of these replicas go if only `keep` may stay. A StatefulSet removes the highest numbers. A Deployment removes
   * those that are not ready, and then those that have been ready for the shortest time.
   */
  #surplus(indexes: number[], keep: number): number[] {
    const rank = (index: number): number => {
      const members = this.#replicas.get(index) ?? [];
      if (this.pool.names === "stable" || !members.every(({ isReady }) => isReady)) return Number.MAX_SAFE_INTEGER;
      return Math.max(...members.map(({ startNumber }) => startNumber ?? 0));
    };
    return indexes.sort((a, b) => rank(a) - rank(b) || a - b).slice(keep);
  }

  /** Returns false if the member is unknown or already running. */
  start(name: string, step: number): boolean {
    const member = this.#byName.get(name);
    if (
      !member ||
      (member.shouldRun && this.context.processes.isRunning(name) && !this.context.processes.isEnding(name))
    )
      return false;
    this.#reinstate(member);
    this.#startWhenGone(member, 0, step);
    return true;
  }

  /** A kill is a crash, so `restartAfter` applies to it. */
  end(name: string, method: StopMethod, step: number): void {
    const member = this.#byName.get(name);
    if (member && method !== "kill") this.#cancelStart(member);
    this.context.processes.end(name, method, step);
  }

  /** Whole replicas of a `fresh` pool come back under new names. */
  restart(names: string[], method: StopMethod, downMs: number, step: number): void {
    const members = names.flatMap((name) => this.#byName.get(name) ?? []);
    for (const index of new Set(members.map((member) => member.index))) {
      const hit = members.filter((member) => member.index === index);
      if (hit.length === this.#replicas.get(index)?.length) {
        this.#replace(index, method, downMs, step);
        continue;
      }
      for (const member of hit) {
        this.#reinstate(member);
        this.#cancelStart(member);
        this.context.processes.end(member.name, method, step);
        this.#startWhenGone(member, downMs, step);
      }
    }
  }

  /** Restarts one replica's members under their own names and settings, `downMs` after the last of them has ended. */
  restartInPlace(names: string[], method: StopMethod, downMs: number, step: number): void {
    const members = names.flatMap((name) => this.#byName.get(name) ?? []);
    for (const { name } of members) this.end(name, method, step);
    for (const member of members) this.#startWhenGone(member, downMs, step, members);
  }

  rollout(rollout: Rollout, step: number): void {
    const { clock } = this.context;
    this.#template = rollout;
    const { size } = this;
    if (!("everyMs" in rollout)) {
      this.#update = { rollout, step, size };
      this.#advanceUpdate();
      return;
    }
    if (this.#update) this.#resize(size, rollout.graceMs, step);
    this.#update = null;
    [...this.#replicas.keys()].forEach((index, position) => {
      clock.at(clock.nowMs() + Math.floor(position / rollout.batch) * rollout.everyMs, () => {
        if (!this.#replicas.has(index)) return;
        if (rollout.surge) this.#surge(index, rollout, step);
        else this.#replace(index, rollout, rollout.downMs, step);
      });
    });
  }

  #statuses(): ReplicaStatus[] {
    return Array.from(this.#replicas, ([index, members]) => ({
      index,
      isNew: members.every(({ template }) => template === this.#template),
      isReady: members.every(({ isReady }) => isReady),
    }));
  }

  /** Starts and stops as many replicas as the bounds allow now. It runs again whenever a member becomes ready. */
  #advanceUpdate(): void {
    if (this.#update === null) return;
    const { rollout, step, size } = this.#update;
    const replicas = this.#statuses();
    if (replicas.length === size && replicas.every(({ isNew }) => isNew)) {
      this.#update = null;
    } else if (this.pool.names === "stable") {
      for (const index of nextStatefulSetMove(replicas, rollout)) this.#replace(index, rollout, 0, step);
    } else {
      const { add, stop } = nextDeploymentMove(replicas, size, rollout);
      for (const index of stop) this.#retire(index, rollout, step);
      for (let count = 0; count < add; count++) {
        for (const member of this.#create(this.#nextIndex)) this.#startWhenGone(member, 0, step);
      }
      if (add + stop.length > 0) this.#advanceUpdate();
    }
  }

  #surge(index: number, method: StopMethod, step: number): void {
    const old = this.#remove(index);
    const successor = this.#nextIndex;
    const members = this.#create(successor);
    this.#outgoing.set(successor, old);
    let waiting = members.length;
    for (const member of members) {
      this.context.whenAssigned(member.name, () => {
        if (--waiting > 0 || !this.#outgoing.delete(successor)) return;
        for (const { name } of old) this.end(name, method, step);
      });
      this.#startWhenGone(member, 0, step);
    }
  }

  #replace(index: number, method: StopMethod, downMs: number, step: number): void {
    const old = this.#retire(index, method, step);
    const members = this.#create(this.pool.names === "fresh" ? this.#nextIndex : index);
    for (const member of members) this.#startWhenGone(member, downMs, step, old);
  }

  #retire(index: number, method: StopMethod, step: number): PoolMember[] {
    const members = this.#remove(index);
    for (const member of members) {
      this.#cancelStart(member);
      this.context.processes.end(member.name, method, step);
    }
    return members;
  }

  /** Removes a replica from the pool. Returns its members, and the old members that it was still due to replace. */
  #remove(index: number): PoolMember[] {
    const members = [this.#outgoing, this.#replicas].flatMap((byIndex) => byIndex.get(index) ?? []);
    this.#outgoing.delete(index);
    this.#replicas.delete(index);
    return members;
  }

  /** A replica that was scaled away or replaced belongs to the pool again once a step brings it back. */
  #reinstate({ name, index }: PoolMember): void {
    if (this.#replicas.has(index) || this.members().includes(name)) return;
    const members = [...this.#byName.values()].filter((member) => member.index === index);
    this.#replicas.set(index, members);
  }

  #create(index: number): PoolMember[] {
    const members = Array.from({ length: this.pool.concurrency }, (_, position): PoolMember => {
      const name = memberName(this.pool, index, position);
      const unstarted = { shouldRun: false, pendingStart: null, isReady: false, startNumber: null, isRestart: false };
      const member = { name, index, template: this.#template, ...unstarted };
      this.#byName.set(name, member);
      return member;
    });
    this.#replicas.set(index, members);
    this.#nextIndex = Math.max(this.#nextIndex, index + 1);
    return members;
  }

  #cancelStart(member: PoolMember): void {
    member.shouldRun = false;
    member.pendingStart?.cancel();
    member.pendingStart = null;
  }

  /** Starts the member `delayMs` after the last of `predecessors` has ended, unless the start is cancelled first. */
  #startWhenGone(member: PoolMember, delayMs: number, step: number | null, predecessors = [member]): void {
    const { clock, processes } = this.context;
    this.#cancelStart(member);
    let timer: Timer | null = null;
    const pending = { cancel: () => timer?.cancel() };
    member.pendingStart = pending;
    // An exit may come from the run's teardown. Starting from a timer is then safe, because timers do not fire after
    // the run has ended.
    const awaitsExit =
      predecessors.some(({ name }) => processes.isRunning(name)) || (step === null && this.#exitsMs.has(member.name));
    let waiting = predecessors.length;
    for (const { name } of predecessors) {
      processes.afterExit(name, () => {
        if (--waiting > 0 || member.pendingStart !== pending) return;
        const startMs = Math.max(
          clock.nowMs() + delayMs,
          (this.#exitsMs.get(member.name) ?? -Infinity) + MIN_RESTART_GAP_MS,
        );
        if (!awaitsExit && startMs <= clock.nowMs()) this.#launch(member, step);
        else timer = clock.at(startMs, () => this.#launch(member, step));
      });
    }
  }

  #launch(member: PoolMember, step: number | null): void {
    const { clock, seed, processes } = this.context;
    const { pool } = this;
    const { name, template } = member;
    const { config, subscribe, app, given } = template;
    member.shouldRun = true;
    member.isRestart = member.startNumber !== null;
    member.startNumber = this.#starts++;
    member.pendingStart = null;
    const settings = settingsFor(config, name);
    const own = Object.entries(settings).filter(
      ([key, value]) => !isDeepStrictEqual(value, pool.config[key as keyof typeof config]),
    );
    // The first members stand for a group that is already running, so their startup lies before time 0.
    const isFirst = step === null && !this.#exitsMs.has(name);
    const startAtMs = clock.nowMs() + (isFirst ? 0 : pool.startupMs);
    const reportsPolls = pool.liveness?.needs === "polling";
    processes.startMember(
      {
        name,
        seed,
        assignors: this.context.assignors,
        client: pool.client,
        subscribe,
        settings,
        given,
        app,
        done: pool.done,
        startAtMs,
        reportsPolls,
      },
      { pool: pool.name, settings: Object.fromEntries(own), topics: subscribe.topics, step },
    );
    let hasExited = false;
    const becomeReady = (): void => {
      member.isReady ||= !hasExited;
      this.#advanceUpdate();
    };
    // The lab cannot see a user's program finish starting, so it waits until the group has given it an assignment.
    if (pool.client === "app") this.context.whenAssigned(name, becomeReady);
    else clock.at(startAtMs, becomeReady);
    const soonestRestartMs = clock.nowMs() + MIN_CRASH_LOOP_MS;
    processes.afterExit(name, () => {
      hasExited = true;
      member.isReady = false;
      this.#exitsMs.set(name, clock.nowMs());
      if (!member.shouldRun || pool.restartAfterMs === null) return;
      this.#startWhenGone(member, Math.max(pool.restartAfterMs, soonestRestartMs - clock.nowMs()), null);
    });
    this.context.started(name, pool.name);
  }
}
