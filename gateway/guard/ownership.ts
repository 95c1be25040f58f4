import type { NameClaim } from "../../model/control.ts";

export type NameKind = NameClaim["kind"];

/** Kafka creates these when they are first needed, also at a client's request. They are never the run's. */
export const INTERNAL_TOPICS = ["__consumer_offsets", "__transaction_state", "__share_group_state"];
/** Beyond this, the names that are known to be taken are forgotten, and looked up again. */
const MAX_TAKEN_NAMES = 10_000;

function keyOf(kind: NameKind, name: string): string {
  return `${kind} ${name}`;
}

/** Which names on the cluster are the run's, and which are known to be somebody else's. */
export class Ownership {
  /** For each of the run's names, how many requests to create it have not failed. */
  readonly #creations = new Map<string, number>();
  readonly #taken = new Set<string>();

  constructor(
    given: { topics: string[]; groups: string[] },
    private readonly report: (claim: NameClaim) => void,
  ) {
    for (const topic of given.topics) this.#creations.set(keyOf("topic", topic), 1);
    for (const group of given.groups) this.#creations.set(keyOf("group", group), 1);
  }

  /** Null if the cluster must be asked. A free name is not remembered, because anybody may take it at any time. */
  ownerOf(kind: NameKind, name: string): "run" | "other" | null {
    const key = keyOf(kind, name);
    if (this.#creations.has(key)) return "run";
    return this.#taken.has(key) || (kind === "topic" && INTERNAL_TOPICS.includes(name)) ? "other" : null;
  }

  /** The cluster has this name. If the run claimed it while the cluster was being asked, it stays the run's. */
  found(kind: NameKind, name: string): void {
    if (this.ownerOf(kind, name) !== null) return;
    if (this.#taken.size >= MAX_TAKEN_NAMES) this.#taken.clear();
    this.#taken.add(keyOf(kind, name));
  }

  /** Call this before the request that creates the name leaves, so that an interrupted run still removes it. */
  claim(kind: NameKind, name: string): void {
    if (kind === "topic" && INTERNAL_TOPICS.includes(name)) return;
    const key = keyOf(kind, name);
    const earlier = this.#creations.get(key) ?? 0;
    this.#creations.set(key, earlier + 1);
    this.#taken.delete(key);
    if (earlier === 0) this.report({ type: "name-claimed", kind, name });
  }

  /** Takes back one `claim`. Several members may ask for one topic at once, and only one of them succeeds. */
  creationFailed(kind: NameKind, name: string): void {
    const creations = this.#creations.get(keyOf(kind, name)) ?? 0;
    if (creations > 1) this.#creations.set(keyOf(kind, name), creations - 1);
    else this.release(kind, name);
  }

  release(kind: NameKind, name: string): void {
    if (this.#creations.delete(keyOf(kind, name))) this.report({ type: "name-released", kind, name });
  }
}
