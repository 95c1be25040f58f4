// What followed from the errors of a `refuse` step.
import { groupBy } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { categoryOf, refusalBehind } from "../attribution/faults.ts";
import { describeFault } from "../attribution/root-causes.ts";
import { type FaultSpan, ofType } from "../observations/processes.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { listed, plural } from "../wording.ts";
import { describeCost, describeRepeats, describeTimer } from "./phrases.ts";
import { faultOccurrence, findingRule } from "./rule.ts";

/** A member that the error fenced has no partitions until its next assignment, even if no rebalance follows. */
function untilAssigned(span: FaultSpan, { processes }: ExplainedGroup): FaultSpan[] {
  const proc = processes.at(span.member, span.startMs);
  const fenced = proc && ofType(proc.events, "fenced").find((event) => refusalBehind(event, proc, processes) === span);
  if (!fenced) return [];
  const assigned = ofType(proc.events, "assigned").find(({ atMs }) => atMs > Math.max(fenced.atMs, span.endMs));
  return [{ ...span, endMs: assigned?.atMs ?? proc.endMs }];
}

export const injectedError = findingRule({
  detect(group) {
    const refusals = group.faults.filter((span) => categoryOf(span) === "refuses-request");
    return [...groupBy(refusals, ({ step }) => step)].map(([step, spans]) => {
      const evictions = group.evictions.filter(({ fault }) => fault && spans.includes(fault));
      const rebalances = group.rebalances.filter(({ rootCause }) => rootCause?.step === step);
      const failed = group.observed.processes.filter((proc) =>
        ofType(proc.events, "fatal").some((fatal) => refusalBehind(fatal, proc, group.processes)?.step === step),
      );
      return {
        kind: "injected-error",
        occurrences: spans.map(faultOccurrence),
        cost: costOf(
          [...rebalances, ...group.rebalancesOf(evictions)],
          group.window,
          group.outagesFrom(spans.flatMap((span) => untilAssigned(span, group))),
        ),
        first: spans[0] as FaultSpan,
        evictions,
        failed: failed.map(({ member }) => member),
      };
    });
  },
  describe: ({ first, failed, evictions, occurrences, cost }) => [
    `${first.member} ${describeFault(first)} by step ${(first.step ?? 0) + 1}.`,
    describeRepeats(occurrences),
    failed.length > 0 ? `The client treats that error as fatal, so ${listed(failed)} failed.` : null,
    evictions[0]
      ? `The coordinator had not removed the member, and later evicted ${plural(evictions.length, "member id")} when ${describeTimer(evictions[0].timer)} ran out.`
      : null,
    `That cost ${describeCost(cost)}.`,
  ],
  advise: ({ failed }) => [
    [
      failed.length > 0
        ? "The scenario injected this error, so no setting is at fault. Make sure that a member that fails like this is restarted."
        : "The scenario injected this error, so no setting is at fault.",
    ],
  ],
});
