import TinyQueue from "tinyqueue";
import type { DependencyCall, MemberSpec } from "../../model/control.ts";
import type { DependencySpec } from "../../model/scenario.ts";
import { sum } from "../../util/collections.ts";
import type { Emit } from "./cluster.ts";

/** A first-come, first-served queue in front of a fixed number of slots. */
class SlotQueue {
  /** The calls of each group since the last sample. */
  readonly groups = new Map<string, { records: number; waitMs: number }>();
  /** When each slot that has been used is next free. */
  readonly #freeAtMs = new TinyQueue<number>();
  /** The time of all the calls that no sample has counted yet, whether it is past or still to come. */
  #uncountedMs = 0;

  constructor(private readonly concurrency: number) {}

  /** Returns how long the call waits for its slot. That is known at once, since no later call can overtake it. */
  reserve(startMs: number, holdMs: number): number {
    const slots = this.#freeAtMs;
    const reusesSlot = slots.length === this.concurrency || (slots.peek() ?? Infinity) <= startMs;
    const fromMs = reusesSlot ? Math.max(startMs, slots.pop() as number) : startMs;
    slots.push(fromMs + holdMs);
    this.#uncountedMs += holdMs;
    return fromMs - startMs;
  }

  /** For how long a slot was busy, on average, since the last time that this was asked. */
  takeBusyMs(nowMs: number): number {
    const futureMs = sum(this.#freeAtMs.data.map((freeAtMs) => Math.max(0, freeAtMs - nowMs)));
    const pastMs = this.#uncountedMs - futureMs;
    this.#uncountedMs = futureMs;
    return Math.max(0, pastMs) / this.concurrency;
  }
}

/** The scenario's `dependencies`. They are kept in the runner, because members in different processes share them. */
export class Dependencies {
  readonly #queues: Map<string, SlotQueue>;
  #sampledMs = 0;

  constructor(
    specs: DependencySpec[],
    private readonly emit: Emit,
  ) {
    this.#queues = new Map(specs.map(({ name, concurrency }) => [name, new SlotQueue(concurrency)]));
  }

  /** Returns how long the call waits for its slot. */
  call({ app, settings }: MemberSpec, { startMs, holdMs, records }: DependencyCall): number {
    const queue = this.#queues.get(app.uses as string) as SlotQueue;
    const waitMs = queue.reserve(startMs, holdMs);
    const group = settings["group.id"];
    const calls = queue.groups.get(group) ?? { records: 0, waitMs: 0 };
    queue.groups.set(group, calls);
    calls.records += records;
    calls.waitMs += waitMs;
    return waitMs;
  }

  sample(nowMs: number): void {
    const startMs = this.#sampledMs;
    this.#sampledMs = nowMs;
    for (const [dependency, queue] of this.#queues) {
      const busyMs = queue.takeBusyMs(nowMs);
      for (const [group, calls] of queue.groups) {
        this.emit({ type: "dependency-sampled", group, dependency, startMs, busyMs, ...calls });
        calls.records = calls.waitMs = 0;
      }
    }
  }
}
