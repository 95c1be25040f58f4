// The partitions that were paused longest, and the members that troubled their group most.
import { partitionName } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { Diagnosis } from "../findings/diagnose.ts";
import type { ObservedGroup } from "../observations/group.ts";
import type { Outage } from "../observations/ownership.ts";
import type { ObservedRun } from "../observations/run.ts";
import { lengthWithin, type Window } from "../observations/window.ts";
import { round } from "./distribution.ts";

const LISTED = 10;

export interface PausedPartition {
  group: string;
  topic: string;
  partition: number;
  pausedMs: number;
  outages: number;
  /** `endMs` is null if it lasted to the end of the run. */
  longestOutage: { startMs: number; endMs: number | null };
}

export interface TroubledMember {
  group: string;
  member: string;
  evictions: number;
  rebalancesHeldUp: number;
  rebalancesTriggered: number;
  /** Of the outages that began while it owned the partitions. */
  pausedPartitionSeconds: number;
}

/** The worst of each comes first. */
export interface Worst {
  partitions: PausedPartition[];
  members: TroubledMember[];
}

function measuredOutages({ outages }: ObservedGroup, window: Window): Outage[] {
  return outages.filter((outage) => lengthWithin(outage, window) > 0);
}

function totalMs(outages: Outage[], window: Window): number {
  return sum(outages.map((outage) => lengthWithin(outage, window)));
}

function pausedPartitions(observed: ObservedGroup, window: Window): PausedPartition[] {
  const byName = groupBy(measuredOutages(observed, window), ({ topic, partition }) => partitionName(topic, partition));
  return Array.from(byName.values(), (own) => {
    const { topic, partition, startMs, endMs } = highest(own, (outage) => lengthWithin(outage, window)) as Outage;
    return {
      group: observed.group,
      topic,
      partition,
      pausedMs: round(totalMs(own, window)),
      outages: own.length,
      longestOutage: {
        startMs: round(Math.max(startMs, window.fromMs)),
        endMs: endMs < Infinity ? round(endMs) : null,
      },
    };
  });
}

function troubledMembers(observed: ObservedGroup, window: Window, diagnosis: Diagnosis): TroubledMember[] {
  const { group } = observed;
  const history = diagnosis.history.filter((entry) => entry.group === group);
  const evicted = groupBy(
    diagnosis.evictions.filter((entry) => entry.group === group),
    ({ member }) => member,
  );
  const heldUp = groupBy(history, ({ heldUpBy }) => heldUpBy);
  const triggered = groupBy(history, ({ member }) => member);
  const paused = groupBy(measuredOutages(observed, window), ({ from }) => from?.member ?? null);
  return [...new Set([evicted, heldUp, triggered, paused].flatMap((byMember) => [...byMember.keys()]))]
    .filter((member) => member !== null)
    .map((member) => ({
      group,
      member,
      evictions: evicted.get(member)?.length ?? 0,
      rebalancesHeldUp: heldUp.get(member)?.length ?? 0,
      rebalancesTriggered: triggered.get(member)?.length ?? 0,
      pausedPartitionSeconds: round(totalMs(paused.get(member) ?? [], window) / 1000),
    }));
}

/** Members are ranked by their evictions and holdups together, and then by how long their partitions were paused. */
export function worstOf({ groups, window }: ObservedRun, diagnosis: Diagnosis): Worst {
  const incidents = ({ evictions, rebalancesHeldUp }: TroubledMember): number => evictions + rebalancesHeldUp;
  return {
    partitions: groups
      .flatMap((observed) => pausedPartitions(observed, window))
      .sort((a, b) => b.pausedMs - a.pausedMs || a.partition - b.partition)
      .slice(0, LISTED),
    members: groups
      .flatMap((observed) => troubledMembers(observed, window, diagnosis))
      .sort((a, b) => incidents(b) - incidents(a) || b.pausedPartitionSeconds - a.pausedPartitionSeconds)
      .slice(0, LISTED),
  };
}
