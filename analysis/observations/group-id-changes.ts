// A rollout can move a pool to another `group.id`. The group that it leaves behind is then nobody's worry.
import { groupBy, highest } from "../../util/collections.ts";
import type { MemberProcess, ProcessIndex } from "./processes.ts";

export class Succession {
  /** By step: the processes that it started in another group than their name had before. */
  readonly #movers: Map<number | null, MemberProcess[]>;
  readonly #lineages = new Map<string, Set<string>>();

  constructor(processes: ProcessIndex) {
    const moved = ({ member, incarnation, group, step }: MemberProcess): boolean =>
      step !== null && processes.of(member)[incarnation - 1]?.group !== group;
    this.#movers = groupBy(processes.all.filter(moved), ({ step }) => step);
    const leavers = groupBy(processes.all, ({ signals }) => signals[0]?.step);
    // A group in which another pool runs on is another application, whose work is its own.
    const occupied = new Set<string>();
    for (const all of groupBy(processes.all, ({ pool }) => pool).values()) {
      const running = all.find(({ endMs }) => endMs === Infinity);
      if (running && all.every(({ group }) => group === running.group)) occupied.add(running.group);
    }
    for (const [step, movers] of this.#movers) {
      const [from, ...others] = new Set(leavers.get(step)?.map(({ group }) => group));
      const [to, ...more] = new Set(movers.map(({ group }) => group));
      // Where each member has a group of its own, all read the same records, and none goes on with another's work.
      if (from === undefined || to === undefined || from === to || others.length + more.length > 0) continue;
      if (occupied.has(from) || occupied.has(to)) continue;
      const lineage = new Set([from, to].flatMap((group) => [...(this.#lineages.get(group) ?? [group])]));
      for (const group of lineage) this.#lineages.set(group, lineage);
    }
  }

  /** Takes a group's processes. When the last of them made way for one in another group; null if the group is still meant to run. */
  retiredMs(own: MemberProcess[]): number | null {
    const lasts = Array.from(
      groupBy(own, ({ pool }) => pool).values(),
      (all) => highest(all, ({ endMs }) => endMs) as MemberProcess,
    );
    const madeWay = ({ endMs, signals: [signal], pool, group }: MemberProcess): boolean =>
      endMs < Infinity &&
      (this.#movers.get(signal?.step ?? null) ?? []).some((next) => next.pool === pool && next.group !== group);
    return lasts.length > 0 && lasts.every(madeWay) ? Math.max(...lasts.map(({ endMs }) => endMs)) : null;
  }

  /** The other ids under which the same application ran. */
  kinOf(group: string): string[] {
    return [...(this.#lineages.get(group) ?? [])].filter((other) => other !== group);
  }
}
