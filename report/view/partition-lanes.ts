import { round } from "../../analysis/metrics/distribution.ts";
import { Grants, type PartitionGrant } from "../../analysis/observations/grants.ts";
import type { ObservedGroup } from "../../analysis/observations/group.ts";
import type { PartitionSpan } from "../../analysis/observations/ownership.ts";
import { ofType } from "../../analysis/observations/processes.ts";
import type { Scenario } from "../../model/scenario.ts";
import type { GroupView, PartitionBand } from "./types.ts";

type Held = PartitionSpan & { member: string };

/** A foreign client does not tell what it holds, so there the coordinator's grants stand in. */
function grantsTo(userClient: Set<string>, { events }: ObservedGroup): Held[] {
  const spans: Held[] = [];
  const grants = new Grants();
  const open = new Map<PartitionGrant, Held>();
  for (const event of userClient.size > 0 ? events : []) {
    const { type, atMs } = event;
    grants.see(event, (partitionGrant, { member }) => {
      const before = open.get(partitionGrant);
      if (before?.member === member) return;
      if (before) before.endMs = atMs;
      open.delete(partitionGrant);
      if (!userClient.has(member)) return;
      const span = {
        topic: partitionGrant.topic,
        partition: partitionGrant.partition,
        member,
        startMs: atMs,
        endMs: Infinity,
      };
      spans.push(span);
      open.set(partitionGrant, span);
    });
    if (type !== "granted" && type !== "member-removed") continue;
    for (const [partitionGrant, span] of open) {
      if (partitionGrant.memberId !== null) continue;
      span.endMs = atMs;
      open.delete(partitionGrant);
    }
  }
  return spans;
}

/** The topics that the group reads, as large as they became. */
function topicsOf(observed: ObservedGroup, scenario: Scenario, granted: Held[]): GroupView["topics"] {
  const sizes = new Map(scenario.topics.map(({ name, partitions }) => [name, partitions]));
  for (const { topic, partitions } of ofType(observed.events, "topic-changed")) sizes.set(topic, partitions);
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
  members: { name: string; userClient: boolean }[],
  logEndMs: number,
): Pick<GroupView, "topics" | "holdings" | "outages" | "overlaps"> {
  const { holdings, overlaps } = observed.ownership;
  const userClient = new Set(members.flatMap((member) => (member.userClient ? [member.name] : [])));
  for (const { proc } of userClient.size > 0 ? holdings : []) userClient.delete(proc.member);
  const granted = grantsTo(userClient, observed);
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
      const alike = last?.[0] === fromMs && last[1] === toMs && last[2].length === who.length;
      if (alike && who.every((index, at) => last[2][at] === index)) last[3].push(lane);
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
