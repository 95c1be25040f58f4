import { topicMatcher } from "../../protocol/topic-regex.ts";
import { NameCounts } from "../name-counts.ts";
import type { Topics } from "../topics.ts";
import type { MemberRecord } from "./member-record.ts";

const MIN_REGEX_REFRESH_GAP_MS = 10_000;

export interface ResolvedRegexes {
  atMs: number;
  topics: [regex: string, topics: string[]][];
}

/** What a group's members subscribe to, by name and by regular expression. */
export class Subscriptions {
  readonly regexes = new NameCounts();
  readonly #names = new NameCounts();
  #resolved = new Map<string, string[]>();
  #resolvedAtMs = -Infinity;
  #resolvedVersion = -1;

  constructor(private readonly topics: Topics) {}

  count({ topics, regex }: MemberRecord, by: 1 | -1): void {
    for (const topic of topics) this.#names.add(topic, by);
    if (regex === "") return;
    this.regexes.add(regex, by);
    if (this.regexes.of(regex) === 0) this.#resolved.delete(regex);
  }

  topicsOf({ topics, regex }: MemberRecord): string[] {
    return [...topics, ...(this.#resolved.get(regex) ?? [])];
  }

  isResolved(regex: string): boolean {
    return regex === "" || this.#resolved.has(regex);
  }

  /** The partition counts of the subscribed topics that exist. */
  partitionCounts(): Map<string, number> {
    const counts = new Map<string, number>();
    for (const name of [...this.#names.keys(), ...[...this.#resolved.values()].flat()]) {
      const log = this.topics.named(name);
      if (log) counts.set(name, log.partitionCount);
    }
    return counts;
  }

  needsResolving(nowMs: number, refreshIntervalMs: number): boolean {
    if (this.regexes.size === 0) return false;
    const ageMs = this.#resolved.size === 0 ? Infinity : nowMs - this.#resolvedAtMs;
    const outdated = this.#resolved.size < this.regexes.size || this.#resolvedVersion !== this.topics.version;
    return ageMs > MIN_REGEX_REFRESH_GAP_MS && (outdated || ageMs > refreshIntervalMs);
  }

  /** Returns the expressions that now match other topics than before. */
  resolve(nowMs: number): Set<string> {
    const names = this.topics.all().map(({ spec }) => spec.name);
    const changed = new Set<string>();
    for (const regex of this.regexes.keys()) {
      const matched = names.filter(topicMatcher(regex));
      if (matched.join() !== (this.#resolved.get(regex) ?? []).join()) changed.add(regex);
      this.#resolved.set(regex, matched);
    }
    this.#resolvedAtMs = nowMs;
    this.#resolvedVersion = this.topics.version;
    return changed;
  }

  get stored(): ResolvedRegexes {
    return { atMs: this.#resolvedAtMs, topics: [...this.#resolved] };
  }

  set stored({ atMs, topics }: ResolvedRegexes) {
    this.#resolvedAtMs = atMs;
    this.#resolved = new Map(topics);
  }
}
