// A fault that was still active where the log stops, as in the live view. Its outcome is not known yet.
import { COORDINATOR } from "../../model/events.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { faultAsCause } from "../attribution/root-causes.ts";
import { type FaultSpan, isSignal, ofType } from "../observations/processes.ts";
import { between } from "../sorted.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { duration, listed, sentence } from "../wording.ts";
import { describeCost } from "./phrases.ts";
import { faultOccurrence, findingRule, worstOfEach } from "./rule.ts";

/** A run that reached its end has no fault in progress: there, a fault without an end is one that never ended. */
export function isInProgress(span: FaultSpan, { window, processes, observed }: ExplainedGroup): boolean {
  const { member, startMs, endMs, fault } = span;
  if (window.whole || endMs < Infinity) return false;
  if (member === COORDINATOR) return true;
  const proc = processes.at(member, startMs);
  if (!proc || fault.do === "stop" || (!isSignal(span) && proc.endMs < Infinity)) return false;
  // A signal has no end. Its outcome is known once the member is removed, or a new process takes its place.
  const since = between(observed.events, startMs, Infinity);
  const changes = [...ofType(since, "member-removed"), ...(isSignal(span) ? ofType(since, "member-added") : [])];
  return !changes.some((event) => event.member === member);
}

export const faultInProgress = findingRule({
  detect(group) {
    const { window } = group;
    return worstOfEach(
      group.faults.filter((span) => isInProgress(span, group)),
      ({ fault, member }) => `${fault.do} ${member === COORDINATOR}`,
      ({ startMs }) => window.toMs - startMs,
    ).map(({ worst, all }) => ({
      kind: "fault-in-progress",
      occurrences: all.map(faultOccurrence),
      cost: costOf([], window, group.outagesFrom(all)),
      span: worst,
      soFarMs: window.toMs - worst.startMs,
      others: all.flatMap(({ member }) => (member === worst.member ? [] : member)),
    }));
  },
  describe: ({ span, soFarMs, others, cost }) => [
    sentence(`${faultAsCause(span).text}, which is ${duration(soFarMs)} so far`),
    span.member === COORDINATOR ? null : "It has not been evicted yet.",
    others.length > 0 ? `The same is happening to ${listed(others)}.` : null,
    `Until now that has cost ${describeCost(cost)}.`,
  ],
  advise: () => [["There is no advice yet, because the fault has not ended."]],
});
