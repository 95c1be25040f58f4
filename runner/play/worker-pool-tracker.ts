import type { MemberReport } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { cover, type Span, uncovered } from "../../model/ranges.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import { firstFrom } from "../../util/search.ts";
import type { Emit } from "./cluster.ts";
import type { MemberDelays } from "./delay-recorder.ts";
import type { Tracker } from "./work-tracker.ts";

type Run = Span & { startMs: number; endMs: number };

interface PartitionWork {
  topic: string;
  partition: number;
  queued: Span[];
  /** The finished records that have been logged. */
  logged: Span[];
  /** The other finished records, sorted. Two runs are joined once the records between them are finished. */
  runs: Run[];
}

/** Tracks what a member with `app.workers` has processed. It reports each record when it is finished, in any order. */
export class WorkerPoolTracker implements Tracker {
  readonly #partitions = new PartitionTable<PartitionWork>();
  #finished = 0;

  constructor(
    private readonly who: { member: string; group: string },
    private readonly delays: MemberDelays,
    private readonly emit: Emit,
  ) {}

  queued(ranges: OffsetRange[]): void {
    for (const range of ranges) cover(this.#workOn(range).queued, { from: range.from, to: range.to });
  }

  begin(work: Extract<MemberReport, { type: "work" }>): void {
    this.delays.begin(work);
    this.delays.complete(1);
    this.#finished++;
    const record = work.ranges[0] as OffsetRange;
    this.#add(this.#workOn(record), record.from, work.startMs, work.startMs + work.recordMs);
  }

  /** No reported work is incomplete. */
  completeWork(): void {}

  /** The poll loop works on no batch. */
  logSlowBatch(): void {}

  countAt(): number {
    return this.#finished;
  }

  assigned(partitions: TopicPartitions): void {
    for (const work of this.#partitions.select(partitions)) this.#log(work);
  }

  end(): void {
    const ranges = this.#partitions.values().flatMap((work) => {
      const { topic, partition, queued, logged } = work;
      this.#log(work);
      return queued.flatMap((span) => uncovered(logged, { topic, partition, ...span }));
    });
    if (ranges.length > 0) this.emit({ type: "left-in-queue", ...this.who, ranges });
  }

  #add(work: PartitionWork, offset: number, startMs: number, endMs: number): void {
    const { runs } = work;
    const index = firstFrom(runs, ({ to }) => to > offset);
    const [before, after] = [runs[index - 1], runs[index]];
    if (after && after.from <= offset) {
      // The member has finished this record before, so the repeat must be in a run of its own.
      this.#log(work);
      runs.push({ from: offset, to: offset + 1, startMs, endMs });
      return;
    }
    const joined = [before?.to === offset ? before : null, after?.from === offset + 1 ? after : null];
    const [left, right] = joined;
    runs.splice(left ? index - 1 : index, joined.filter(Boolean).length, {
      from: left?.from ?? offset,
      to: right?.to ?? offset + 1,
      startMs: Math.min(startMs, left?.startMs ?? startMs, right?.startMs ?? startMs),
      endMs,
    });
  }

  #log({ topic, partition, runs, logged }: PartitionWork): void {
    for (const run of runs.splice(0)) {
      this.emit({ type: "processed", ...this.who, topic, partition, ...run, isUnordered: true });
      cover(logged, { from: run.from, to: run.to });
    }
  }

  #workOn({ topic, partition }: OffsetRange): PartitionWork {
    const table = this.#partitions;
    const work = table.get(topic, partition);
    return work ?? table.set(topic, partition, { topic, partition, queued: [], logged: [], runs: [] });
  }
}
