import type { MemberSpec, RunWaits } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { countRecords, splitRanges } from "../../model/ranges.ts";
import { finishedAtMs, finishedBy, type RecordRun } from "../../model/record-run.ts";
import { type RecordTime, recordSigma } from "../../model/scenario.ts";
import type { ThreadPorts } from "../broker-client.ts";
import type { AppThread, Task } from "./app-thread.ts";
import { continuationMs, type DependencyClient } from "./dependency-client.ts";
import type { RecordTimes, UnusualRecord } from "./record-times.ts";
import { WorkReport } from "./work-report.ts";

/** A run starts no further record after this long. This bounds how late a live member sees SIGTERM. */
const MAX_RUN_MS = 250;
/** Records that start within this time of each other share one call of the dependency. This bounds the rate of calls. */
const SHARED_CALL_MS = 10;

/** The times of the next records, which one event reports together. */
interface WorkPlan extends Pick<RecordRun, "recordMs" | "finishedAfterMs"> {
  count: number;
  waits?: RunWaits;
}

function planUnusual({ workMs, backoffMs }: UnusualRecord): WorkPlan {
  if (backoffMs === null) return { count: 1, recordMs: workMs };
  return { count: 1, recordMs: workMs + backoffMs, waits: { backoffMs } };
}

function planOf(finishedAfterMs: number[]): WorkPlan {
  const count = finishedAfterMs.length;
  return { count, recordMs: (finishedAfterMs[count - 1] as number) / count, finishedAfterMs };
}

