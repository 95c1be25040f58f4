import type { LatenessReport } from "../model/control.ts";
import { LiveClock } from "../ports/live-clock.ts";

/** Above this, a late timer is reported at once and with its time. */
export const LARGE_LATENESS_MS = 5;
const REPORT_EVERY_MS = 1_000;
/** A process that has called `keepTimerRunning` reports at least this often, unless it is frozen. */
export const MAX_SILENCE_MS = 2 * REPORT_EVERY_MS;

/** Keeps a timer running, so that a freeze is noticed even if the process has few timers of its own. */
export function keepTimerRunning(clock: LiveClock): void {
  clock.at(clock.nowMs() + REPORT_EVERY_MS / 2, () => keepTimerRunning(clock));
}

/** A clock that reports how late its timers fire. */
export function measuredClock(report: (lateness: LatenessReport) => void): LiveClock {
  return new LiveClock(latenessMeter(report));
}

/** Must be called for every timer, including punctual ones, so that the lateness percentiles cover them all. */
export function latenessMeter(report: (lateness: LatenessReport) => void): (dueMs: number, lateMs: number) => void {
  let smallMs: number[] = [];
  let reportAtMs = 0;
  return (dueMs, lateMs) => {
    const large = lateMs > LARGE_LATENESS_MS ? [{ dueMs, lateMs }] : [];
    if (large.length === 0) smallMs.push(lateMs);
    if (large.length === 0 && dueMs < reportAtMs) return;
    report({ type: "lateness", smallMs, large });
    smallMs = [];
    reportAtMs = dueMs + REPORT_EVERY_MS;
  };
}
