// The partitions and members that the page names as the worst.
import { round } from "../../analysis/metrics/distribution.ts";
import { isJudged } from "../../analysis/observations/group.ts";
import type { ObservedRun } from "../../analysis/observations/run.ts";
import type { Summary } from "../../analysis/summary.ts";
import type { BehindPartition } from "./types.ts";

/** At any moment some records are on their way. A partition is behind if one of them has waited longer than this. */
const BEHIND_AFTER_MS = 2_000;

/** The partitions that were behind when the run ended, by their waiting records. A hot one needs no pause for that. */
export function behindPartitions({ delays, groups, window }: ObservedRun): BehindPartition[] {
  const judged = new Set(groups.filter(isJudged).map(({ group }) => group));
  return (delays?.topics ?? [])
    .filter(({ group }) => judged.has(group))
    .flatMap(({ group, topic, waiting }) =>
      waiting.map(({ partition, count, sinceMs }) => {
        return { group, topic, partition, waiting: count, oldestMs: round(window.toMs - sinceMs) };
      }),
    )
    .filter(({ oldestMs }) => oldestMs > BEHIND_AFTER_MS)
    .sort((a, b) => b.waiting - a.waiting || b.oldestMs - a.oldestMs);
}

/** Those that were evicted, held a rebalance up or appear in a finding. The others only lost time to them. */
export function membersAtFault({ worst, findings }: Summary): Summary["worst"]["members"] {
  return worst.members.filter(
    ({ group, member, evictions, rebalancesHeldUp }) =>
      evictions + rebalancesHeldUp > 0 ||
      findings.some((finding) => finding.group === group && finding.members.includes(member)),
  );
}