/** Models the time that the application spends on records. It waits, as for a database, and uses no CPU. */
export class Workload {
  /** The next record's time, if it was already drawn and was too long to be part of the previous run. */
  #longDraw: { from: RecordTime; ms: number } | null = null;
  /** In a batch with a commit after each record: the current record and those after it. */
  #leftToCommit: OffsetRange[] = [];

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly thread: AppThread,
    private readonly times: RecordTimes,
    private readonly dependency: DependencyClient | null,
  ) {}

  /** Does what `process` does, if the records take equal times and a simulation is catching up past their end. */
  processAtOnce(batch: OffsetRange[]): boolean {
    const { clock, report, shortcuts } = this.ports;
    const { p50Ms: recordMs, p99Ms } = this.times.current;
    if (!shortcuts || recordMs !== p99Ms) return false;
    const count = countRecords(batch);
    const startMs = clock.nowMs();
    const endMs = startMs + count * recordMs;
    if (!shortcuts.hasPassed(endMs) || this.times.nextUnusual(batch, count) !== count) return false;
    report(new WorkReport(startMs, count, startMs, recordMs, batch));
    shortcuts.waitUntil(endMs);
    return true;
  }

  /** `afterEach`, when given, runs after every single record. */
  *process(batch: OffsetRange[], afterEach: ((record: OffsetRange) => Task) | null): Task {
    const { thread } = this;
    const { clock, report, shortcuts } = this.ports;
    const batchStartMs = clock.nowMs();
    const batchRecords = countRecords(batch);
    let remaining = batch;
    let startMs = batchStartMs;
    let unfinished: WorkPlan | null = null;
    while (remaining.length > 0) {
      if (afterEach) this.#leftToCommit = remaining;
      const committed = afterEach && !unfinished ? this.#commitEach(remaining, batchStartMs, batchRecords) : 0;
      if (committed > 0) {
        remaining = splitRanges(remaining, committed).tail;
        startMs = clock.nowMs();
        continue;
      }
      let plan: WorkPlan =
        unfinished ?? this.#untilLimitEnds(this.#plan(remaining, afterEach ? 1 : countRecords(remaining)), startMs);
      if (this.dependency && !unfinished) {
        startMs = continuationMs(startMs, clock.nowMs());
        plan = yield* this.#addSlotWait(this.dependency, plan, startMs);
      }
      const { count, recordMs, finishedAfterMs, waits } = plan;
      const { head: ranges, tail: rest } =
        count === batchRecords ? { head: batch, tail: [] } : splitRanges(remaining, count);
      const work = new WorkReport(batchStartMs, batchRecords, startMs, recordMs, ranges);
      work.finishedAfterMs = finishedAfterMs;
      work.waits = waits;
      const endMs = finishedAtMs(work, count);
      const { interruptions } = thread;
      report(work);
      shortcuts?.waitUntil(endMs);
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
    if (afterEach) this.#leftToCommit = [];
  }

  /** The least time for which a batch with a commit after each record still goes on, if each commit takes `commitMs`. */
  leastTimeLeftMs(commitMs: number): number {
    const { p50Ms, p99Ms } = this.times.current;
    const count = countRecords(this.#leftToCommit);
    const recordMs = p50Ms === p99Ms && !this.times.hasUnusual ? p50Ms : 0;
    // The current record may be nearly done. Leaving out one more allows for rounding.
    return Math.max(0, count - 2) * (recordMs + commitMs);
  }

  /**
   * For a client that hands out single records. Processes the first of `available`, and those that start within
   * `limitMs`, and reports them as one event. After an interruption only the current record is finished. Returns the
   * processed records.
   */
  *run(available: OffsetRange[], limitMs: number, announce?: (run: RecordRun) => void): Task<OffsetRange[]> {
    const { thread } = this;
    const { clock, report } = this.ports;
    const begin = (run: RecordRun, waits?: RunWaits): void => {
      report({ type: "work", ...run, batchStartMs: run.startMs, batchRecords: countRecords(run.ranges), waits });
      announce?.(run);
    };
    const startMs = clock.nowMs();
    const next = this.times.nextUnusual(available, countRecords(available));
    let plan = this.#untilLimitEnds(
      typeof next === "number" ? this.#drawRun(next, limitMs) : planUnusual(next),
      startMs,
    );
    if (this.dependency) plan = yield* this.#addSlotWait(this.dependency, plan, startMs);
    const { count, recordMs, finishedAfterMs } = plan;
    let ranges = splitRanges(available, count).head;
    const run = { startMs, recordMs, finishedAfterMs, ranges };
    let endMs = finishedAtMs(run, count);
    const { interruptions } = thread;
    begin(run, plan.waits);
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

  /** Lets a simulation play many records of equal time, each with its commit, in one step. Returns how many it played. */
  #commitEach(ranges: OffsetRange[], batchStartMs: number, batchRecords: number): number {
    const { clock, report, shortcuts } = this.ports;
    const { p50Ms: recordMs, p99Ms } = this.times.current;
    // Each record whose time varies has to be planned by itself.
    if (!shortcuts || recordMs !== p99Ms) return 0;
    const range = ranges[0] as OffsetRange;
    const ordinary = this.times.nextUnusual(ranges, range.to - range.from);
    if (typeof ordinary !== "number") return 0;
    return shortcuts.commitEach(range, ordinary, recordMs, (count, gapMs) => {
      const work = new WorkReport(batchStartMs, batchRecords, clock.nowMs(), recordMs, splitRanges(ranges, count).head);
      work.gapMs = gapMs;
      report(work);
    });
  }

  /** Ends the plan with the record during which a CPU limit ends, and shortens that record. */
  #untilLimitEnds(plan: WorkPlan, startMs: number): WorkPlan {
    const { times } = this;
    if (times.limitEndsMs === Infinity) return plan;
    const { count, recordMs, finishedAfterMs, waits } = plan;
    if (waits?.backoffMs !== undefined)
      return { ...plan, recordMs: times.withLimitEnding(startMs, recordMs - waits.backoffMs) + waits.backoffMs };
    const afterMs = finishedAfterMs ?? Array.from({ length: count }, (_, index) => (index + 1) * recordMs);
    const last = afterMs.findIndex((ms) => startMs + ms > times.limitEndsMs);
    if (last < 0) return plan;
    return planOf([...afterMs.slice(0, last), times.withLimitEnding(startMs, afterMs[last] as number)]);
  }

  /** Queues the planned records at the dependency. A failing record holds no slot for its backoffs. */
  *#addSlotWait(dependency: DependencyClient, plan: WorkPlan, startMs: number): Task<WorkPlan> {
    const { count, recordMs, finishedAfterMs, waits } = plan;
    let slotWaitMs = -1;
    dependency.call({ startMs, holdMs: count * recordMs - (waits?.backoffMs ?? 0), records: count }, (waitMs) => {
      slotWaitMs = waitMs;
    });
    while (slotWaitMs < 0) yield this.thread.blocking(Infinity);
    if (slotWaitMs === 0) return plan;
    const afterMs = finishedAfterMs ?? Array.from({ length: count }, (_, index) => (index + 1) * recordMs);
    // Only the poll before a run's last record is timed, so a wait that could outlast the poll timer ends the run.
    if (count === 1 || slotWaitMs >= this.spec.settings["max.poll.interval.ms"] / 2)
      return { count: 1, recordMs: (afterMs[0] as number) + slotWaitMs, waits: { ...waits, slotWaitMs } };
    return { ...planOf(afterMs.map((ms) => ms + slotWaitMs)), waits: { slotWaitMs } };
  }

  /** A long record gets a run of its own, because only the poll before a run's last record is timed. */
  #drawRun(available: number, limitMs: number): WorkPlan {
    const time = this.times.current;
    const longMs = Math.min(MAX_RUN_MS, this.spec.settings["max.poll.interval.ms"] / 2);
    const untilMs = Math.min(limitMs, longMs, this.dependency ? SHARED_CALL_MS : Infinity);
    const kept = this.#longDraw;
    this.#longDraw = null;
    if (kept?.from === time) return { count: 1, recordMs: kept.ms };
    if (time.p50Ms === time.p99Ms) {
      const count = untilMs > 0 ? Math.min(available, Math.ceil(untilMs / time.p50Ms)) : 1;
      return { count, recordMs: time.p50Ms };
    }
    let sumMs = this.times.drawMs(time);
    const finishedAfterMs = [sumMs];
    while (finishedAfterMs.length < available && sumMs < untilMs) {
      const ms = this.times.drawMs(time);
      if (ms >= longMs) {
        this.#longDraw = { from: time, ms };
        break;
      }
      sumMs += ms;
      finishedAfterMs.push(sumMs);
    }
    return planOf(finishedAfterMs);
  }

  /** Plans either one unusual record, or the ordinary records before the next unusual one. */
  #plan(ranges: OffsetRange[], limit: number): WorkPlan {
    const next = this.times.nextUnusual(ranges, limit);
    if (typeof next !== "number") return planUnusual(next);
    if (this.dependency) return this.#drawRun(next, Infinity);
    const time = this.times.current;
    if (time.p50Ms === time.p99Ms) return { count: next, recordMs: time.p50Ms };
    const sigma = recordSigma(time);
    const finishedAfterMs: number[] = [];
    for (let sumMs = 0; finishedAfterMs.length < next; ) {
      sumMs += this.times.drawMs(time, sigma);
      finishedAfterMs.push(sumMs);
    }
    return planOf(finishedAfterMs);
  }
}
