import type { CoordinatorReport } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import type { Timer } from "../../ports/ports.ts";
import type { RequestBody } from "../../protocol/messages.ts";
import { partitionName, partitionNames, type TopicPartitions } from "../../protocol/partitions.ts";
import type { Offsets } from "../offsets.ts";
import type { WirePorts } from "./request.ts";

interface Merged {
  startMs: number;
  ranges: OffsetRange[];
  /** Each partition's latest range. */
  latest: Map<string, OffsetRange>;
}

interface Unfetched {
  group: string;
  granted: TopicPartitions;
  /** Made at the member's first fetch, which keeps this work out of the rebalance. */
  names?: Set<string>;
}

/** What a real client shows of itself by fetching, as events for the analysis. */
export class Deliveries {
  /** By member and then by member id: the partitions that were granted and not yet asked for. */
  readonly #unfetched = new Map<string, Map<string, Unfetched>>();
  readonly #merged = new Map<string, Merged>();
  #timer: Timer | null = null;

  constructor(private readonly ports: Pick<WirePorts, "clock" | "report">) {}

  observe(report: CoordinatorReport): void {
    if (report.type === "member-removed") this.#forget(report.member, report.memberId);
    if (report.type !== "granted") return;
    for (const { member, memberId, partitions } of report.grants) {
      const grants = this.#unfetched.get(member) ?? new Map();
      grants.set(memberId, { group: report.group, granted: partitions });
      this.#unfetched.set(member, grants);
    }
  }

  fetching(member: string, topics: RequestBody<"Fetch">["topics"], offsets: Offsets): void {
    for (const [memberId, unfetched] of this.#unfetched.get(member) ?? []) {
      unfetched.names ??= new Set(partitionNames(unfetched.granted));
      const { group, names } = unfetched;
      const positions = topics.flatMap(({ topic, partitions }) =>
        partitions
          .filter(({ partition }) => names.delete(partitionName(topic, partition)))
          .map(({ partition, fetchOffset }) => ({
            topic,
            partition,
            from: fetchOffset,
            committed: offsets.committed(group, topic)(partition).committedOffset,
          })),
      );
      if (names.size === 0) this.#forget(member, memberId);
      if (positions.length === 0) continue;
      // So that no range spans two grants.
      this.#report(member);
      this.ports.report({ type: "fetch-started", group, member, positions });
    }
  }

  /** They are reported within `withinMs`. */
  add(member: string, ranges: OffsetRange[], withinMs: number): void {
    if (ranges.length === 0) return;
    const { clock } = this.ports;
    const merged: Merged = this.#merged.get(member) ?? { startMs: clock.nowMs(), ranges: [], latest: new Map() };
    this.#merged.set(member, merged);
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
    for (const member of this.#merged.keys()) this.#report(member);
  }

  #report(member: string): void {
    const merged = this.#merged.get(member);
    this.#merged.delete(member);
    if (merged) this.ports.report({ type: "delivered", member, startMs: merged.startMs, ranges: merged.ranges });
  }

  #forget(member: string, memberId: string): void {
    const grants = this.#unfetched.get(member);
    grants?.delete(memberId);
    if (grants?.size === 0) this.#unfetched.delete(member);
  }
}
