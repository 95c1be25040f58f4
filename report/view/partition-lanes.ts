import { round } from "../../analysis/metrics/distribution.ts";
import { CurrentGroup } from "../../analysis/observations/current-group.ts";
import type { PartitionGrant } from "../../analysis/observations/grants.ts";
import type { ObservedGroup } from "../../analysis/observations/group.ts";
import type { PartitionSpan } from "../../analysis/observations/ownership.ts";
import { isTopicEvent } from "../../analysis/observations/topics.ts";
import type { Scenario } from "../../model/scenario.ts";
import type { GroupView, MemberLane, PartitionBand } from "./types.ts";

type Held = PartitionSpan & { member: string };

/** For members that do not report what they hold, the page shows what the coordinator granted to them. */
function grantsTo(members: Set<string>, { events }: ObservedGroup): Held[] {
  if (members.size === 0) return [];
  const spans: Held[] = [];
  const open = new Map<PartitionGrant, Held>();
  const group = new CurrentGroup({
    partitionGranted(entry, { member }, atMs) {
      const before = open.get(entry);
      if (before?.member === member) return;
      if (before) before.endMs = atMs;
      open.delete(entry);
      if (!members.has(member)) return;
      const span = { topic: entry.topic, partition: entry.partition, member, startMs: atMs, endMs: Infinity };
      spans.push(span);
      open.set(entry, span);
    },
  });
  for (const event of events) {
    group.apply(event);
    if (event.type !== "granted" && event.type !== "member-removed") continue;
    for (const [entry, span] of open) {
      if (entry.memberId !== null) continue;
      span.endMs = event.atMs;
      open.delete(entry);
    }
  }
  return spans;
}

/** The topics that the group reads, each with its highest number of partitions. */
function topicsOf(observed: ObservedGroup, scenario: Scenario, granted: Held[]): GroupView["topics"] {
  const sizes = new Map(scenario.topics.map(({ name, partitions }) => [name, partitions]));
  for (const event of observed.events.filter(isTopicEvent)) {
    if ("partitions" in event) sizes.set(event.topic, Math.max(event.partitions, sizes.get(event.topic) ?? 0));
  }
  const read = new Set(observed.processes.flatMap(({ topics }) => topics));
  for (const spans of [observed.ownership.holdings, granted]) {
    for (const { topic, partition } of spans) {
      read.add(topic);
      if (partition >= (sizes.get(topic) ?? 0)) sizes.set(topic, partition + 1);
    }
  }
  return [...sizes].filter(([name]) => read.has(name)).map(([name, partitions]) => ({ name, partitions }));
}

export function partitionLanes(
  observed: ObservedGroup,
  scenario: Scenario,
  members: MemberLane[],
  logEndMs: number,
): Pick<GroupView, "topics" | "holdings" | "outages" | "overlaps"> {
  const { holdings, overlaps } = observed.ownership;
  const withoutHoldings = new Set(members.flatMap(({ name, coordinatorView }) => (coordinatorView ? name : [])));
  for (const { proc } of holdings) withoutHoldings.delete(proc.member);
  const granted = grantsTo(withoutHoldings, observed);
  const topics = topicsOf(observed, scenario, granted);
  const firstLanes = new Map<string, number>();
  let laneCount = 0;
  for (const { name, partitions } of topics) {
    firstLanes.set(name, laneCount);
    laneCount += partitions;
  }
  const indexes = new Map(members.map(({ name }, index) => [name, index]));

  // A member takes and gives up its partitions together, so its spans follow each other and share their times.
  function bands<Span extends PartitionSpan>(spans: Span[], namesOf: (span: Span) => string[]): PartitionBand[] {
    const all: PartitionBand[] = [];
    for (const span of spans) {
      const [fromMs, toMs] = [round(span.startMs), round(Math.min(span.endMs, logEndMs))];
      const who = namesOf(span).flatMap((name) => indexes.get(name) ?? []);
      const lane = (firstLanes.get(span.topic) ?? 0) + span.partition;
      const last = all.at(-1);
      const sameTimes = last?.[0] === fromMs && last[1] === toMs && last[2].length === who.length;
      if (sameTimes && who.every((index, at) => last[2][at] === index)) last[3].push(lane);
      else all.push([fromMs, toMs, who, [lane]]);
    }
    return all;
  }

  return {
    topics,
    holdings: [...bands(holdings, ({ proc }) => [proc.member]), ...bands(granted, ({ member }) => [member])],
    outages: bands(observed.outages, () => []),
    overlaps: bands(overlaps, ({ processes }) => processes.map(({ member }) => member)),
  };
}
