import type { OffsetRange } from "../../model/events.ts";
import { countRecords } from "../../model/ranges.ts";
import type { WorkersSpec } from "../../model/scenario.ts";
import type { TopicOffsets } from "../../protocol/messages.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { Task } from "./app-thread.ts";
import type { DependencyClient } from "./dependency-client.ts";
import type { RecordTimes } from "./record-times.ts";
import { type Job, type WorkerPorts, WorkerThreads } from "./worker-threads.ts";

/** While no records come, the poll loop still goes round this often, and commits what has been finished. */
const COMMIT_WITHIN_MS = 1_000;

function isIn(partitions: TopicPartitions): (range: OffsetRange) => boolean {
  const table = new PartitionTable<boolean>();
  table.select(partitions, () => true);
  return ({ topic, partition }) => table.get(topic, partition) === true;
}

/** The poll loop's side of `app.workers`: the queue, the pause when it is full, the offsets to commit, and the drain. */
export class WorkerPool {
  /** When the poll loop must next commit, even if it has no records. */
  commitAtMs = Infinity;
  readonly #threads: WorkerThreads;
  #queue: OffsetRange[] = [];
  #queued = 0;
  /** Jobs of partitions that have since been revoked or lost. They hold back no commit. */
  readonly #disowned = new Set<Job>();
  #isPaused = false;
  #isDraining = false;

  constructor(
    private readonly spec: WorkersSpec,
    private readonly ports: WorkerPorts,
    times: RecordTimes,
    dependency: DependencyClient | null,
    private readonly wakePollLoop: () => void,
  ) {
    this.#threads = new WorkerThreads(spec.count, ports, times, dependency, {
      take: () => this.#take(),
      finished: (job) => this.#disowned.delete(job),
      progressed: () => this.#progressed(),
    });
  }

  /** How many more records fit into the queue. It is 0 from when the queue is full until it is half empty. */
  get room(): number {
    return this.#isPaused ? 0 : this.spec.queue - this.#queued;
  }

  submit(batch: OffsetRange[]): void {
    this.commitAtMs = Infinity;
    if (batch.length === 0) return;
    if (this.spec.commit === "polled") this.ports.report({ type: "records-queued", ranges: batch });
    for (const range of batch) this.#queue.push({ ...range });
    this.#queued += countRecords(batch);
    this.#threads.start(this.ports.clock.nowMs());
    this.#isPaused = this.#queued >= this.spec.queue;
  }

  /** With `commit: finished`, a partition's offset is that of its first unfinished record. */
  toCommit(positions: TopicOffsets[]): TopicOffsets[] {
    if (this.spec.commit === "polled") return positions;
    const firstUnfinished = new PartitionTable<number>();
    for (const { topic, partition, from } of this.#unfinished())
      firstUnfinished.set(topic, partition, Math.min(from, firstUnfinished.get(topic, partition) ?? from));
    return positions.map(({ name, partitions }) => ({
      name,
      partitions: partitions.map(({ partitionIndex, committedOffset }) => ({
        partitionIndex,
        committedOffset: firstUnfinished.get(name, partitionIndex) ?? committedOffset,
      })),
    }));
  }

  /** Waits for the records of these partitions, or before a shutdown for all, for at most `drain`. */
  *drain(partitions: TopicPartitions | null): Task {
    const { clock, report } = this.ports;
    const isAwaited = partitions ? isIn(partitions) : () => true;
    const left = (): number => countRecords(this.#unfinished().filter(isAwaited));
    if (left() === 0) return;
    const untilMs = clock.nowMs() + this.spec.drainMs;
    report({ type: "drain-started", records: left(), isShutdown: partitions === null });
    this.#isDraining = true;
    while (left() > 0 && clock.nowMs() < untilMs) yield untilMs;
    this.#isDraining = false;
    report({ type: "drain-ended", left: left() });
  }

  /**
   * With `commit: finished`, the next owner reads the unfinished records of these partitions, so they leave the queue.
   * With `commit: polled` they stay. Records in hand are finished either way.
   */
  release(partitions: TopicPartitions): void {
    if (this.spec.commit === "polled") return;
    const isReleased = isIn(partitions);
    for (const job of this.#threads.jobs) if (isReleased(job.record)) this.#disowned.add(job);
    this.#queue = this.#queue.filter((range) => !isReleased(range));
    this.#queued = countRecords(this.#queue);
    this.#isPaused &&= this.#queued > this.spec.queue / 2;
  }

  #unfinished(): OffsetRange[] {
    const inHand = [...this.#threads.jobs].filter((job) => !this.#disowned.has(job));
    return [...inHand.map(({ record }) => record), ...this.#queue];
  }

  #take(): OffsetRange | null {
    const first = this.#queue[0];
    if (!first) return null;
    const { topic, partition, from } = first;
    if (++first.from === first.to) this.#queue.shift();
    this.#queued--;
    return { topic, partition, from, to: from + 1 };
  }

  #progressed(): void {
    const resumes = this.#isPaused && this.#queued <= this.spec.queue / 2;
    const needsCommit = this.spec.commit === "finished" && this.commitAtMs === Infinity;
    if (resumes) this.#isPaused = false;
    if (needsCommit) this.commitAtMs = this.ports.clock.nowMs() + COMMIT_WITHIN_MS;
    if (resumes || needsCommit || this.#isDraining) this.wakePollLoop();
  }
}
