// One process of a user's program may run several consumers, as Spring does with `concurrency: 3`. The coordinator knows
// them all by the process's name. This adds a name of its own for each, such as `worker-1/0`, to the events.
import type { EventOf, LabEvent, MemberRef } from "../../../model/events.ts";

interface Consumer {
  member: string;
  slot: number;
  /** The consumers that its process has in the same group, including this one. */
  siblings: Set<Consumer>;
  /** The generation or epoch of its latest grant. */
  epoch: number | null;
}

export class ConsumerNames {
  /** For each program's latest process, its consumers by group. */
  readonly #processes = new Map<string, Map<string, Set<Consumer>>>();
  readonly #byMemberId = new Map<string, Consumer>();
  /** The names of the processes that have been seen to run several consumers at once. */
  readonly #concurrent = new Set<string>();
  /** The consumers that have timed out since their group's last generation. */
  readonly #timedOut = new Map<string, Consumer[]>();

  /** Takes every event in turn. Returns it, with names added if it is about such a consumer. */
  name(event: LabEvent): LabEvent {
    switch (event.type) {
      case "process-started":
        if (event.client === "app") this.#processes.set(event.member, new Map());
        return event;
      case "member-added":
        this.#add(event);
        return this.#named(event);
      case "member-removed":
        this.#remove(event);
        return this.#named(event);
      case "granted":
        for (const { memberId, epoch } of event.grants) this.#granted(memberId, epoch);
        return { ...event, grants: event.grants.map((grant) => this.#named(grant)) };
      case "rebalance-triggered":
      case "exchange":
        return this.#named(event);
      case "generation-reached":
        return this.#withAbsentConsumers(event);
      default:
        return event;
    }
  }

  #named<Ref extends { memberId: MemberRef["memberId"] | null }>(ref: Ref): Ref {
    const consumer = this.#byMemberId.get(ref.memberId ?? "");
    return consumer && this.#concurrent.has(consumer.member) ? { ...ref, consumer: nameOf(consumer) } : ref;
  }

  #add({ member, memberId, group }: EventOf<"member-added">): void {
    const groups = this.#processes.get(member);
    const known = this.#byMemberId.get(memberId);
    if (!groups || known?.siblings.has(known)) return;
    const siblings = groups.get(group) ?? new Set<Consumer>();
    groups.set(group, siblings);
    const taken = new Set(Array.from(siblings, ({ slot }) => slot));
    let slot = 0;
    while (taken.has(slot)) slot++;
    const consumer = { member, slot, siblings, epoch: null };
    siblings.add(consumer);
    this.#byMemberId.set(memberId, consumer);
  }

  #remove({ memberId, group, reason }: EventOf<"member-removed">): void {
    const consumer = this.#byMemberId.get(memberId);
    consumer?.siblings.delete(consumer);
    if (consumer && reason.endsWith("timeout"))
      this.#timedOut.set(group, [...(this.#timedOut.get(group) ?? []), consumer]);
  }

  /** A lone consumer also has two member ids for a while if it joins anew, but only one of them is in each generation. */
  #granted(memberId: string, epoch: number): void {
    const consumer = this.#byMemberId.get(memberId);
    if (!consumer) return;
    consumer.epoch = epoch;
    if ([...consumer.siblings].some((other) => other !== consumer && other.epoch === epoch))
      this.#concurrent.add(consumer.member);
  }

  /** An absent static member is not removed, so its process is listed in its place. */
  #withAbsentConsumers(event: EventOf<"generation-reached">): LabEvent {
    const timedOut = this.#timedOut.get(event.group) ?? [];
    this.#timedOut.delete(event.group);
    if (!event.absent.some((member) => this.#concurrent.has(member))) return event;
    const absentConsumers = [...new Set(event.absent)].flatMap((member) => {
      const own = this.#concurrent.has(member) ? timedOut.filter((consumer) => consumer.member === member) : [];
      return own.length > 0 ? own.map(nameOf) : [member];
    });
    return { ...event, absentConsumers };
  }
}

function nameOf({ member, slot }: Consumer): string {
  return `${member}/${slot}`;
}
