import type { MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { countRecords, splitRanges } from "../../model/ranges.ts";
import type { RecordTime } from "../../model/scenario.ts";
import type { Random } from "../../ports/ports.ts";
import { seededRandom } from "../../ports/random.ts";
import type { ThreadPorts } from "../broker-client.ts";
import type { RecordRun } from "../thread-messages.ts";
import type { AppThread, Task } from "./app-thread.ts";

/** The 99th percentile of the standard normal distribution. */
const Z_99 = 2.3263;

/** A run starts no further record after this long. This bounds how late a live member sees SIGTERM. */
const MAX_RUN_MS = 250;

/** Consecutive records that are treated as taking equally long, so that one event can report them all. */
interface WorkPlan {
  count: number;
  recordMs: number;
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
      const { count, recordMs }: WorkPlan =
        unfinished ?? this.#plan(remaining, afterEach ? 1 : countRecords(remaining));
      const { head: ranges, tail: rest } = splitRanges(remaining, count);
      const endMs: number = startMs + count * recordMs;
      const { interruptions } = thread;
      report({ type: "work", startMs, recordMs, ranges, batchStartMs, batchRecords });
      while (clock.nowMs() < endMs && thread.interruptions === interruptions) yield thread.blocking(endMs);

      const nowMs = clock.nowMs();
      unfinished = null;
      if (nowMs < endMs) {
        // A fault interrupted the work. The current record keeps its duration, and later ones are planned again.
        const done: number = Math.min(count - 1, Math.floor((nowMs - startMs) / recordMs));
        report({ type: "work-cut", done });
        unfinished = { count: 1, recordMs: Math.max(0, startMs + (done + 1) * recordMs - nowMs) };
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
    const { count, recordMs } = typeof next === "number" ? this.#drawRun(next, limitMs) : next;
    let ranges = splitRanges(available, count).head;
    let endMs = startMs + count * recordMs;
    const { interruptions } = thread;
    begin({ startMs, recordMs, ranges });
    while (clock.nowMs() < endMs && thread.interruptions === interruptions) yield thread.blocking(endMs);

    if (clock.nowMs() < endMs && count > 1) {
      const done = Math.min(count - 1, Math.floor((clock.nowMs() - startMs) / recordMs));
      ranges = splitRanges(ranges, done + 1).head;
      endMs = startMs + (done + 1) * recordMs;
      report({ type: "work-cut", done });
      begin({ startMs: startMs + done * recordMs, recordMs, ranges: splitRanges(ranges, done).tail });
    }
    while (clock.nowMs() < endMs) yield thread.blocking(endMs);
    yield* thread.waitWhileStalled();
    return ranges;
  }

  /** A long record gets a run of its own. Averaged with others, it would not trip the timeouts that it should. */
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
    let count = 1;
    let sumMs = this.#meanMs(time, 1);
    for (; count < available && sumMs < untilMs; count++) {
      const ms = this.#meanMs(time, 1);
      if (ms >= longMs) {
        this.#longDraw = { from: time, ms };
        break;
      }
      sumMs += ms;
    }
    return { count, recordMs: sumMs / count };
  }

  /** Plans either one slow record, or the ordinary records before the next slow one. */
  #plan(ranges: OffsetRange[], limit: number): WorkPlan {
    const next = this.#nextSlow(ranges, limit);
    if (typeof next !== "number") return next;
    return { count: next, recordMs: this.#meanMs(this.degraded ?? this.spec.app.record, next) };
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

  /** The mean of `count` draws from the log-normal distribution with these percentiles. */
  #meanMs({ p50Ms, p99Ms }: RecordTime, count: number): number {
    if (p50Ms === p99Ms || p50Ms === 0) return p50Ms;
    const sigma = Math.log(p99Ms / p50Ms) / Z_99;
    let sum = 0;
    for (let draw = 0; draw < count; draw++) {
      const normal = Math.sqrt(-2 * Math.log(1 - this.#random())) * Math.cos(2 * Math.PI * this.#random());
      sum += Math.exp(sigma * normal);
    }
    return (p50Ms * sum) / count;
  }
}
