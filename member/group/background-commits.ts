import type { MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { splitRanges } from "../../model/ranges.ts";
import { finishedBy, type RecordRun } from "../../model/record-run.ts";
import { Deadline } from "../../ports/deadline.ts";
import type { Clock } from "../../ports/ports.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { groupByTopic, type TopicPartitions } from "../../protocol/partitions.ts";
import type { Committer } from "./committer.ts";

/**
 * librdkafka's auto-commit. It stores an offset when it hands the record out, and a timer commits the stored offsets.
 */
export class BackgroundCommits {
  /** By partition, the last records handed out, until they are committed. */
  readonly #stored = new PartitionTable<OffsetRange>();
  #run: RecordRun | null = null;
  /** Whether the partitions that were last revoked or lost had uncommitted offsets, which a revocation commits. */
  #forgotUncommitted = false;

  constructor(
    spec: MemberSpec,
    private readonly clock: Clock,
    private readonly committer: Committer,
    isRebalancing: () => boolean,
  ) {
    // An interval of 0 turns the timer off.
    const intervalMs = spec.settings["auto.commit.interval.ms"] || Infinity;
    const timer = new Deadline(clock, () => {
      timer.setAfter(intervalMs);
      if (!isRebalancing()) this.#commit();
    });
    timer.set(spec.startAtMs + intervalMs);
  }

  /** librdkafka sends no commit without a new offset, even on close, so no such commit renews its session. */
  hasUncommitted(): boolean {
    return this.#forgotUncommitted || this.#run !== null || this.#stored.values().length > 0;
  }

  begin(run: RecordRun): void {
    this.#store((previous) => finishedBy(previous, run.startMs));
    this.#run = run;
  }

  /** Drops the stored offsets of these partitions. It is called inside poll, when no record is being processed. */
  forget(partitions: TopicPartitions): void {
    this.#store(() => Infinity);
    this.#run = null;
    const forgotten = this.#stored.select(partitions);
    this.#forgotUncommitted = forgotten.length > 0;
    for (const { topic, partition } of forgotten) this.#stored.delete(topic, partition);
  }

  /** Stores the offsets of the current run's first records. `handedOut` returns how many. */
  #store(handedOut: (run: RecordRun) => number): void {
    if (!this.#run) return;
    const { head: stored, tail: rest } = splitRanges(this.#run.ranges, handedOut(this.#run));
    for (const range of stored) this.#stored.set(range.topic, range.partition, range);
    if (rest.length === 0) this.#run = null;
  }

  #commit(): void {
    this.#store((run) => finishedBy(run, this.clock.nowMs()) + 1);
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
