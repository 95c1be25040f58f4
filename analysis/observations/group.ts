import type { GroupState, LabEvent } from "../../model/events.ts";
import { groupsOf, type Scenario } from "../../model/scenario.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import { sum } from "../../util/collections.ts";
import { type Eviction, findEvictions } from "../symptoms/evictions.ts";
import { findRebalances, type Rebalance } from "../symptoms/rebalances.ts";
import { CurrentGroup } from "./current-group.ts";
import { Formation } from "./formation.ts";
import type { GroupIdChanges } from "./group-id-changes.ts";
import { type Outage, Ownership } from "./ownership.ts";
import { type MemberProcess, ofType, type ProcessIndex } from "./processes.ts";
import { accountRecords, type RecordLedger } from "./records.ts";
import { CONNECTED_CLIENT, leastVisible, type Source, seesMembership, sourceOf } from "./sources.ts";
import { isTopicEvent, topicsAfter } from "./topics.ts";

/** All that happened to one group, from time 0. */
export interface ObservedGroup {
  group: string;
  /** The group's own events, and those that concern every group. */
  events: LabEvent[];
  processes: MemberProcess[];
  /** The topics that it should be reading at the end. */
  topics: Set<string>;
  /** The other ids under which the same application ran. */
  otherIds: string[];
  /** What can be seen of the group as a whole. */
  source: Source;
  /** When it was first Stable with all its initial members and with every partition owned. */
  settledMs: number | null;
  /** Under KIP-848 the epoch can rise while the state stays the same. */
  stateChanges: { atMs: number; state: GroupState; generation: number }[];
  evictions: Eviction[];
  rebalances: Rebalance[];
  ownership: Ownership;
  /** An outage that never ends is left out if the group no longer subscribes to its topic. */
  outages: Outage[];
  records: RecordLedger;
  /** At the end, in the coordinator's view. A dead member keeps its partitions until it is evicted. */
  assignment: { member: string; consumer?: string; alive: boolean; partitions: TopicPartitions }[];
  /** At the end. It includes partitions that are granted to a member which does not hold them. */
  unownedPartitions: number;
  /** The running members that have been granted more than they hold. */
  unaware: MemberProcess[];
}

/** False for a group that its pool's program never joined, and for one that a program keeps for its own topics. */
export function isJudged({ records, processes, events, source }: ObservedGroup): boolean {
  if (processes.some(({ admissions }) => admissions.length > 0)) return true;
  // A program that joined another group may still finish records, but this group's offsets say nothing about a loss.
  const wasUsed = source.knowsCode || !seesMembership(events) || events.some(({ type }) => type === "commit-accepted");
  return records.known && wasUsed;
}

function topicsOf(processes: MemberProcess[]): Set<string> {
  return new Set(processes.flatMap(({ topics }) => topics));
}

function partitionCounts(topics: Set<string>, scenario: Scenario, events: LabEvent[]): Map<string, number> {
  const subscribed = topicsAfter(scenario.topics, events).filter(({ name }) => topics.has(name));
  return new Map(subscribed.map(({ name, partitions }) => [name, partitions]));
}

/** Replays the group's events through the reducer, and records the history that the metrics and the page need. */
function replay(
  events: LabEvent[],
  own: MemberProcess[],
  processes: ProcessIndex,
  scenario: Scenario,
  expectsReaders: boolean,
) {
  const current = new CurrentGroup({
    partitionGranted({ lastMember }, to, atMs) {
      if (lastMember !== null && lastMember !== to.member) ownership.movesMs.push(atMs);
    },
  });
  const { grants } = current;
  const ownership = new Ownership(grants, processes);
  const stateChanges: ObservedGroup["stateChanges"] = [];
  const initial = own.filter(({ step, incarnation }) => step === null && incarnation === 0);
  const formation = new Formation(initial, scenario.topics, grants);
  let formedMs = initial.length === 0 ? 0 : null;
  const sizes = new Map(scenario.topics.map(({ name, partitions }) => [name, partitions]));
  const subscribed = new Set<string>();
  for (const event of events) {
    const { type, atMs } = event;
    if (isTopicEvent(event)) sizes.set(event.topic, "partitions" in event ? event.partitions : 0);
    // What a client subscribes to is known only if the lab started it.
    const added =
      type === "process-started" && sourceOf(event).seesProcess && expectsReaders
        ? event.topics.filter((topic) => !subscribed.has(topic))
        : [];
    for (const topic of added) subscribed.add(topic);
    for (const topic of type === "topic-changed" && subscribed.has(event.topic) ? [event.topic] : added)
      ownership.expect(topic, sizes.get(topic) ?? 0, atMs);
    current.apply(event);
    ownership.apply(event);
    if (type === "group-state" || type === "generation-reached" || type === "group-loaded")
      stateChanges.push({ atMs, state: current.state, generation: current.generation });
    if (formation.completedBy(event)) formedMs ??= atMs;
  }
  return { grants, ownership, stateChanges, settledMs: afterHandOvers(formedMs, ownership.outages, stateChanges) };
}

