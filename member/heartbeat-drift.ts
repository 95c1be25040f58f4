import { CLIENTS } from "../model/clients.ts";
import type { MemberSpec, QuietPeriod } from "../model/control.ts";
import { meanRecordMs } from "../model/scenario.ts";
import type { Random } from "../ports/ports.ts";
import { seededRandom } from "../ports/random.ts";

/**
 * A sleeping thread wakes about a millisecond late, and by how much depends on its host. Each process gets its own
 * delay, up to this one.
 */
const MAX_WAKE_UP_DELAY_MS = 2;
/** Once the wake-up delays alone have spread the members over this many intervals, every phase is equally likely. */
const INTERVALS_TO_FULL_SPREAD = 4;

/**
 * Every client counts its heartbeat interval from the last heartbeat, so each late heartbeat delays all later ones.
 * Members that started in step therefore drift apart. docs/fidelity.md has the measurements.
 */
export class HeartbeatDrift {
  readonly #random: Random;
  readonly #wakeUpDelayMs: number;
  /** The time of the heartbeat after the next one, if `afterQuietPeriod` has set it. */
  #shiftedDueMs = -Infinity;

  constructor(private readonly spec: MemberSpec) {
    this.#random = seededRandom(spec.seed, spec.name, spec.incarnation, "heartbeat-drift");
    this.#wakeUpDelayMs = MAX_WAKE_UP_DELAY_MS * this.#random();
  }

  /** When the next heartbeat is due, if one is sent now. */
  nextDueMs(nowMs: number, intervalMs: number): number {
    return this.#shiftedDueMs > nowMs ? this.#shiftedDueMs : nowMs + intervalMs + this.#wakeUpDelayMs;
  }

  /**
   * How long the classic Java client's heartbeat thread sleeps past a due heartbeat, unless `poll()` wakes it. It
   * sleeps in steps of `retry.backoff.ms`. An application that waits inside `poll()` holds the thread up, which moves
   * those steps. Otherwise they still count from the last heartbeat.
   */
  oversleepMs(intervalMs: number, waitedInPoll: boolean): number {
    const stepMs = this.spec.settings["retry.backoff.ms"];
    if (stepMs === 0) return 0;
    return waitedInPoll ? stepMs * this.#random() : Math.ceil(intervalMs / stepMs) * stepMs - intervalMs;
  }

  /**
   * Moves a heartbeat that is due at `dueMs` to the phase that it would have after the quiet period, and returns its
   * new time. That is never later, since a longer gap between two heartbeats could end the session.
   */
  afterQuietPeriod(period: QuietPeriod, nowMs: number, dueMs: number, intervalMs: number): number {
    const shiftedMs = nowMs + ((Math.max(0, dueMs - nowMs) + this.#driftMs(period, intervalMs)) % intervalMs);
    if (shiftedMs <= dueMs) return shiftedMs;
    this.#shiftedDueMs = shiftedMs;
    return nowMs;
  }

  #driftMs(period: QuietPeriod, intervalMs: number): number {
    const heartbeats = Math.floor(period.quietMs / intervalMs);
    if (heartbeats * MAX_WAKE_UP_DELAY_MS >= INTERVALS_TO_FULL_SPREAD * intervalMs) return intervalMs * this.#random();
    let driftMs = heartbeats * this.#wakeUpDelayMs;
    for (let count = 0; count < heartbeats; count++) driftMs += this.#waitForApplicationMs(period, intervalMs);
    return driftMs;
  }

  /** Draws how long one heartbeat of a quiet group waits for the application. */
  #waitForApplicationMs({ recordsPerSecond, batchesPerSecond }: QuietPeriod, intervalMs: number): number {
    const { client, settings, app } = this.spec;
    const { heartbeatWaitsFor } = CLIENTS[client];
    if (settings["group.protocol"] === "consumer" || heartbeatWaitsFor === "timer" || recordsPerSecond === 0) return 0;
    const recordMs = meanRecordMs(app.record);
    const busyShare = (recordsPerSecond * recordMs) / 1000;
    const betweenBatchesMs = 1000 / batchesPerSecond;
    const busy = this.#random() < busyShare;
    if (heartbeatWaitsFor === "record-or-fetch") {
      return busy
        ? this.#exponential(recordMs)
        : Math.min(this.#exponential(betweenBatchesMs), settings["fetch.max.wait.ms"]);
    }
    if (!busy) return 0;
    if (busyShare >= 1) return this.oversleepMs(intervalMs, false);
    // A poll returns all that arrived during the last batch, so batches grow as the member nears its capacity.
    const batchMs = (busyShare * betweenBatchesMs) / (1 - busyShare);
    return Math.min(this.oversleepMs(intervalMs, true), this.#exponential(batchMs / 2));
  }

  #exponential(meanMs: number): number {
    return -meanMs * Math.log(1 - this.#random());
  }
}
