import type { CoordinatorReport } from "../../model/control.ts";
import type { Grant, OffsetRange } from "../../model/events.ts";
import type { Timer } from "../../ports/ports.ts";
import { partitionName, partitionNames } from "../../protocol/partitions.ts";
import type { WirePorts } from "./request.ts";

interface PendingDelivery {
  startMs: number;
  ranges: OffsetRange[];
  /** Each partition's latest range. */
  latest: Map<string, OffsetRange>;
}

interface UnfetchedGrant {
  group: string;
  /** The names of the granted partitions that the member has not fetched yet. */
  names: Set<string>;
}

/** Reports which records real clients fetch, and where they start after each grant. */
export class Deliveries {
  /** Keyed by member name, then by member id. */
  readonly #unfetched = new Map<string, Map<string, UnfetchedGrant>>();
  readonly #pending = new Map<string, PendingDelivery>();
  #timer: Timer | null = null;

  constructor(private readonly ports: Pick<WirePorts, "clock" | "report">) {}

  observe(report: CoordinatorReport): void {
    if (report.type === "member-removed") this.#forget(report.member, report.memberId);
    // No merged range may span a deleted topic and a new one of the same name.
    if (report.type === "topic-deleted") this.flush();
    if (report.type !== "granted") return;
    for (const grant of report.grants) this.granted(report.group, grant);
  }

  granted(group: string, { member, memberId, partitions }: Omit<Grant, "epoch">): void {
    const grants = this.#unfetched.get(member) ?? new Map();
    grants.set(memberId, { group, names: new Set(partitionNames(partitions)) });
    this.#unfetched.set(member, grants);
  }

  /** Whether `fetching` has anything to report for this member. */
  awaitsFetch(member: string): boolean {
    return this.#unfetched.has(member);
  }

  /** `committed` gives a group's offset, or -1 for none. */
  fetching(
    member: string,
    topics: { topic: string; partitions: { partition: number; fetchOffset: number }[] }[],
    committed: (group: string, topic: string, partition: number) => number,
  ): void {
    for (const [memberId, { group, names }] of this.#unfetched.get(member) ?? []) {
      const positions = topics.flatMap(({ topic, partitions }) =>
        partitions
          .filter(({ partition }) => names.delete(partitionName(topic, partition)))
          .map(({ partition, fetchOffset }) => ({
            topic,
            partition,
            from: fetchOffset,
            committed: committed(group, topic, partition),
          })),
      );
      if (names.size === 0) this.#forget(member, memberId);
      if (positions.length === 0) continue;
      // Report earlier deliveries first, so that no merged range spans two grants.
      this.#report(member);
      this.ports.report({ type: "fetch-started", group, member, positions });
    }
  }

  /** Merges the ranges with earlier ones, and reports them within `withinMs`. */
  add(member: string, ranges: OffsetRange[], withinMs: number): void {
    if (ranges.length === 0) return;
    const { clock } = this.ports;
    const merged: PendingDelivery = this.#pending.get(member) ?? {
      startMs: clock.nowMs(),
      ranges: [],
      latest: new Map(),
    };
    this.#pending.set(member, merged);
    for (const range of ranges) {
      const name = partitionName(range.topic, range.partition);
      const latest = merged.latest.get(name);
      if (latest?.to === range.from) {
        latest.to = range.to;
      } else {
        merged.ranges.push(range);
        merged.latest.set(name, range);
      }
    }
    this.#timer ??= clock.at(clock.nowMs() + withinMs, () => this.flush());
  }

  flush(): void {
    this.#timer?.cancel();
    this.#timer = null;
    for (const member of this.#pending.keys()) this.#report(member);
  }

  #report(member: string): void {
    const merged = this.#pending.get(member);
    this.#pending.delete(member);
    if (merged) this.ports.report({ type: "delivered", member, startMs: merged.startMs, ranges: merged.ranges });
  }

  #forget(member: string, memberId: string): void {
    const grants = this.#unfetched.get(member);
    grants?.delete(memberId);
    if (grants?.size === 0) this.#unfetched.delete(member);
  }
}
