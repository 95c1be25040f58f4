import { CONTAINER_ENGINE, COORDINATOR, type EventOf, type LabEvent } from "../../model/events.ts";
import { FAULTS } from "../../model/faults.ts";
import { parseMetricPath } from "../../model/metrics.ts";
import type { Scenario } from "../../model/scenario.ts";
import { highest } from "../../util/collections.ts";
import { faultBehindEviction } from "../attribution/faults.ts";
import type { ObservedGroup } from "../observations/group.ts";
import { during, type FaultSpan, ofType } from "../observations/processes.ts";
import { NOTABLY_LATE_FEED_MS } from "../observations/producers.ts";
import type { ObservedRun } from "../observations/run.ts";
import { between, countBefore, countUpTo } from "../sorted.ts";
import type { Eviction } from "../symptoms/evictions.ts";
import { heartbeatTimer } from "../symptoms/timers.ts";

/** By how much the evicted member missed its deadline. Less lateness than this cannot have caused the eviction. */
function marginMs(
  { removal, proc, pollExpiry, admission, kind }: Eviction,
  fault: FaultSpan | null,
  observed: ObservedGroup,
  scenario: Scenario,
): number {
  if (!proc || proc.endMs <= removal.atMs) return Infinity;
  const deadlineMs = pollExpiry?.atMs ?? removal.atMs;
  // A paused process fires its timer as it resumes, so the margin is measured from when the timer was due.
  if (fault && FAULTS[fault.fault.do].actsOn === "process" && admission && kind !== "rebalanceTimeout") {
    const dueMs = pollExpiry
      ? pollExpiry.lastPollMs + proc.settings["max.poll.interval.ms"]
      : removal.lastContactMs + admission.info.sessionTimeoutMs;
    if (during(fault, dueMs) && fault.endMs <= deadlineMs) return fault.endMs - dueMs;
  }
  const heardFrom = (event: LabEvent): boolean =>
    event.type === "exchange" && event.member === proc.member && event.receivedMs > removal.atMs;
  const backMs =
    kind === "maxPoll"
      ? ofType(proc.events, "joining").find(({ atMs }) => atMs >= deadlineMs)?.atMs
      : (between(observed.events, removal.atMs, proc.endMs).find(heardFrom) as EventOf<"exchange"> | undefined)
          ?.receivedMs;
  // If no fault explains the silence, lateness would have had to use up all the slack in the session timeout.
  const unexplained = kind === "sessionTimeout" && !fault && admission;
  const slackMs = unexplained ? admission.info.sessionTimeoutMs - heartbeatTimer(proc, scenario).valueMs : Infinity;
  const healedMs = fault && fault.endMs >= deadlineMs ? fault.endMs : Infinity;
  return Math.min(slackMs, Math.min(backMs ?? Infinity, healedMs) - deadlineMs);
}

function seconds(timeMs: number): string {
  return `${(timeMs / 1000).toFixed(1)} s`;
}

/** The metrics that a late feed changes: it first gives a group too few records, and then too many at once. */
const DEPENDS_ON_FEED = /^(lag|delayMs|replicas)\.|^records\.(late|processed)$/;

/** A missed expectation says nothing of the group if the group did not get the scenario's load. */
export function findLateFeed({ events }: ObservedRun, missedPaths: string[]): string[] {
  const worst = highest(ofType(events, "feed-delayed"), ({ dueMs, atMs }) => atMs - dueMs);
  const affected = missedPaths.filter((path) => DEPENDS_ON_FEED.test(parseMetricPath(path)?.metric ?? path));
  if (!worst || worst.atMs - worst.dueMs < NOTABLY_LATE_FEED_MS || affected.length === 0) return [];
  return [
    `Kafka stored the scenario's records ${seconds(worst.atMs - worst.dueMs)} late at ${seconds(worst.dueMs)}, which can change ${affected.join(", ")}`,
  ];
}

/** Reasons why this run says more about the machine than about Kafka. */
export function findDisturbances({
  events,
  groups,
  processes,
  start: { scenario },
  window: { fromMs },
}: ObservedRun): string[] {
  const reasons = ofType(events, "machine-slept").map(
    ({ atMs, sleptMs }) => `the machine slept for ${seconds(sleptMs)} at ${seconds(atMs)}`,
  );
  const late = ofType(events, "timer-late").sort((a, b) => b.lateMs - a.lateMs);
  if (late.length === 0) return reasons;
  const describe = ({ process, lateMs, dueMs }: EventOf<"timer-late">): string =>
    `${process} ran ${Math.round(lateMs)} ms late at ${seconds(dueMs)}`;

  const limitMs = groups
    .flatMap((group) => group.processes)
    .reduce((least, proc) => Math.min(least, heartbeatTimer(proc, scenario).valueMs / 4), Infinity);
  const worst = late.find(({ dueMs, lateMs }) => dueMs + lateMs >= fromMs);
  if (worst && worst.lateMs > limitMs)
    reasons.push(`${describe(worst)}, more than a quarter of the heartbeat interval`);

  const byDue = late.toSorted((a, b) => a.dueMs - b.dueMs);
  const dueOf = ({ dueMs }: EventOf<"timer-late">): number => dueMs;
  const mostMs = late[0]?.lateMs ?? 0;
  for (const observed of groups) {
    for (const eviction of observed.evictions) {
      const { removal, pollExpiry } = eviction;
      const fault = faultBehindEviction(eviction, processes);
      const sinceMs = Math.min(pollExpiry?.lastPollMs ?? removal.lastContactMs, fault?.startMs ?? Infinity);
      const involved = [removal.member, COORDINATOR, "runner", "agent", "proxy", CONTAINER_ENGINE];
      const near = byDue.slice(countBefore(byDue, sinceMs - mostMs, dueOf), countUpTo(byDue, removal.atMs, dueOf));
      const latest = highest(
        near.filter(({ process, dueMs, lateMs }) => involved.includes(process) && dueMs + lateMs >= sinceMs),
        ({ lateMs }) => lateMs,
      );
      if (latest && latest.lateMs > marginMs(eviction, fault, observed, scenario)) {
        reasons.push(`${describe(latest)}, which may be why ${removal.member} was evicted at ${seconds(removal.atMs)}`);
      }
    }
  }
  return reasons;
}
