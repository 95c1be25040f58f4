import type { MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { splitRanges } from "../../model/ranges.ts";
import { Deadline } from "../../ports/deadline.ts";
import type { Clock } from "../../ports/ports.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { groupByTopic, type TopicPartitions } from "../../protocol/partitions.ts";
import type { Run } from "../thread-messages.ts";
import type { Committer } from "./committer.ts";

/** librdkafka's auto-commit. An offset is stored as its record is handed out, and a timer commits what is new. */
export class BackgroundCommits {
  /** By partition, the last records handed out, until they are committed. */
  readonly #stored = new PartitionTable<OffsetRange>();
  #run: Run | null = null;
  /** Whether the partitions last forgotten had offsets that their revocation must commit. */
  #forgotNews = false;

  constructor(
    spec: MemberSpec,
    private readonly clock: Clock,
    private readonly committer: Committer,
    isRebalancing: () => boolean,
  ) {
    // 0 turns the timer off.
    const intervalMs = spec.settings["auto.commit.interval.ms"] || Infinity;
    const timer = new Deadline(clock, () => {
      timer.setAfter(intervalMs);
      if (!isRebalancing()) this.#commit();
    });
    timer.set(spec.startAtMs + intervalMs);
  }

  /** Without a new offset it sends no commit, not even as it closes, so none renews its session. */
  hasNews(): boolean {
    return this.#forgotNews || this.#run !== null || this.#stored.values().length > 0;
  }

  begin(run: Run): void {
    this.#store((startMs, recordMs) => Math.round((run.startMs - startMs) / recordMs));
    this.#run = run;
  }

  /** Called from inside poll, where no run is under way. */
  forget(partitions: TopicPartitions): void {
    this.#store(() => Infinity);
    this.#run = null;
    const forgotten = this.#stored.select(partitions);
    this.#forgotNews = forgotten.length > 0;
    for (const { topic, partition } of forgotten) this.#stored.delete(topic, partition);
  }

  /** Stores as many records of the run as `handedOut` says. */
  #store(handedOut: (startMs: number, recordMs: number) => number): void {
    if (!this.#run) return;
    const { startMs, recordMs, ranges } = this.#run;
    const { head: stored, tail: rest } = splitRanges(ranges, recordMs > 0 ? handedOut(startMs, recordMs) : Infinity);
    for (const range of stored) this.#stored.set(range.topic, range.partition, range);
    if (rest.length === 0) this.#run = null;
  }

  #commit(): void {
    this.#store((startMs, recordMs) => Math.floor((this.clock.nowMs() - startMs) / recordMs) + 1);
    const sent = this.#stored.values();
    const offsets = groupByTopic(sent).map((set) => ({
      name: set.topic,
      partitions: this.#stored
        .select([set])
        .map(({ partition, to }) => ({ partitionIndex: partition, committedOffset: to })),
    }));
    this.committer.send(offsets, (outcome) => {
      if (outcome !== null) return;
      for (const { topic, partition, to } of sent)
        if (this.#stored.get(topic, partition)?.to === to) this.#stored.delete(topic, partition);
    });
  }
}
