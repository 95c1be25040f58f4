import type { MemberReport, MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { countRecords, splitRanges } from "../../model/ranges.ts";
import { finishedAtMs, finishedBy, type RecordRun } from "../../model/record-run.ts";
import { type RecordTime, recordSigma } from "../../model/scenario.ts";
import type { Random } from "../../ports/ports.ts";
import { seededRandom } from "../../ports/random.ts";
import type { ThreadPorts } from "../broker-client.ts";
import type { AppThread, Task } from "./app-thread.ts";

/** A run starts no further record after this long. This bounds how late a live member sees SIGTERM. */
const MAX_RUN_MS = 250;

/** The times of the next records, which one event reports together. */
interface WorkPlan extends Pick<RecordRun, "recordMs" | "finishedAfterMs"> {
  count: number;
}

function planOf(finishedAfterMs: number[]): WorkPlan {
  const count = finishedAfterMs.length;
  return { count, recordMs: (finishedAfterMs[count - 1] as number) / count, finishedAfterMs };
}

/** Models the time that the application spends on records. It waits, as for a database, and uses no CPU. */
export class Workload {
  /** Replaces the pool's record time during a `slow` step. */
  degraded: RecordTime | null = null;
  readonly #random: Random;
  /** The next record's time, if it was already drawn and was too long to be part of the previous run. */
  #longDraw: { from: RecordTime; ms: number } | null = null;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly thread: AppThread,
  ) {
    this.#random = seededRandom(spec.seed, spec.name, spec.incarnation, "records");
  }

  /** `afterEach`, when given, runs after every single record. */
  *process(batch: OffsetRange[], afterEach: ((record: OffsetRange) => Task) | null): Task {
    const { thread } = this;
    const { clock, report } = this.ports;
    const batchStartMs = clock.nowMs();
    const batchRecords = countRecords(batch);
    let remaining = batch;
    let startMs = batchStartMs;
    let unfinished: WorkPlan | null = null;
    while (remaining.length > 0) {
      const { count, recordMs, finishedAfterMs }: WorkPlan =
        unfinished ?? this.#plan(remaining, afterEach ? 1 : countRecords(remaining));
      const { head: ranges, tail: rest } = splitRanges(remaining, count);
      const work: RecordRun & MemberReport = {
        type: "work",
        startMs,
        recordMs,
        finishedAfterMs,
        ranges,
        batchStartMs,
        batchRecords,
      };
      const endMs = finishedAtMs(work, count);
      const { interruptions } = thread;
      report(work);
      while (clock.nowMs() < endMs && thread.interruptions === interruptions) yield thread.blocking(endMs);

      const nowMs = clock.nowMs();
      unfinished = null;
      if (nowMs < endMs) {
        // A fault interrupted the work. The current record keeps its duration, and later ones are planned again.
        const done: number = Math.min(count - 1, finishedBy(work, nowMs));
        report({ type: "work-cut", done });
        unfinished = { count: 1, recordMs: Math.max(0, finishedAtMs(work, done + 1) - nowMs) };
        remaining = splitRanges(remaining, done).tail;
      } else {
        remaining = rest;
      }
      // Continue from the planned end, so that a late wake-up does not slow the application down.
      startMs = Math.min(nowMs, endMs);
      if (!thread.stalled && !afterEach) continue;
      yield* thread.waitWhileStalled();
      if (afterEach && !unfinished) yield* afterEach(ranges[0] as OffsetRange);
      startMs = clock.nowMs();
    }
  }

  /**
   * For a client that hands out single records. Processes the first of `available`, and those that start within
   * `limitMs`, and reports them as one event. After an interruption only the current record is finished. Returns the
   * processed records.
   */
  *run(available: OffsetRange[], limitMs: number, announce?: (run: RecordRun) => void): Task<OffsetRange[]> {
    const { thread } = this;
    const { clock, report } = this.ports;
    const begin = (run: RecordRun): void => {
      report({ type: "work", ...run, batchStartMs: run.startMs, batchRecords: countRecords(run.ranges) });
      announce?.(run);
    };
    const startMs = clock.nowMs();
    const next = this.#nextSlow(available, countRecords(available));
    const { count, recordMs, finishedAfterMs } = typeof next === "number" ? this.#drawRun(next, limitMs) : next;
    let ranges = splitRanges(available, count).head;
    const run = { startMs, recordMs, finishedAfterMs, ranges };
    let endMs = finishedAtMs(run, count);
    const { interruptions } = thread;
    begin(run);
    while (clock.nowMs() < endMs && thread.interruptions === interruptions) yield thread.blocking(endMs);

    if (clock.nowMs() < endMs && count > 1) {
      const done = Math.min(count - 1, finishedBy(run, clock.nowMs()));
      ranges = splitRanges(ranges, done + 1).head;
      endMs = finishedAtMs(run, done + 1);
      const currentMs = finishedAtMs(run, done);
      report({ type: "work-cut", done });
      begin({ startMs: currentMs, recordMs: endMs - currentMs, ranges: splitRanges(ranges, done).tail });
    }
    while (clock.nowMs() < endMs) yield thread.blocking(endMs);
    yield* thread.waitWhileStalled();
    return ranges;
  }

  /** A long record gets a run of its own, because only the poll before a run's last record is timed. */
  #drawRun(available: number, limitMs: number): WorkPlan {
    const time = this.degraded ?? this.spec.app.record;
    const longMs = Math.min(MAX_RUN_MS, this.spec.settings["max.poll.interval.ms"] / 2);
    const untilMs = Math.min(limitMs, longMs);
    const kept = this.#longDraw;
    this.#longDraw = null;
    if (kept?.from === time) return { count: 1, recordMs: kept.ms };
    if (time.p50Ms === time.p99Ms) {
      const count = untilMs > 0 ? Math.min(available, Math.ceil(untilMs / time.p50Ms)) : 1;
      return { count, recordMs: time.p50Ms };
    }
    let sumMs = this.#drawMs(time);
    const finishedAfterMs = [sumMs];
    while (finishedAfterMs.length < available && sumMs < untilMs) {
      const ms = this.#drawMs(time);
      if (ms >= longMs) {
        this.#longDraw = { from: time, ms };
        break;
      }
      sumMs += ms;
      finishedAfterMs.push(sumMs);
    }
    return planOf(finishedAfterMs);
  }

  /** Plans either one slow record, or the ordinary records before the next slow one. */
  #plan(ranges: OffsetRange[], limit: number): WorkPlan {
    const next = this.#nextSlow(ranges, limit);
    if (typeof next !== "number") return next;
    const time = this.degraded ?? this.spec.app.record;
    if (time.p50Ms === time.p99Ms) return { count: next, recordMs: time.p50Ms };
    const sigma = recordSigma(time);
    const finishedAfterMs: number[] = [];
    for (let sumMs = 0; finishedAfterMs.length < next; ) {
      sumMs += this.#drawMs(time, sigma);
      finishedAfterMs.push(sumMs);
    }
    return planOf(finishedAfterMs);
  }

  /** Returns the plan for the first record if it is slow. Otherwise counts the ordinary records, up to `limit`. */
  #nextSlow(ranges: OffsetRange[], limit: number): WorkPlan | number {
    let count = limit;
    for (const slow of this.spec.app.slowRecords) {
      let before = 0;
      for (const { topic, partition, from, to } of ranges) {
        if (topic === slow.topic && partition === slow.partition && from <= slow.offset && slow.offset < to) {
          if (before === 0 && from === slow.offset) return { count: 1, recordMs: slow.takesMs };
          count = Math.min(count, before + slow.offset - from);
        }
        before += to - from;
      }
    }
    return count;
  }

  /** One record's time, from the log-normal distribution with these percentiles. */
  #drawMs(time: RecordTime, sigma = recordSigma(time)): number {
    const normal = Math.sqrt(-2 * Math.log(1 - this.#random())) * Math.cos(2 * Math.PI * this.#random());
    return Math.min(time.p50Ms * Math.exp(sigma * normal), time.maxMs ?? Infinity);
  }
}
