import type { LabEvent } from "../../model/events.ts";
import { groupsOf, type Scenario } from "../../model/scenario.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import { sum } from "../../util/collections.ts";
import { type Eviction, findEvictions } from "../evictions.ts";
import { findRebalances, type Rebalance } from "../rebalances.ts";
import { Grants } from "./grants.ts";
import type { Succession } from "./group-id-changes.ts";
import { type Outage, Ownership } from "./ownership.ts";
import { type MemberProcess, ofType, type ProcessIndex } from "./processes.ts";
import { accountRecords, type RecordLedger } from "./records.ts";
import { CONNECTED_CLIENT, leastVisible, type Source } from "./sources.ts";

/** All that happened to one group, from time 0. */
export interface ObservedGroup {
  group: string;
  /** The group's own, and those that concern every group. */
  events: LabEvent[];
  processes: MemberProcess[];
  /** Whether it had real clients, of which only the coordinator's view is known. */
  userClient: boolean;
  /** What can be seen of the group as a whole. */
  source: Source;
  /** When it was first Stable with all its first members in and every partition owned. */
  settledMs: number | null;
  evictions: Eviction[];
  rebalances: Rebalance[];
  ownership: Ownership;
  /** Without those of topics that the group has given up. */
  outages: Outage[];
  records: RecordLedger;
  /** At the end, in the coordinator's view. A dead member keeps its partitions until it is evicted. */
  assignment: { member: string; alive: boolean; partitions: TopicPartitions }[];
  /** With those that are granted to a member which does not hold them. */
  unownedPartitions: number;
  /** The running members that have been granted more than they hold. */
  unaware: MemberProcess[];
}

function topicsOf(processes: MemberProcess[]): Set<string> {
  return new Set(processes.flatMap(({ topics }) => topics));
}

function partitionCounts(topics: Set<string>, scenario: Scenario, events: LabEvent[]): Map<string, number> {
  const changes = ofType(events, "topic-changed");
  return new Map(
    scenario.topics
      .filter(({ name }) => topics.has(name))
      .map((topic) => [topic.name, (changes.findLast((change) => change.topic === topic.name) ?? topic).partitions]),
  );
}

function findSettledMs(events: LabEvent[], processes: MemberProcess[], scenario: Scenario): number | null {
  const first = processes.filter(({ step, incarnation }) => step === null && incarnation === 0);
  if (first.length === 0) return 0;
  const awaited = new Set(first.map(({ member }) => member));
  const partitions = sum([...partitionCounts(topicsOf(first), scenario, []).values()]);
  const grants = new Grants();
  for (const event of events) {
    grants.see(event);
    if (event.type === "granted") for (const { member } of event.grants) awaited.delete(member);
    const stable = event.type === "group-state" && event.state === "Stable";
    if (stable && awaited.size === 0 && grants.grantedCount >= partitions) return event.atMs;
  }
  return null;
}

/** A KIP-848 group forms by handing partitions over, and their new owners have yet to start when it is Stable. */
function afterHandOvers(stableMs: number | null, outages: Outage[]): number | null {
  if (stableMs === null) return null;
  const open = outages.filter(({ startMs, endMs }) => startMs <= stableMs && endMs < Infinity);
  return open.reduce((lastMs, { endMs }) => Math.max(lastMs, endMs), stableMs);
}

/** Nobody waits for the records of a retired group. */
function withoutLagFrom(retiredMs: number, events: LabEvent[]): LabEvent[] {
  return events.map((event) =>
    event.type === "offsets-sampled" && event.atMs >= retiredMs ? { ...event, lag: 0 } : event,
  );
}

export function observeGroup(
  group: string,
  byGroup: Map<string, LabEvent[]>,
  processes: ProcessIndex,
  succession: Succession,
  scenario: Scenario,
): ObservedGroup {
  const own = processes.all.filter((proc) => proc.group === group);
  const retiredMs = succession.retiredMs(own);
  const logged = byGroup.get(group) ?? [];
  const events = retiredMs === null ? logged : withoutLagFrom(retiredMs, logged);
  const kinsWork = succession.kinOf(group).flatMap((kin) => ofType(byGroup.get(kin) ?? [], "processed"));
  const joined = ofType(events, "member-added").flatMap(({ member, atMs }) => processes.at(member, atMs) ?? []);
  // A group that the scenario lacks is a real client's even if nobody joined it: `assign()` and admin tools only commit.
  const planned = own.length > 0 || groupsOf(scenario).some(({ groupId }) => groupId === group);
  const source = planned ? leastVisible([...own, ...joined].map((proc) => proc.source)) : CONNECTED_CLIENT;
  const evictions = findEvictions(ofType(events, "member-removed"), processes);
  const ownership = new Ownership(events, processes);

  const living = own.filter(({ endMs }) => endMs === Infinity);
  const topics = topicsOf(living.length > 0 || retiredMs !== null ? living : own);
  const assignment = Array.from(ownership.grants.byMemberId.values(), ({ member, memberId, partitions }) => {
    const proc = processes.admission(memberId, Infinity)?.proc;
    return { member, alive: (proc?.endMs ?? Infinity) === Infinity, partitions };
  });
  const counts = partitionCounts(topics, scenario, events);
  const { owned, unaware } = ownership.atTheEnd(counts);
  return {
    group,
    events,
    processes: own,
    userClient: !source.knowsCode,
    source,
    settledMs: afterHandOvers(findSettledMs(events, own, scenario), ownership.outages),
    evictions,
    rebalances: findRebalances(events, processes, evictions),
    ownership,
    outages: ownership.outages.filter(({ topic, endMs }) => endMs < Infinity || topics.has(topic)),
    records: accountRecords(events, processes, !source.knowsCode, kinsWork),
    assignment,
    unownedPartitions: sum([...counts.values()]) - owned,
    unaware,
  };
}
