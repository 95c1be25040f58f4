// New partitions that the group noticed only at its leader's next metadata refresh.
import { highest } from "../../util/collections.ts";
import { QUICK_REFRESH_MS } from "../remedies/timers.ts";
import { between } from "../sorted.ts";
import { duration, number } from "../wording.ts";
import { quickerRefresh } from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { findingRule } from "./rule.ts";

export const latePartitions = findingRule({
  detect({ rebalances, lagSamples, scenario }) {
    const late = rebalances.flatMap(({ cause, rootCause, proc, startMs, endMs }) => {
      if (cause !== "partitions-added" || !proc || !quickerRefresh(proc, scenario)) return [];
      if (!rootCause || startMs - rootCause.startMs <= QUICK_REFRESH_MS) return [];
      return [{ proc, rootCause, startMs: rootCause.startMs, endMs: endMs ?? startMs }];
    });
    const worst = highest(late, ({ startMs, endMs }) => endMs - startMs);
    if (!worst) return [];
    const peak = highest(between(lagSamples, worst.startMs, worst.endMs), ({ lag }) => lag);
    const occurrences = late.map((each) => ({ ...each, members: [each.proc.member], steps: [each.rootCause.step] }));
    return [{ kind: "late-partitions", occurrences, weight: (worst.endMs - worst.startMs) / 1000, peak, ...worst }];
  },
  describe: ({ rootCause, startMs, endMs, peak }) => [
    `The topic ${rootCause.text}, and nobody read the new ones for ${duration(endMs - startMs)}.`,
    peak ? `Lag reached ${number(peak.lag)}.` : null,
  ],
  advise: ({ proc }, { scenario }) => [quickerRefresh(proc, scenario)],
  kafkaLog: ({ proc }) => kafkaLog("rebalance", proc),
});
