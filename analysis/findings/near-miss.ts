// Batches that used more than half of max.poll.interval.ms, in a run where no batch caused an eviction.
import { highest } from "../../util/collections.ts";
import { explain } from "../attribution/root-causes.ts";
import { ofType } from "../observations/processes.ts";
import { isMostlyWork, workMs } from "../symptoms/activity.ts";
import { pollTimer } from "../symptoms/timers.ts";
import { quickerBatch } from "./load-advice.ts";
import { describeRepeats, describeTimer } from "./phrases.ts";
import { findingRule } from "./rule.ts";
import { proposeSmallerPolls } from "./timer-advice.ts";

export const nearMiss = findingRule({
  detect({ observed, evictions, window, scenario }) {
    if (evictions.some(({ batch }) => batch)) return [];
    const close = observed.processes.flatMap((proc) =>
      ofType(proc.events, "slow-batch").flatMap((batch) => {
        const used = workMs(batch) / pollTimer(proc).valueMs;
        // A batch that a fault drew out is reported with that fault.
        const counts = batch.finished && isMostlyWork(batch) && batch.atMs >= window.fromMs;
        return counts && used > 0.5 && used < 1 ? [{ proc, batch, used }] : [];
      }),
    );
    const worst = highest(close, ({ used }) => used);
    if (!worst) return [];
    const { proc, batch, used } = worst;
    const explanation = explain(null, { proc, batch, callback: null }, scenario);
    // The step is reported here, so that no other finding says of it that nothing needs changing.
    const steps = [explanation.rootCause?.step];
    const occurrences = close.map((each) => ({ ...each.batch, members: [each.proc.member], steps }));
    return [{ kind: "near-miss", occurrences, proc, used, ...explanation }];
  },
  describe: ({ proc, used, rootCause, occurrences }) => [
    `${rootCause?.text}, which is ${Math.floor(used * 100)}% of ${describeTimer(pollTimer(proc))}.`,
    describeRepeats(occurrences),
  ],
  advise: ({ proc, poison, batch }, group) => {
    const quicker = quickerBatch(batch, null);
    const smaller = poison ? null : proposeSmallerPolls("To leave a larger margin", proc, group);
    if (quicker || smaller) return [quicker, smaller];
    return [["Put a time limit on each record, so that a slower one cannot evict its owner."]];
  },
});
