// Members that cannot process records as fast as they arrive.
import { busiestRate } from "../../model/weights.ts";
import { highest } from "../../util/collections.ts";
import { firstWhere } from "../../util/search.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { appOf } from "../attribution/root-causes.ts";
import { POLL_SIZES, roundUp } from "../remedies/ladders.ts";
import { recordsPerPoll } from "../remedies/timers.ts";
import { listed, number, plural } from "../wording.ts";
import { propose } from "./advice.ts";
import { ownSlowdowns } from "./load-advice.ts";
import { describeLagRise, describePace, describeSlotsNeeded, perSecond } from "./load-phrases.ts";
import { type GroupLoad, type MemberLoad, overloadOccurrence, overloadsOf, whyNotMoreMembers } from "./overloads.ts";
import { type Advice, findingRule } from "./rule.ts";

export const tooLittleCapacity = findingRule({
  detect(group) {
    const overloads = overloadsOf(group).filter(({ limit }) => limit === "members");
    const worst = highest(overloads, ({ lagRise }) => lagRise);
    if (!worst) return [];
    const wholeGroup = worst.load.arrivalRate > worst.load.capacity;
    const behind = worst.load.members.filter(({ arrivalRate, capacity }) => wholeGroup || arrivalRate > capacity);
    const slowest = highest(behind, (each) => (wholeGroup ? 1 : each.arrivalRate) / each.capacity) as MemberLoad;
    const members = behind.map(({ proc }) => proc.member);
    const loads = overloads.map(({ load }) => load);
    const occurrences = overloads.map((each) => overloadOccurrence({ ...each, step: worst.step }, behind));
    const facts = { wholeGroup, members, slowest, loads, ...worst };
    return [{ kind: "too-little-capacity", occurrences, weight: worst.lagRise, ...facts }];
  },
  describe({ load, wholeGroup, members, slowest, ...period }) {
    const { proc } = slowest;
    const pace = describePace(slowest);
    return [
      wholeGroup
        ? `${perSecond(load.arrivalRate)} records a second arrived, but ${pace} ${plural(load.members.length, "member")} can process only ${perSecond(load.capacity)}.`
        : `${members.length > 1 ? `${listed(members)} fell behind: ` : ""}${proc.member} got ${perSecond(slowest.arrivalRate)} records a second, but ${pace} can process only ${perSecond(slowest.capacity)}.`,
      describeLagRise(period),
    ];
  },
  advise({ load, loads, wholeGroup, slowest }, group) {
    const rate = Math.max(slowest.arrivalRate, wholeGroup ? load.arrivalRate / load.members.length : 0);
    return (
      fewerCommits(slowest, group) ?? [...ownSlowdowns(slowest, rate), moreCapacity(loads, wholeGroup, slowest, group)]
    );
  },
});

function moreCapacity(loads: GroupLoad[], wholeGroup: boolean, slowest: MemberLoad, group: ExplainedGroup): Advice {
  const { proc, capacity } = slowest;
  const dependency = loads.find((load) => load.dependency)?.dependency;
  const reason = dependency ? describeSlotsNeeded(dependency) : whyNotMoreMembers(group);
  if (reason) return [`Neither a longer timeout nor more members would help: ${reason}. Process each record faster.`];
  if (wholeGroup)
    return moreMembers(loads, group.scenario.pools.find(({ name }) => name === proc.pool)?.concurrency ?? 1);
  const topics = loads.find(({ members }) => members.includes(slowest))?.topics ?? [];
  const mostPartitions = Math.max(1, ...topics.map(({ partitions }) => partitions));
  const cure =
    busiestRate(topics, mostPartitions) < capacity
      ? "Make the slow members faster, or add members so that each owns less."
      : `Make the slow members faster: ${proc.member} would fall behind even with the fewest partitions that it can be given.`;
  return [`Kafka assigns by partition count and not by load, so the others cannot help. ${cure}`];
}

/** The fewest members with which the busiest keeps up, even if it gets the larger share of every topic. */
function membersNeeded({ topics }: GroupLoad, recordMs: number): number | null {
  const mostPartitions = Math.max(...topics.map(({ partitions }) => partitions));
  const count = firstWhere(1, mostPartitions + 1, (members) => busiestRate(topics, members) * recordMs < 1000);
  return count <= mostPartitions ? count : null;
}

/** Goes by the period of overload that needs the most members. */
function moreMembers(loads: GroupLoad[], concurrency: number): Advice {
  const needs = loads
    .filter(({ arrivalRate, capacity }) => arrivalRate > capacity)
    .map((load) => {
      const recordMs = Math.max(...load.members.map((member) => member.recordMs / member.workers));
      return { load, recordMs, members: membersNeeded(load, recordMs) };
    });
  const { load, recordMs, members } = highest(needs, (each) => each.members ?? Infinity) as (typeof needs)[number];
  if (members !== null) {
    const replicas = concurrency > 1 ? ` (${plural(Math.ceil(members / concurrency), "replica")})` : "";
    return [
      `A longer timeout would not help. Run at least ${plural(members, "member")}${replicas}, or process each record faster.`,
    ];
  }
  const least = Math.floor((load.arrivalRate * recordMs) / 1000) + 1;
  return [
    `A longer timeout would not help. It would take at least ${number(least)} evenly loaded members, and that is not possible with ${plural(load.partitions, "partition")}. Process each record faster, process records in parallel, or add partitions and members.`,
  ];
}

/** Applies where the member would keep up, with a fifth of its time to spare, if it waited for fewer commits. */
function fewerCommits(
  { proc, recordMs, commit, arrivalRate }: MemberLoad,
  { scenario }: ExplainedGroup,
): (Advice | null)[] | null {
  if (!commit || arrivalRate === 0) return null;
  const spareMs = 800 / arrivalRate - (recordMs - commit.ms / commit.records);
  if (spareMs <= 0) return null;
  if (appOf(proc, scenario)?.commit === "per-record")
    return [["Waiting for a commit after each record is what holds it back: commit once a batch, or asynchronously."]];
  const records = roundUp(POLL_SIZES, Math.max(commit.records + 1, commit.ms / spareMs));
  const larger =
    records === null
      ? null
      : propose("To commit less often instead", proc, scenario, (each) => recordsPerPoll(each, records));
  // Smaller polls that prevent an eviction matter more.
  return [
    ["Waiting for commits is what holds it back: commit asynchronously."],
    larger && { ...larger, givesWay: true },
  ];
}
