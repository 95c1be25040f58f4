// Faults that evicted nobody, and that no other finding reports.
import { groupBy } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { categoryOf, halts, onDataLinkOnly } from "../attribution/faults.ts";
import { describeFault } from "../attribution/root-causes.ts";
import { type FaultSpan, isSignal, type MemberProcess, ofType } from "../observations/processes.ts";
import { between } from "../sorted.ts";
import { isStatic } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { pollTimer, sessionTimer } from "../symptoms/timers.ts";
import { duration } from "../wording.ts";
import { isInProgress } from "./fault-in-progress.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost, describeRepeats, describeTimer } from "./phrases.ts";
import { faultOccurrence, findingRule, worstOfEach } from "./rule.ts";
import { interruptionBy, outlast } from "./timer-advice.ts";

/** Such a fault causes no outage, and no timer runs against its length. */
function isMild(span: FaultSpan): boolean {
  return !halts(span) && categoryOf(span) !== "slows-link";
}

/** Whether the member had been evicted before the fault began, and had not yet joined again. */
function wasOutAt(proc: MemberProcess, atMs: number, { evictions }: ExplainedGroup): boolean {
  const removedMs = evictions.findLast((each) => each.proc === proc && each.removal.atMs < atMs)?.removal.atMs;
  return removedMs !== undefined && between(proc.admissions, removedMs, atMs).length === 0;
}

export const riddenOut = findingRule({
  detect(group, reportedSteps) {
    const { processes, scenario } = group;
    const evictions = groupBy(group.evictions, ({ proc }) => proc);
    const survived = group.faults.flatMap((span) => {
      const proc = processes.at(span.member, span.startMs);
      // A clean stop is a planned change, and nothing to survive.
      if (!proc || span.step === null || reportedSteps.has(span.step) || span.fault.do === "stop") return [];
      if (isInProgress(span, group)) return [];
      const removals = (evictions.get(proc) ?? []).map(({ removal }) => removal);
      if (removals.some(({ atMs, lastContactMs }) => atMs >= span.startMs && lastContactMs <= span.endMs)) return [];
      if (!isSignal(span)) return proc.endMs > span.startMs ? [{ span, proc, endMs: span.endMs }] : [];
      // A static member survives a kill if its next process takes its place.
      const backMs = processes.of(proc.member)[proc.incarnation + 1]?.admissions[0]?.atMs;
      return isStatic(proc) && backMs !== undefined ? [{ span, proc, endMs: backMs }] : [];
    });
    return worstOfEach(
      survived,
      ({ span }) => span.fault.do,
      ({ span, endMs }) => endMs - span.startMs,
    ).map(({ worst: { span, proc, endMs }, all }) => {
      const steps = new Set(all.map((each) => each.span.step));
      const rejoins = group.rebalances.filter(
        ({ cause, rootCause, afterEviction }) =>
          cause === "member-rejoined" && !afterEviction && rootCause && steps.has(rootCause.step),
      );
      const threatened = categoryOf(span) === "blocks-application" ? pollTimer(proc) : sessionTimer(proc, scenario);
      return {
        kind: "ridden-out",
        occurrences: all.map((each) => ({ ...faultOccurrence(each.span), endMs: each.endMs })),
        cost: costOf(rejoins, group.window, isMild(span) ? [] : group.outagesFrom(all.map((each) => each.span))),
        span,
        proc,
        lengthMs: endMs - span.startMs,
        timer: isMild(span) || onDataLinkOnly(span) ? null : threatened,
        pollExpired: ofType(between(proc.events, span.startMs, endMs), "poll-expired").length > 0,
        wasOut: !isSignal(span) && wasOutAt(proc, span.startMs, group),
        rejoined: rejoins.length > 0,
      };
    });
  },
  describe({ span, proc, lengthMs, timer, pollExpired, wasOut, occurrences, cost }) {
    const within = timer && lengthMs < timer.valueMs && !pollExpired ? `, within ${describeTimer(timer)}` : "";
    const back = isSignal(span) ? `. It was back ${duration(lengthMs)} later` : "";
    const outcome =
      timer && lengthMs === Infinity
        ? ", and had not been evicted when the run ended"
        : `${back}${within}, and stayed in the group`;
    return [
      `${proc.member} ${describeFault(span)}${wasOut ? ", when it had already been evicted" : outcome}.`,
      describeRepeats(occurrences),
      `That cost ${describeCost(cost)}.`,
    ];
  },
  advise({ span, proc, lengthMs, cost, rejoined, wasOut }, group) {
    // The fault was never tried on a member, so the run does not show that the timers outlast it.
    const hazard = { ...interruptionBy(span, proc), expired: null };
    const longer = wasOut ? outlast("To keep a member in the group through such a fault", proc, hazard, group) : null;
    if (longer) return [longer];
    const neverEvicted =
      "It still heartbeats and polls, so no timeout will ever reassign its partitions. Fix the network problem, and alert on each partition's lag.";
    const waited =
      "Nothing needs changing, unless that wait is too long: nobody else reads a member's partitions while it stays in the group.";
    if (lengthMs === Infinity && categoryOf(span) === "cuts-link" && onDataLinkOnly(span)) return [[neverEvicted]];
    if (lengthMs === Infinity && !isMild(span)) return [["The run ended too soon to tell: give it a longer duration."]];
    return [[cost.pausedPartitionSeconds > 0 && !rejoined ? waited : "Nothing needs changing."]];
  },
  kafkaLog: ({ span, proc }) => kafkaLog(isSignal(span) ? "deploy" : "none", proc),
});
