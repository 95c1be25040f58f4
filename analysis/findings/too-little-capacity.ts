// Members that cannot process records as fast as they arrive.
import type { AnyFault } from "../../model/faults.ts";
import { type Action, meanRecordMs, type TopicSpec } from "../../model/scenario.ts";
import { partitionName } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { commitDelayMs } from "../attribution/faults.ts";
import { appOf } from "../attribution/root-causes.ts";
import { distribution } from "../metrics/distribution.ts";
import { during, type FaultSpan, type MemberProcess, ofType } from "../observations/processes.ts";
import { POLL_SIZES, roundUp } from "../remedies/ladders.ts";
import { recordsPerPoll } from "../remedies/timers.ts";
import { between } from "../sorted.ts";
import { hasSetting } from "../symptoms/membership.ts";
import { duration, listed, number, plural } from "../wording.ts";
import { propose } from "./advice.ts";
import { type Advice, findingRule } from "./rule.ts";

/** An overload counts once the lag has risen by as many records as the members fall short by in this time. */
const NOTABLE_MS = 1_000;
/** A wait for commits is ignored if it adds less than this share to a record's time. That keeps the message simple. */
const NOTABLE_COMMIT_SHARE = 0.05;

/** Rates are in records a second. */
interface MemberLoad {
  proc: MemberProcess;
  workMs: number;
  /** The application thread waits `ms` for a commit after every `records` records. */
  commit: { ms: number; records: number } | null;
  /** The work for one record, and its share of the wait for commits. */
  recordMs: number;
  arrivalRate: number;
  capacity: number;
  /** The step that slowed it. */
  step: number | null;
}

interface GroupLoad {
  topics: TopicSpec[];
  partitions: number;
  members: MemberLoad[];
  arrivalRate: number;
  capacity: number;
  shortfall: number;
}

/** Whether this step or fault sets the time for a record, or delays commits. */
function changesPace(change: Action | AnyFault): boolean {
  return "record" in change || "delayMs" in change;
}

function commitWait(proc: MemberProcess, workMs: number, rttMs: number, group: ExplainedGroup): MemberLoad["commit"] {
  const commit = proc.source.knowsCode ? appOf(proc, group.scenario)?.commit : null;
  // A member that is behind polls full batches.
  const batch =
    commit === "sync" && hasSetting(proc, "max.poll.records") ? proc.settings["max.poll.records"] : Infinity;
  const records = commit === "per-record" ? 1 : batch;
  return rttMs / records > workMs * NOTABLE_COMMIT_SHARE ? { ms: rttMs, records } : null;
}

/** The load at `atMs`. Commit round trips are taken from the samples since `fromMs`. */
function loadAt(group: ExplainedGroup, fromMs: number, atMs: number): GroupLoad {
  const { observed, processes, scenario } = group;
  const running = observed.processes.filter((proc) => during(proc, atMs));
  const topics = group.topicsAt(new Set(running.flatMap((proc) => proc.topics)), atMs);
  const partitionRates = new Map(topics.map(({ name, rate, partitions }) => [name, rate / partitions]));
  const holdings = observed.ownership.holdings.filter((holding) => during(holding, atMs));
  // An evicted member may still hold a partition that another has been given. Only the later holding counts.
  const latest = new Map(holdings.map((holding) => [partitionName(holding.topic, holding.partition), holding]));
  const held = groupBy([...latest.values()], ({ proc }) => proc);
  const faultsOn = ({ member }: MemberProcess): FaultSpan[] =>
    processes.faultsOn(member).filter((span) => during(span, atMs));
  // Round trips are sampled for the whole group. Each is taken to be from the members whose link delay is nearest.
  const delayOf = (proc: MemberProcess): number => sum(faultsOn(proc).map(commitDelayMs));
  const delaysMs = [...new Set(running.map(delayOf))];
  const rtts = ofType(between(observed.events, fromMs, atMs), "members-sampled").flatMap(({ commitRtt }) => commitRtt);
  const rttsByDelay = groupBy(rtts, ([rttMs]) => highest(delaysMs, (delayMs) => -Math.abs(rttMs - delayMs)));
  const mediansMs = new Map([...rttsByDelay].map(([delayMs, samples]) => [delayMs, distribution(samples).p50]));
  const members = running.map((proc) => {
    const slowed = faultsOn(proc).findLast(({ fault }) => "record" in fault);
    const record = slowed && "record" in slowed.fault ? slowed.fault.record : appOf(proc, scenario)?.record;
    const workMs = record ? meanRecordMs(record) : 0;
    const commit = commitWait(proc, workMs, mediansMs.get(delayOf(proc)) ?? 0, group);
    const recordMs = workMs + (commit ? commit.ms / commit.records : 0);
    const arrivalRate = sum((held.get(proc) ?? []).map(({ topic }) => partitionRates.get(topic) ?? 0));
    return { proc, workMs, commit, recordMs, arrivalRate, capacity: 1000 / recordMs, step: slowed?.step ?? null };
  });
  const partitions = sum(topics.map((topic) => topic.partitions));
  const arrivalRate = sum(topics.map(({ rate }) => rate));
  // No more members can work than there are partitions.
  const capacities = members.map((member) => member.capacity).sort((a, b) => b - a);
  const capacity = sum(capacities.slice(0, partitions));
  const membersShortfall = sum(members.map((member) => Math.max(0, member.arrivalRate - member.capacity)));
  return {
    topics,
    partitions,
    members,
    arrivalRate,
    capacity,
    shortfall: Math.max(arrivalRate - capacity, membersShortfall),
  };
}

