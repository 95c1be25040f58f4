import { round } from "../../analysis/distribution.ts";
import { Grants, type Tenure } from "../../analysis/grants.ts";
import type { GroupStory } from "../../analysis/group-story.ts";
import { ofType } from "../../analysis/lives.ts";
import type { PartitionSpan } from "../../analysis/ownership.ts";
import type { Scenario } from "../../model/scenario.ts";
import type { GroupView, PartitionBand } from "./types.ts";

type Held = PartitionSpan & { member: string };

/** A foreign client does not tell what it holds, so there the coordinator's grants stand in. */
function grantsTo(foreign: Set<string>, { events }: GroupStory): Held[] {
  const spans: Held[] = [];
  const grants = new Grants();
  const open = new Map<Tenure, Held>();
  for (const event of foreign.size > 0 ? events : []) {
    const { type, atMs } = event;
    grants.see(event, (tenure, { member }) => {
      const before = open.get(tenure);
      if (before?.member === member) return;
      if (before) before.endMs = atMs;
      open.delete(tenure);
      if (!foreign.has(member)) return;
      const span = { topic: tenure.topic, partition: tenure.partition, member, startMs: atMs, endMs: Infinity };
      spans.push(span);
      open.set(tenure, span);
    });
    if (type !== "granted" && type !== "member-removed") continue;
    for (const [tenure, span] of open) {
      if (tenure.memberId !== null) continue;
      span.endMs = atMs;
      open.delete(tenure);
    }
  }
  return spans;
}

/** The topics that the group reads, as large as they became. */
function topicsOf(story: GroupStory, scenario: Scenario, granted: Held[]): GroupView["topics"] {
  const sizes = new Map(scenario.topics.map(({ name, partitions }) => [name, partitions]));
  for (const { topic, partitions } of ofType(story.events, "topic-changed")) sizes.set(topic, partitions);
  const read = new Set(story.lives.flatMap(({ topics }) => topics));
  for (const spans of [story.ownership.holdings, granted]) {
    for (const { topic, partition } of spans) {
      read.add(topic);
      if (partition >= (sizes.get(topic) ?? 0)) sizes.set(topic, partition + 1);
    }
  }
  return [...sizes].filter(([name]) => read.has(name)).map(([name, partitions]) => ({ name, partitions }));
}

export function partitionLanes(
  story: GroupStory,
  scenario: Scenario,
  members: { name: string; foreign: boolean }[],
  logEndMs: number,
): Pick<GroupView, "topics" | "holdings" | "outages" | "overlaps"> {
  const { holdings, overlaps } = story.ownership;
  const foreign = new Set(members.flatMap((member) => (member.foreign ? [member.name] : [])));
  for (const { life } of foreign.size > 0 ? holdings : []) foreign.delete(life.member);
  const granted = grantsTo(foreign, story);
  const topics = topicsOf(story, scenario, granted);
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
    holdings: [...bands(holdings, ({ life }) => [life.member]), ...bands(granted, ({ member }) => [member])],
    outages: bands(story.outages, () => []),
    overlaps: bands(overlaps, ({ lives }) => lives.map(({ member }) => member)),
  };
}
