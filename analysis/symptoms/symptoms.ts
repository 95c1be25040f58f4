// The second layer of the analysis. It uses only what can be observed of a group, and never the injected faults.
import { sum } from "../../util/collections.ts";
import type { ObservedGroup } from "../observations/group.ts";
import type { Outage } from "../observations/ownership.ts";
import { ofType } from "../observations/processes.ts";
import type { ObservedRun } from "../observations/run.ts";
import { lengthWithin, type Window } from "../observations/window.ts";
import { between, touching } from "../sorted.ts";
import { type EvictionSymptom, evictionSymptom } from "./evictions.ts";
import { type Holdup, HoldupFinder } from "./holdups.ts";
import { type Rebalance, rebalanceAt } from "./rebalances.ts";

export interface RebalanceSymptom extends Rebalance {
  holdup: Holdup | null;
  /** The outages that overlap it. */
  outages: Outage[];
  /** How many records were processed twice between its start and that of the next rebalance. */
  duplicates: number;
  /** The members that waited at its join barrier or for its paused partitions, without the one that held it up. */
  waiting: string[];
}

export interface Symptoms {
  /** These include the evictions before the measured window, since they can explain a rebalance inside it. */
  evictions: EvictionSymptom[];
  rebalances: RebalanceSymptom[];
}

export interface Cost {
  /** Counts only the rebalances that reached a generation. */
  rebalances: number;
  pausedPartitionSeconds: number;
  duplicates: number;
  /** When the last of its rebalances and outages ended. Infinity if one never did, and 0 if there are none. */
  untilMs: number;
  /** The outages that `pausedPartitionSeconds` adds up. */
  outages: Outage[];
}

export function measuredRebalances(groups: ObservedGroup[], { fromMs }: Window): Rebalance[] {
  return groups
    .flatMap(({ rebalances }) => rebalances)
    .filter(({ reached, endMs }) => (reached?.atMs ?? endMs ?? Infinity) >= fromMs)
    .sort((a, b) => a.startMs - b.startMs);
}

export function findSymptoms({ start, processes, window }: ObservedRun, observed: ObservedGroup): Symptoms {
  const evictions = observed.evictions.flatMap((each) =>
    each.proc ? evictionSymptom(each, each.proc, start.scenario) : [],
  );
  const holdups = new HoldupFinder(observed, processes, start.scenario, evictions);
  const rebalances = measuredRebalances([observed], window).map(
    (rebalance): RebalanceSymptom => ({
      ...rebalance,
      holdup: holdups.holdupOf(rebalance),
      outages: [],
      duplicates: 0,
      waiting: [],
    }),
  );
  for (const outage of observed.outages) {
    for (const { outages } of touching(rebalances, outage)) outages.push(outage);
  }
  for (const { member, atMs, count } of observed.records.duplicates) {
    const rebalance = rebalanceAt(rebalances, atMs);
    // A static member that restarts later repeats its old process's work without any rebalance.
    const startedMs = processes.at(member, atMs)?.startMs ?? 0;
    if (rebalance && startedMs <= (rebalance.endMs ?? Infinity)) rebalance.duplicates += count;
  }
  for (const rebalance of rebalances) rebalance.waiting = whoWaited(rebalance, observed);
  return { evictions, rebalances };
}

function whoWaited(
  { startMs, endMs, reached, outages, holdup }: RebalanceSymptom,
  { events }: ObservedGroup,
): string[] {
  const atBarrier = ofType(between(events, startMs, endMs ?? Infinity), "exchange")
    .filter(({ api, generation }) => api === "JoinGroup" && generation === reached?.generation)
    .map(({ member }) => member);
  const nextOwners = outages.flatMap(({ to }) => to?.member ?? []);
  return [...new Set([...atBarrier, ...nextOwners])].filter((member) => member !== holdup?.proc.member);
}

/** What these rebalances and any further outages cost. One that is listed twice counts once. */
export function costOf(listed: RebalanceSymptom[], window: Window, further: Outage[] = []): Cost {
  const rebalances = [...new Set(listed)];
  const outages = [...new Set([...rebalances.flatMap((each) => each.outages), ...further])];
  return {
    rebalances: rebalances.filter(({ reached }) => reached).length,
    pausedPartitionSeconds: sum(outages.map((outage) => lengthWithin(outage, window))) / 1000,
    duplicates: sum(rebalances.map(({ duplicates }) => duplicates)),
    untilMs: [...rebalances, ...outages].reduce((lastMs, { endMs }) => Math.max(lastMs, endMs ?? Infinity), 0),
    outages,
  };
}
