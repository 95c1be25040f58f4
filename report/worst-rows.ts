// What the summary's table says about the worst partitions and members.
import type { Summary } from "../analysis/summary.ts";
import { duration, plural } from "../analysis/wording.ts";
import { partitionName } from "../protocol/partitions.ts";

/** The rest are in summary.json and the report. */
const NAMED = 3;

export function worstRows({ worst, metrics }: Summary): [string, string][] {
  const within = (group: string): string => (Object.keys(metrics.groups).length > 1 ? ` in ${group}` : "");
  const partitions = worst.partitions
    .slice(0, NAMED)
    .map(
      ({ group, topic, partition, pausedMs }) =>
        `${partitionName(topic, partition)}${within(group)} ${duration(pausedMs)}`,
    );
  const members = worst.members.slice(0, NAMED).flatMap(({ member, evictions, rebalancesHeldUp }) => {
    const incidents = [
      ...(evictions > 0 ? [plural(evictions, "eviction")] : []),
      ...(rebalancesHeldUp > 0 ? [`held up ${plural(rebalancesHeldUp, "rebalance")}`] : []),
    ];
    return incidents.length > 0 ? `${member} (${incidents.join(", ")})` : [];
  });
  return [
    ["Paused longest", partitions.join(", ")],
    ["Worst members", members.join(", ")],
  ];
}
