import type { MemberSpec, QuietPeriod } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { countRecords } from "../../model/ranges.ts";
import type { Clock } from "../../ports/ports.ts";
import { HeartbeatDrift } from "../heartbeat-drift.ts";
import type { HeartbeatOutcome } from "../thread-messages.ts";
import type { AppThread, Task } from "./app-thread.ts";
import type { Fetcher } from "./fetcher.ts";

interface EachMessageLoopOwner {
  pollRequested(): boolean;
  closing(): boolean;
  sendHeartbeat(): void;
  /** Processes at least one record, and starts no further one after `limitMs`. Returns the processed records. */
  run(available: OffsetRange[], limitMs: number): Task<OffsetRange[]>;
  commit(): Task;
}

/**
 * The loop of a client without a heartbeat thread, such as KafkaJS with `eachMessage`. Fetches, records, heartbeats and
 * commits run one after another.
 */
export class EachMessageLoop {
  readonly #commitIntervalMs: number;
  readonly #drift: HeartbeatDrift;
  #commitAtMs: number;
  #heartbeatAtMs = 0;
  #outcome: HeartbeatOutcome | null = null;

  constructor(
    private readonly spec: MemberSpec,
    private readonly clock: Clock,
    private readonly thread: AppThread,
    private readonly fetcher: Fetcher,
    private readonly owner: EachMessageLoopOwner,
  ) {
    // KafkaJS has no default interval.
    const timed = spec.app.commit === "auto" && spec.given.includes("auto.commit.interval.ms");
    this.#commitIntervalMs = timed ? spec.settings["auto.commit.interval.ms"] : Infinity;
    this.#commitAtMs = spec.startAtMs + this.#commitIntervalMs;
    this.#drift = new HeartbeatDrift(spec);
  }

  drift(period: QuietPeriod): void {
    const intervalMs = this.spec.settings["heartbeat.interval.ms"];
    this.#heartbeatAtMs = this.#drift.afterQuietPeriod(period, this.clock.nowMs(), this.#heartbeatAtMs, intervalMs);
  }

  heartbeatEnded(outcome: HeartbeatOutcome): void {
    this.#outcome = outcome;
  }

  /**
   * Runs one fetch and its batches. A refused heartbeat ends only the current batch, so one record of each remaining
   * batch is still processed before the member rejoins.
   */
  *turn(): Task {
    const answered = yield* this.#fetch();
    yield* this.thread.waitWhileStalled();
    if (!answered) return;
    const batches = this.fetcher.peek();
    if (batches.length === 0) yield* this.#heartbeat();
    for (const batch of batches) if (!this.owner.closing()) yield* this.#handle(batch);
    this.fetcher.discard();
  }

  /** A member with no partitions sleeps for as long as an empty fetch would take. */
  *#fetch(): Task<boolean> {
    const { clock, fetcher, owner } = this;
    const untilMs = clock.nowMs() + Math.max(1, this.spec.settings["fetch.max.wait.ms"]);
    const inFlight = (): boolean => fetcher.lastFetch === "in-flight";
    for (fetcher.refill(); !inFlight(); fetcher.refill()) {
      if (owner.pollRequested() || owner.closing()) return false;
      if (clock.nowMs() >= untilMs) return true;
      yield untilMs;
    }
    while (inFlight()) yield Infinity;
    return fetcher.lastFetch === "answered";
  }

  *#handle(batch: OffsetRange): Task {
    const { clock, owner } = this;
    for (let { from } = batch; from < batch.to && !owner.closing(); ) {
      const limitMs = Math.min(this.#heartbeatAtMs, this.#commitAtMs) - clock.nowMs();
      from += countRecords(yield* owner.run([{ ...batch, from }], limitMs));
      const outcome = yield* this.#heartbeat();
      if (outcome === "rebalancing" && this.spec.app.commit === "auto") yield* this.#commit();
      if (outcome !== "accepted") return;
      if (from < batch.to && clock.nowMs() >= this.#commitAtMs) yield* this.#commit();
    }
    yield* this.#commit();
    yield* this.#heartbeat();
  }

  *#commit(): Task {
    yield* this.owner.commit();
    this.#commitAtMs = this.clock.nowMs() + this.#commitIntervalMs;
  }

  /** Sends a heartbeat if one is due. Only an accepted heartbeat restarts the interval. */
  *#heartbeat(): Task<HeartbeatOutcome> {
    yield* this.thread.waitWhileStalled();
    if (this.clock.nowMs() < this.#heartbeatAtMs || this.owner.closing()) return "accepted";
    this.owner.sendHeartbeat();
    while (this.#outcome === null) yield Infinity;
    const outcome = this.#outcome;
    this.#outcome = null;
    if (outcome === "accepted")
      this.#heartbeatAtMs = this.#drift.nextDueMs(this.clock.nowMs(), this.spec.settings["heartbeat.interval.ms"]);
    return outcome;
  }
}
