import TinyQueue from "tinyqueue";
import type { OffsetRange } from "../../model/events.ts";
import { Deadline } from "../../ports/deadline.ts";
import type { ThreadPorts } from "../broker-client.ts";
import { continuationMs, type DependencyClient } from "./dependency-client.ts";
import type { RecordTimes } from "./record-times.ts";

/** The record that one worker has in hand. */
export interface Job {
  record: OffsetRange;
  startMs: number;
  endMs: number;
}

interface WorkerThreadsOwner {
  /** Takes the next record from the queue, if there is one. */
  take(): OffsetRange | null;
  finished(job: Job): void;
  /** Called after some records have finished, and their workers have taken new ones. */
  progressed(): void;
}

export interface WorkerPorts extends ThreadPorts {
  /** Tells a live host how late the workers' timer fired. */
  timerFired?(dueMs: number, lateMs: number): void;
}

/**
 * Threads that each process one record at a time. They finish out of order, so each record is reported when it is
 * finished, and not before it starts.
 */
export class WorkerThreads {
  readonly jobs = new Set<Job>();
  /** The jobs whose end is known. That of the others depends on an answer from the dependency. */
  readonly #ending = new TinyQueue<Job>([], (a, b) => a.endMs - b.endMs);
  readonly #timer: Deadline;

  constructor(
    private readonly count: number,
    private readonly ports: WorkerPorts,
    private readonly times: RecordTimes,
    private readonly dependency: DependencyClient | null,
    private readonly owner: WorkerThreadsOwner,
  ) {
    this.#timer = new Deadline(ports.clock, () => this.#finishDue());
  }

  /** Gives each free worker a record. */
  start(startMs: number): void {
    while (this.jobs.size < this.count) {
      const record = this.owner.take();
      if (!record) return;
      const unusual = this.times.nextUnusual([record], 1);
      const workMs = typeof unusual === "number" ? this.times.drawMs() : unusual.workMs;
      const holdMs = this.times.withLimitEnding(startMs, workMs);
      const backoffMs = typeof unusual === "number" ? 0 : (unusual.backoffMs ?? 0);
      const job = { record, startMs, endMs: startMs + holdMs + backoffMs };
      this.jobs.add(job);
      if (this.dependency) this.dependency.call({ startMs, holdMs, records: 1 }, (ms) => this.#schedule(job, ms));
      else this.#schedule(job, 0);
    }
  }

  #schedule(job: Job, slotWaitMs: number): void {
    job.endMs += slotWaitMs;
    this.#ending.push(job);
    this.#timer.set((this.#ending.peek() as Job).endMs);
  }

  #finishDue(): void {
    const { clock, report, timerFired } = this.ports;
    const nowMs = clock.nowMs();
    const dueMs = this.#ending.peek()?.endMs ?? nowMs;
    timerFired?.(dueMs, nowMs - dueMs);
    for (let job = this.#ending.peek(); job && job.endMs <= nowMs; job = this.#ending.peek()) {
      this.#ending.pop();
      this.jobs.delete(job);
      const { record, startMs } = job;
      const endMs = continuationMs(job.endMs, nowMs);
      report({
        type: "work",
        startMs,
        recordMs: endMs - startMs,
        ranges: [record],
        batchStartMs: startMs,
        batchRecords: 1,
      });
      this.owner.finished(job);
      this.start(endMs);
    }
    this.#timer.set(this.#ending.peek()?.endMs ?? Infinity);
    this.owner.progressed();
  }
}
