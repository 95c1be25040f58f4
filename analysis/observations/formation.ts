import type { LabEvent } from "../../model/events.ts";
import type { TopicSpec } from "../../model/scenario.ts";
import { sum } from "../../util/collections.ts";
import type { Grants } from "./grants.ts";

/** Tells when a group has formed: it is Stable, all its first members are in, and every partition is granted. */
export class Formation {
  readonly #awaited: Set<string>;
  readonly #partitions: number;

  /** The caller applies each event to `grants` before it passes that event to `completedBy`. */
  constructor(
    firstMembers: { member: string; topics: string[] }[],
    topics: TopicSpec[],
    private readonly grants: Grants,
  ) {
    const subscribed = new Set(firstMembers.flatMap((each) => each.topics));
    this.#awaited = new Set(firstMembers.map(({ member }) => member));
    this.#partitions = sum(topics.filter(({ name }) => subscribed.has(name)).map(({ partitions }) => partitions));
  }

  /** Takes each of the group's events in turn. */
  completedBy(event: LabEvent): boolean {
    if (event.type === "granted") for (const { member } of event.grants) this.#awaited.delete(member);
    const isStable = event.type === "group-state" && event.state === "Stable";
    return isStable && this.#awaited.size === 0 && this.grants.grantedCount >= this.#partitions;
  }
}
