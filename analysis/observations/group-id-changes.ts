import { groupBy, highest } from "../../util/collections.ts";
import type { MemberProcess, ProcessIndex } from "./processes.ts";

/** A rollout can move a pool to another `group.id`. This finds the ids that belong to one application that way. */
export class GroupIdChanges {
  /** For each step, the processes that it started in another group than the one that their name was in before. */
  readonly #movedByStep: Map<number | null, MemberProcess[]>;
  /** For each group id, all the ids of the same application. */
  readonly #applicationIds = new Map<string, Set<string>>();

  constructor(processes: ProcessIndex) {
    const moved = ({ member, incarnation, group, step }: MemberProcess): boolean =>
      step !== null && processes.of(member)[incarnation - 1]?.group !== group;
    this.#movedByStep = groupBy(processes.all.filter(moved), ({ step }) => step);
    const stoppedByStep = groupBy(processes.all, ({ signals }) => signals[0]?.step);
    // A group in which a pool stays for the whole run belongs to another application.
    const occupied = new Set<string>();
    for (const all of groupBy(processes.all, ({ pool }) => pool).values()) {
      const running = all.find(({ endMs }) => endMs === Infinity);
      if (running && all.every(({ group }) => group === running.group)) occupied.add(running.group);
    }
    for (const [step, started] of this.#movedByStep) {
      const [from, ...others] = new Set(stoppedByStep.get(step)?.map(({ group }) => group));
      const [to, ...more] = new Set(started.map(({ group }) => group));
      // If each member has a group of its own, all read the same records, and none continues another's work.
      if (from === undefined || to === undefined || from === to || others.length + more.length > 0) continue;
      if (occupied.has(from) || occupied.has(to)) continue;
      const ids = new Set([from, to].flatMap((group) => [...(this.#applicationIds.get(group) ?? [group])]));
      for (const group of ids) this.#applicationIds.set(group, ids);
    }
  }

  /** When the last of a group's processes was replaced by one in another group. Null if the group is still in use. */
  retiredMs(own: MemberProcess[]): number | null {
    const lastOfEachPool = Array.from(
      groupBy(own, ({ pool }) => pool).values(),
      (all) => highest(all, ({ endMs }) => endMs) as MemberProcess,
    );
    const wasReplaced = ({ endMs, signals: [signal], pool, group }: MemberProcess): boolean =>
      endMs < Infinity &&
      (this.#movedByStep.get(signal?.step ?? null) ?? []).some((next) => next.pool === pool && next.group !== group);
    return lastOfEachPool.length > 0 && lastOfEachPool.every(wasReplaced)
      ? Math.max(...lastOfEachPool.map(({ endMs }) => endMs))
      : null;
  }

  /** The other ids under which the same application ran. */
  otherIdsOf(group: string): string[] {
    return [...(this.#applicationIds.get(group) ?? [])].filter((other) => other !== group);
  }
}