/**
 * A group is Stable before its members have started to fetch. A partition that is first read only after a further
 * rebalance is not waited for, so that its outage is measured.
 */
function afterHandOvers(
  stableMs: number | null,
  outages: Outage[],
  stateChanges: ObservedGroup["stateChanges"],
): number | null {
  if (stableMs === null) return null;
  const nextMs = stateChanges.find(({ atMs, state }) => atMs > stableMs && state !== "Stable")?.atMs ?? Infinity;
  const open = outages.filter(({ startMs, endMs, from }) => startMs <= stableMs && endMs < (from ? Infinity : nextMs));
  return open.reduce((lastMs, { endMs }) => Math.max(lastMs, endMs), stableMs);
}

/** Once its application has moved to another group id, a group's lag no longer counts. */
function withoutLagFrom(retiredMs: number, events: LabEvent[]): LabEvent[] {
  return events.map((event) =>
    event.type === "offsets-sampled" && event.atMs >= retiredMs ? { ...event, lag: 0 } : event,
  );
}

export function observeGroup(
  group: string,
  byGroup: Map<string, LabEvent[]>,
  processes: ProcessIndex,
  idChanges: GroupIdChanges,
  scenario: Scenario,
): ObservedGroup {
  const own = processes.all.filter((proc) => proc.group === group);
  const retiredMs = idChanges.retiredMs(own);
  const logged = byGroup.get(group) ?? [];
  const events = retiredMs === null ? logged : withoutLagFrom(retiredMs, logged);
  const workUnderOtherIds = idChanges.otherIdsOf(group).flatMap((id) => ofType(byGroup.get(id) ?? [], "processed"));
  const joined = ofType(events, "member-added").flatMap(({ member, atMs }) => processes.at(member, atMs) ?? []);
  // A group that is not in the scenario belongs to a user's client, even if nobody joined: `assign()` only commits.
  const planned = own.length > 0 || groupsOf(scenario).some(({ groupId }) => groupId === group);
  const source = planned ? leastVisible([...own, ...joined].map((proc) => proc.source)) : CONNECTED_CLIENT;
  const evictions = findEvictions(ofType(events, "member-removed"), processes);
  const otherIds = idChanges.otherIdsOf(group);
  // While a rollout forms this group, the one under the old id still reads the partitions.
  const takesOver = otherIds.length > 0 && own.every(({ step }) => step !== null);
  const isSeen = seesMembership(events);
  const { grants, ownership, ...history } = replay(events, own, processes, scenario, isSeen && !takesOver);

  const running = own.filter(({ endMs }) => endMs === Infinity);
  const topics = topicsOf(running.length > 0 || retiredMs !== null ? running : own);
  const assignment = Array.from(grants.byMemberId.values(), ({ member, consumer, memberId, partitions }) => {
    const proc = processes.admission(memberId, Infinity)?.proc;
    return { member, consumer, alive: (proc?.endMs ?? Infinity) === Infinity, partitions };
  });
  const counts = partitionCounts(topics, scenario, events);
  // A user's program may subscribe to fewer topics than its pool names.
  const held = new Set(ownership.holdings.map(({ topic }) => topic));
  const unused = (topic: string): boolean => !source.knowsCode && held.size > 0 && !held.has(topic);
  const { owned, unaware } = ownership.atTheEnd(counts);
  return {
    group,
    events,
    processes: own,
    topics,
    otherIds,
    source,
    ...history,
    evictions,
    rebalances: findRebalances(events, processes, evictions),
    ownership,
    outages: ownership.outages.filter(({ topic, endMs }) => endMs < Infinity || (topics.has(topic) && !unused(topic))),
    records: accountRecords(events, processes, source, workUnderOtherIds, topicsOf(own)),
    assignment,
    unownedPartitions: isSeen ? sum([...counts.values()]) - owned : 0,
    unaware,
  };
}