export const tooLittleCapacity = findingRule({
  detect(group) {
    const { run, scenario, window, faults } = group;
    const changes = ofType(run.events, "step-fired").filter(({ step }) => {
      const action = scenario.timeline[step];
      return action && (changesPace(action) || ["rate", "scale", "start"].includes(action.do));
    });
    const ended = faults.filter(({ fault, endMs }) => changesPace(fault) && endMs < Infinity);
    const endsMs = new Map(ended.map(({ step, endMs }) => [step, endMs])).values();
    // The load is constant between two of these times, so it is enough to look just before each.
    const edgesMs = [...changes.map(({ atMs }) => atMs), ...endsMs, Math.min(window.toMs, scenario.durationMs)]
      .filter((atMs) => atMs > window.fromMs)
      .sort((a, b) => a - b);
    const overloads = edgesMs.flatMap((endMs, index) => {
      const startMs = edgesMs[index - 1] ?? window.fromMs;
      const lagRise = group.lagRise(startMs, endMs) ?? 0;
      if (lagRise <= 0 || endMs - startMs <= NOTABLE_MS) return [];
      const load = loadAt(group, startMs, endMs - 1);
      const notable = load.members.length > 0 && load.shortfall > 0 && lagRise >= (load.shortfall * NOTABLE_MS) / 1000;
      return notable ? [{ load, lagRise, startMs, endMs }] : [];
    });
    const worst = highest(overloads, ({ lagRise }) => lagRise);
    if (!worst) return [];
    const wholeGroup = worst.load.arrivalRate > worst.load.capacity;
    const behind = worst.load.members.filter(({ arrivalRate, capacity }) => wholeGroup || arrivalRate > capacity);
    const slowest = highest(behind, (each) => each.recordMs * (wholeGroup ? 1 : each.arrivalRate)) as MemberLoad;
    const members = behind.map(({ proc }) => proc.member);
    const loads = overloads.map(({ load }) => load);
    const cause = changes.findLast(({ atMs }) => atMs <= worst.startMs)?.step;
    const occurrences = overloads.map((each) => ({
      ...each,
      members,
      steps: [cause, ...each.load.members.map(({ step }) => step)],
    }));
    return [
      {
        kind: "too-little-capacity",
        occurrences,
        weight: worst.lagRise,
        wholeGroup,
        members,
        slowest,
        loads,
        ...worst,
      },
    ];
  },
  describe({ load, wholeGroup, members, slowest, lagRise, startMs, endMs }) {
    const { proc, workMs, commit } = slowest;
    const perSecond = (rate: number): string => number(rate < 10 ? rate : Math.round(rate));
    const commits = commit
      ? `, and ${duration(commit.ms)} for a commit after ${commit.records === 1 ? "each" : `every ${number(commit.records)}`},`
      : "";
    const pace = `at ${duration(workMs)} a record${commits}`;
    return [
      wholeGroup
        ? `${perSecond(load.arrivalRate)} records a second arrived, but ${pace} ${plural(load.members.length, "member")} can process only ${perSecond(load.capacity)}.`
        : `${members.length > 1 ? `${listed(members)} fell behind: ` : ""}${proc.member} got ${perSecond(slowest.arrivalRate)} records a second, but ${pace} can process only ${perSecond(slowest.capacity)}.`,
      `Lag rose by ${number(lagRise)} between ${duration(startMs)} and ${duration(endMs)}.`,
    ];
  },
  advise({ loads, wholeGroup, slowest }, group) {
    const uneven: Advice = [
      "Kafka assigns by partition count and not by load, so the others cannot help. Make the slow members quicker, or add members so that each owns less.",
    ];
    const concurrency = group.scenario.pools.find(({ name }) => name === slowest.proc.pool)?.concurrency ?? 1;
    return fewerCommits(slowest, group) ?? [wholeGroup ? moreMembers(loads, concurrency) : uneven];
  },
});

/** The fewest members with which the busiest keeps up, even if it gets the larger share of every topic. */
function membersNeeded({ topics }: GroupLoad, recordMs: number): number | null {
  const mostPartitions = Math.max(...topics.map(({ partitions }) => partitions));
  for (let count = 1; count <= mostPartitions; count++) {
    const rate = sum(topics.map((topic) => (Math.ceil(topic.partitions / count) * topic.rate) / topic.partitions));
    if (rate * recordMs < 1000) return count;
  }
  return null;
}

/** Goes by the period of overload that needs the most members. */
function moreMembers(loads: GroupLoad[], concurrency: number): Advice {
  const needs = loads
    .filter(({ arrivalRate, capacity }) => arrivalRate > capacity)
    .map((load) => {
      const recordMs = Math.max(...load.members.map((member) => member.recordMs));
      return { load, recordMs, members: membersNeeded(load, recordMs) };
    });
  const { load, recordMs, members } = highest(needs, (each) => each.members ?? Infinity) as (typeof needs)[number];
  if (members !== null) {
    const replicas = concurrency > 1 ? ` (${plural(Math.ceil(members / concurrency), "replica")})` : "";
    return [`No timeout cures this. Run at least ${plural(members, "member")}${replicas}, or make records quicker.`];
  }
  const least = Math.floor((load.arrivalRate * recordMs) / 1000) + 1;
  return [
    `No timeout cures this. It would take at least ${number(least)} evenly loaded members, and more members alone cannot give that with ${plural(load.partitions, "partition")}. Make records quicker, process them in parallel, or add partitions and members.`,
  ];
}

/** Applies where the member would keep up, with a fifth of its time to spare, if it waited for fewer commits. */
function fewerCommits(
  { proc, workMs, commit, arrivalRate }: MemberLoad,
  { scenario }: ExplainedGroup,
): (Advice | null)[] | null {
  const spareMs = 800 / arrivalRate - workMs;
  if (!commit || arrivalRate === 0 || spareMs <= 0) return null;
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
