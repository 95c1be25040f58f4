import type { MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { cpuStretch, type RecordTime, recordSigma, stretched } from "../../model/scenario.ts";
import type { Random } from "../../ports/ports.ts";
import { seededRandom } from "../../ports/random.ts";
import { FailingRecords } from "./failing-records.ts";

/** A record that is one of the `slowRecords`, or that fails. */
export interface UnusualRecord {
  /** The time of all its attempts. */
  workMs: number;
  /** The sleeps between its attempts. Null if it does not fail. */
  backoffMs: number | null;
}

/** Decides how long each record takes. */
export class RecordTimes {
  /** The time of an ordinary record. It is a new object after each change. */
  current: RecordTime;
  limitEndsMs = Infinity;
  readonly #random: Random;
  readonly #failing: FailingRecords | null;
  readonly hasUnusual: boolean;
  #slowed: RecordTime | null = null;
  #stretch = 1;

  constructor(private readonly spec: MemberSpec) {
    const { seed, name, incarnation, app } = spec;
    this.current = app.record;
    this.#random = seededRandom(seed, name, incarnation, "records");
    this.hasUnusual = app.slowRecords.length > 0 || !!app.failures;
    this.#failing = app.failures ? new FailingRecords(seed, app.failures.share) : null;
  }

  /** Replaces the pool's record time during a `slow` step. Null restores it. */
  slow(record: RecordTime | null): void {
    this.#slowed = record;
    this.#update();
  }

  /** A `cpu` of null ends the limit. `untilMs` is when it is due to end, or null if it is not. */
  throttle(cpu: number | null, untilMs: number | null): void {
    this.#stretch = cpuStretch(this.spec.app, cpu ?? 1);
    this.limitEndsMs = untilMs ?? Infinity;
    this.#update();
  }

  /** How long work takes from `startMs` on, given its time under the CPU limit. What outlasts the limit runs at full speed. */
  withLimitEnding(startMs: number, limitedMs: number): number {
    const underLimitMs = Math.max(0, this.limitEndsMs - startMs);
    return limitedMs <= underLimitMs ? limitedMs : underLimitMs + (limitedMs - underLimitMs) / this.#stretch;
  }

  /** One record's time, from the log-normal distribution with these percentiles. */
  drawMs(time = this.current, sigma = recordSigma(time)): number {
    if (sigma === 0) return time.p50Ms;
    const normal = Math.sqrt(-2 * Math.log(1 - this.#random())) * Math.cos(2 * Math.PI * this.#random());
    return Math.min(time.p50Ms * Math.exp(sigma * normal), time.maxMs ?? Infinity);
  }

  /** Returns the first record's times if it is unusual. Otherwise counts the ordinary records, up to `limit`. */
  nextUnusual(ranges: OffsetRange[], limit: number): UnusualRecord | number {
    if (!this.hasUnusual) return limit;
    const { slowRecords, failures } = this.spec.app;
    let count = limit;
    let slowMs: number | null = null;
    for (const slow of slowRecords) {
      let before = 0;
      for (const { topic, partition, from, to } of ranges) {
        if (topic === slow.topic && partition === slow.partition && from <= slow.offset && slow.offset < to) {
          if (before === 0 && from === slow.offset) slowMs ??= slow.takesMs * this.#stretch;
          count = Math.min(count, before + slow.offset - from);
        }
        before += to - from;
      }
    }
    const succeeding = this.#failing?.countBeforeFirst(ranges, Math.max(1, count)) ?? count;
    if (!failures || succeeding > 0)
      return slowMs === null ? Math.min(count, succeeding) : { workMs: slowMs, backoffMs: null };
    let workMs = 0;
    for (let attempt = 0; attempt <= failures.retries; attempt++) workMs += slowMs ?? this.drawMs();
    return { workMs, backoffMs: failures.retries * failures.backoffMs };
  }

  #update(): void {
    this.current = stretched(this.#slowed ?? this.spec.app.record, this.#stretch);
  }
}
