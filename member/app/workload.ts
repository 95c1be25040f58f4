import type { MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { countRecords, splitRanges } from "../../model/ranges.ts";
import type { RecordTime } from "../../model/scenario.ts";
import type { Random } from "../../ports/ports.ts";
import { seededRandom } from "../../ports/random.ts";
import type { ThreadPorts } from "../broker-client.ts";
import type { Run } from "../thread-messages.ts";
import type { AppThread, Task } from "./app-thread.ts";

/** The 99th percentile of the standard normal distribution. */
const Z_99 = 2.3263;

/** A run takes no further record after this long. It bounds how late a live member sees SIGTERM. */
const MAX_RUN_MS = 250;

/** Records in a row that are taken to last equally long, so that one event stands for all of them. */
interface Stretch {
  count: number;
  recordMs: number;
}

/** The application's work on a batch: waiting on a dependency, record by record. */
export class Workload {
  /** Replaces the pool's record time during a `slow` step. */
  degraded: RecordTime | null = null;
  readonly #random: Random;
  /** The next record's time, when it was drawn and found too long to share a run. */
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
    let unfinished: Stretch | null = null;
    while (remaining.length > 0) {
      const { count, recordMs }: Stretch = unfinished ?? this.#plan(remaining, afterEach ? 1 : countRecords(remaining));
      const { head: ranges, tail: rest } = splitRanges(remaining, count);
      const endMs: number = startMs + count * recordMs;
      const { interruptions } = thread;
      report({ type: "work", startMs, recordMs, ranges, batchStartMs, batchRecords });
      while (clock.nowMs() < endMs && thread.interruptions === interruptions) yield thread.blocking(endMs);

      const nowMs = clock.nowMs();
      unfinished = null;
      if (nowMs < endMs) {
        // A fault came. The record in hand keeps its pace, and those after it are planned again.
        const done: number = Math.min(count - 1, Math.floor((nowMs - startMs) / recordMs));
        report({ type: "work-cut", done });
        unfinished = { count: 1, recordMs: Math.max(0, startMs + (done + 1) * recordMs - nowMs) };
        remaining = splitRanges(remaining, done).tail;
      } else {
        remaining = rest;
      }
      // Deadlines add up, so that late wake-ups do not slow the application down.
      startMs = Math.min(nowMs, endMs);
      if (!thread.stalled && !afterEach) continue;
      yield* thread.sitOutStall();
      if (afterEach && !unfinished) yield* afterEach(ranges[0] as OffsetRange);
      startMs = clock.nowMs();
    }
  }

  /**
   * For a client that hands out single records: works on the first of `available`, and on those that follow within
   * `limitMs`, as one event. An interruption ends the run with the record in hand. Returns what was done.
   */
  *run(available: OffsetRange[], limitMs: number, announce?: (run: Run) => void): Task<OffsetRange[]> {
    const { thread } = this;
    const { clock, report } = this.ports;
    const begin = (run: Run): void => {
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
    yield* thread.sitOutStall();
    return ranges;
  }

  /** A long record stands alone, since a mean would hide it from the timers that it can break. */
  #drawRun(available: number, limitMs: number): Stretch {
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

  /** The next stretch: a slow record alone, or the ordinary ones up to it. */
  #plan(ranges: OffsetRange[], limit: number): Stretch {
    const next = this.spec.app.slowRecords.length > 0 ? this.#nextSlow(ranges, limit) : limit;
    if (typeof next !== "number") return next;
    return { count: next, recordMs: this.#meanMs(this.degraded ?? this.spec.app.record, next) };
  }

  /** The slow record, if one comes first. Otherwise how many ordinary ones do, up to `limit`. */
  #nextSlow(ranges: OffsetRange[], limit: number): Stretch | number {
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
