// A delayed or throttled link that evicted nobody.
import { COORDINATOR } from "../../model/events.ts";
import { highest } from "../../util/collections.ts";
import { categoryOf, onDataLinkOnly } from "../attribution/faults.ts";
import { describeFault } from "../attribution/root-causes.ts";
import { type FaultSpan, ofType } from "../observations/processes.ts";
import { sessionCovering } from "../remedies/timers.ts";
import { between, touching } from "../sorted.ts";
import { sessionTimer } from "../symptoms/timers.ts";
import { duration, listed } from "../wording.ts";
import { commitsSynchronously, propose } from "./advice.ts";
import { faultOccurrence, findingRule, worstOfEach } from "./rule.ts";

/** Compares only faults of one kind. */
function severity({ fault }: FaultSpan): number {
  return "delayMs" in fault ? fault.delayMs : "bytesPerSecond" in fault ? -fault.bytesPerSecond : 0;
}

export const slowLink = findingRule({
  detect({ observed, processes, faults, evictions, rebalances }) {
    const evictingSteps = new Set(evictions.map(({ fault }) => fault?.step));
    const slowed = faults.filter(
      (span) => categoryOf(span) === "slows-link" && span.member !== COORDINATOR && !evictingSteps.has(span.step),
    );
    return worstOfEach(slowed, ({ fault }) => fault.do, severity).map(({ worst, all }) => {
      const proc = processes.at(worst.member, worst.startMs);
      const events = between(observed.events, worst.startMs, Math.min(worst.endMs, proc?.endMs ?? Infinity));
      const rtts = ofType(events, "members-sampled").flatMap(({ heartbeatRtt }) => heartbeatRtt);
      const [slowestMs = 0] = highest(rtts, ([valueMs]) => valueMs) ?? [];
      const delayMs = Math.max(0, severity(worst));
      // A member sends no heartbeats while it joins, so the samples may all come from other members.
      const rttMs = !onDataLinkOnly(worst) && slowestMs > delayMs ? slowestMs : null;
      const undisturbed = touching(rebalances, worst).filter(
        ({ unstableSinceMs, startMs, holdup }) => unstableSinceMs === startMs && !holdup,
      );
      const longest = highest(undisturbed, ({ startMs, endMs }) => (endMs ?? startMs) - startMs);
      const facts = { worst, proc, delayMs, rttMs, longest, oneStep: all.every(({ step }) => step === worst.step) };
      return { kind: "slow-link", occurrences: all.map(faultOccurrence), ...facts };
    });
  },
  describe({ worst, rttMs, longest, oneStep, occurrences }) {
    const members = [...new Set(occurrences.flatMap((each) => each.members))];
    const who = members.length > 1 ? `${oneStep ? "Each" : "One"} of ${listed(members)}` : worst.member;
    const rebalance = longest?.endMs ? `, and a rebalance ${duration(longest.endMs - longest.startMs)}` : "";
    return [
      `${who} ${describeFault(worst)}.`,
      rttMs === null ? null : `Heartbeats took up to ${duration(rttMs)}${rebalance}.`,
    ];
  },
  advise({ worst, proc, delayMs, rttMs }, { scenario }) {
    if (onDataLinkOnly(worst)) return [["Only fetches cross this link, so it can cause lag but no eviction."]];
    const gapMs = 3 * (rttMs ?? delayMs);
    const isClose = proc && gapMs > sessionTimer(proc, scenario).valueMs;
    const goal = "To make the session longer than several such round trips";
    return [
      isClose
        ? propose(goal, proc, scenario, (consumer) => sessionCovering(consumer, gapMs))
        : ["No timeout came close to running out. A rebalance takes several round trips, so it grows with the delay."],
      proc && commitsSynchronously(proc, scenario)
        ? ["Each synchronous commit holds up processing for a round trip; an asynchronous one does not."]
        : null,
    ];
  },
});
