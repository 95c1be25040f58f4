// The periods in which a group could not process records as fast as they arrived, and what limited it in each.
import type { AnyFault } from "../../model/faults.ts";
import { type Action, cpuStretch, type DependencySpec, meanRecordMs, type TopicSpec } from "../../model/scenario.ts";
import { partitionRates, ratesOf } from "../../model/weights.ts";
import { partitionName } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { categoryOf, commitDelayMs } from "../attribution/faults.ts";
import { appOf, playedAppOf } from "../attribution/root-causes.ts";
import { distribution } from "../metrics/distribution.ts";
import { during, type FaultSpan, type MemberProcess, ofType } from "../observations/processes.ts";
import { between } from "../sorted.ts";
import { hasSetting } from "../symptoms/membership.ts";
import type { Occurrence } from "./rule.ts";

/** An overload counts once the lag has risen by as many records as the members fall short by in this time. */
const NOTABLE_MS = 1_000;
/** A wait for commits or slots is ignored if it adds less than this share to a record's time. */
const NOTABLE_WAIT_SHARE = 0.05;
/** A dependency whose slots are busy for this share of the time has nothing more to give. */
export const FULL_SHARE = 0.9;
/** A partition is hot if it gets this many times the mean of its topic. */
const HOT_FACTOR = 1.2;

/** Rates are in records a second, and times are means. */
export interface MemberLoad {
  proc: MemberProcess;
  /** One attempt at a record. */
  workMs: number;
  /** Set under a `throttle`. `addedMs` is part of `workMs`. */
  throttle: { cpu: number; addedMs: number } | null;
  /** What the retries of failing records add to each record. */
  retryMs: number;
  /** How long a record holds a slot, and waits for one. */
  slot: { dependency: string; holdMs: number; waitMs: number } | null;
  /** The application thread waits `ms` for a commit after every `records` records. */
  commit: { ms: number; records: number } | null;
  /** All of these times together. */
  recordMs: number;
  /** How many records it processes at once. */
  workers: number;
  arrivalRate: number;
  capacity: number;
  /** The steps that slowed it. */
  steps: (number | null)[];
}

/** A dependency that has fewer slots than the group's records need. */
export interface DependencyLoad extends DependencySpec {
  users: MemberLoad[];
  arrivalRate: number;
  holdMs: number;
  waitMs: number;
  /** How many slots other groups held, on average. */
  othersSlots: number;
  /** How many slots this group's records need. */
  neededSlots: number;
  capacity: number;
  /** False if the group had too few members to fill the slots. */
  isSaturated: boolean;
}

/** A partition that by itself gets more records than its owner can process. */
export interface HotPartition {
  topic: string;
  partition: number;
  rate: number;
  /** Of its topic's records. */
  share: number;
  owner: MemberLoad;
}

export interface GroupLoad {
  topics: TopicSpec[];
  partitions: number;
  members: MemberLoad[];
  arrivalRate: number;
  capacity: number;
  shortfall: number;
  dependency: DependencyLoad | null;
  hot: HotPartition[];
}

export interface Overload {
  load: GroupLoad;
  limit: "dependency" | "hot-partition" | "members";
  lagRise: number;
  startMs: number;
  endMs: number;
  /** The last step before it that changed the load. */
  step: number | undefined;
}

/** Whether this step or fault changes the time for a record, or delays commits. */
function changesPace(change: Action | AnyFault): boolean {
  return "record" in change || "delayMs" in change || change.do === "throttle";
}

function commitWait(proc: MemberProcess, workMs: number, rttMs: number, group: ExplainedGroup): MemberLoad["commit"] {
  const app = playedAppOf(proc, group.scenario);
  const commit = app?.workers ? null : app?.commit;
  // A member that is behind polls full batches.
  const batch =
    commit === "sync" && hasSetting(proc, "max.poll.records") ? proc.settings["max.poll.records"] : Infinity;
  const records = commit === "per-record" ? 1 : batch;
  return rttMs / records > workMs * NOTABLE_WAIT_SHARE ? { ms: rttMs, records } : null;
}

/** What the group's calls of one dependency showed between these times. */
function measuredCalls(dependency: string, { observed }: ExplainedGroup, fromMs: number, toMs: number) {
  const samples = ofType(between(observed.events, fromMs, toMs), "dependency-sampled").filter(
    (each) => each.dependency === dependency && each.startMs >= fromMs,
  );
  const lengthMs = Math.max(1, sum(samples.map(({ startMs, atMs }) => atMs - startMs)));
  const records = sum(samples.map((each) => each.records));
  return {
    busyShare: sum(samples.map(({ busyMs }) => busyMs)) / lengthMs,
    rate: (1000 * records) / lengthMs,
    waitMs: sum(samples.map(({ waitMs }) => waitMs)) / Math.max(1, records),
  };
}

type Calls = ReturnType<typeof measuredCalls>;

/** The record times of a member while these faults are on it. */
function recordTimesOf(proc: MemberProcess, faults: FaultSpan[], calls: Map<string, Calls>, group: ExplainedGroup) {
  const app = playedAppOf(proc, group.scenario);
  const slowed = faults.findLast(({ fault }) => fault.do === "slow");
  const throttled = faults.findLast(({ fault }) => fault.do === "throttle");
  const record = slowed?.fault.do === "slow" ? slowed.fault.record : appOf(proc, group.scenario)?.record;
  const freeMs = record ? meanRecordMs(record) : 0;
  const cpu = throttled?.fault.do === "throttle" ? throttled.fault.cpu : 1;
  const workMs = app ? freeMs * cpuStretch(app, cpu) : freeMs;
  const { share = 0, retries = 0, backoffMs = 0 } = app?.failures ?? {};
  const holdMs = workMs * (1 + share * retries);
  const measured = calls.get(app?.uses ?? "");
  // At a full dependency the wait follows from the backlog, and says nothing about what this member can process.
  const waitMs = measured && measured.busyShare < FULL_SHARE ? measured.waitMs : 0;
  return {
    workMs,
    throttle: workMs > freeMs ? { cpu, addedMs: workMs - freeMs } : null,
    retryMs: share * retries * (workMs + backoffMs),
    slot: app?.uses
      ? { dependency: app.uses, holdMs, waitMs: waitMs > NOTABLE_WAIT_SHARE * holdMs ? waitMs : 0 }
      : null,
    workers: app?.workers?.count ?? 1,
    steps: [slowed?.step ?? null, throttled?.step ?? null],
  };
}

function dependencyLoad(
  spec: DependencySpec,
  calls: Calls,
  { members, arrivalRate: groupRate }: Pick<GroupLoad, "members" | "arrivalRate">,
  group: ExplainedGroup,
): DependencyLoad | null {
  const users = members.filter(({ slot }) => slot?.dependency === spec.name);
  if (users.length === 0) return null;
  // Shares of the members are used and not their partitions, of which they hold none during an eager rebalance.
  const arrivalRate = (groupRate * users.length) / members.length;
  const holdMs = sum(users.map(({ slot }) => slot?.holdMs ?? 0)) / users.length;
  const waitMs = calls.waitMs > NOTABLE_WAIT_SHARE * holdMs ? calls.waitMs : 0;
  const isShared = group.run.groups.some(
    (other) =>
      other !== group.observed && other.processes.some((proc) => playedAppOf(proc, group.scenario)?.uses === spec.name),
  );
  const othersSlots = isShared ? Math.max(0, calls.busyShare * spec.concurrency - (calls.rate * holdMs) / 1000) : 0;
  const neededSlots = (arrivalRate * holdMs) / 1000;
  if (neededSlots <= spec.concurrency - othersSlots) return null;
  const capacity = (1000 * (spec.concurrency - othersSlots)) / holdMs;
  const isSaturated = calls.busyShare >= FULL_SHARE || waitMs > 0;
  return { ...spec, users, arrivalRate, holdMs, waitMs, othersSlots, neededSlots, capacity, isSaturated };
}

function hotPartitions(topics: TopicSpec[], ownerOf: (name: string) => MemberLoad | undefined): HotPartition[] {
  return topics
    .filter(({ weights }) => weights)
    .flatMap((spec) =>
      ratesOf(spec).flatMap((rate, partition) => {
        const owner =
          rate >= (HOT_FACTOR * spec.rate) / spec.partitions && ownerOf(partitionName(spec.name, partition));
        return owner && rate > owner.capacity
          ? { topic: spec.name, partition, rate, share: rate / spec.rate, owner }
          : [];
      }),
    );
}

/** The load at `atMs`. Commit round trips and waits for slots are taken from the samples since `fromMs`. */
function loadAt(group: ExplainedGroup, fromMs: number, atMs: number): GroupLoad {
  const { observed, processes, scenario } = group;
  const running = observed.processes.filter((proc) => during(proc, atMs));
  const topics = group.topicsAt(new Set(running.flatMap((proc) => proc.topics)), atMs);
  const rateOf = partitionRates(topics);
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
  const dependencies = scenario.dependencies ?? [];
  const calls = new Map(dependencies.map(({ name }) => [name, measuredCalls(name, group, fromMs, atMs)]));
  const members = running.map((proc): MemberLoad => {
    const times = recordTimesOf(proc, faultsOn(proc), calls, group);
    const commit = commitWait(proc, times.workMs, mediansMs.get(delayOf(proc)) ?? 0, group);
    const recordMs =
      times.workMs + times.retryMs + (times.slot?.waitMs ?? 0) + (commit ? commit.ms / commit.records : 0);
    const arrivalRate = sum((held.get(proc) ?? []).map(rateOf));
    return { proc, ...times, commit, recordMs, arrivalRate, capacity: (1000 * times.workers) / recordMs };
  });
  const partitions = sum(topics.map((topic) => topic.partitions));
  const arrivalRate = sum(topics.map(({ rate }) => rate));
  // No more members can work than there are partitions.
  const capacities = members.map((member) => member.capacity).sort((a, b) => b - a);
  const capacity = sum(capacities.slice(0, partitions));
  const short = dependencies.flatMap(
    (spec) => dependencyLoad(spec, calls.get(spec.name) as Calls, { members, arrivalRate }, group) ?? [],
  );
  const dependency = highest(short, (each) => each.arrivalRate - each.capacity) ?? null;
  const byProcess = new Map(members.map((member) => [member.proc, member]));
  // A partition that has no owner just now is hot if even the quickest member could not keep up with it.
  const quickest = highest(members, (member) => member.capacity);
  const hot = hotPartitions(topics, (name) => byProcess.get(latest.get(name)?.proc as MemberProcess) ?? quickest);
  // The others have the share of an evicted member only until it is back.
  const isSettled = !group.evictions.some(
    ({ proc, removal }) =>
      removal.atMs <= atMs &&
      during(proc, atMs) &&
      !(held.get(proc) ?? []).some(({ startMs }) => startMs > removal.atMs),
  );
  const shortfall = Math.max(
    arrivalRate - capacity,
    isSettled ? sum(members.map((member) => Math.max(0, member.arrivalRate - member.capacity))) : 0,
    sum(hot.map(({ rate, owner }) => rate - owner.capacity)),
    dependency?.isSaturated ? dependency.arrivalRate - dependency.capacity : 0,
  );
  return { topics, partitions, members, arrivalRate, capacity, shortfall, dependency, hot };
}

/** For each slowdown that outlasted all the processes that it slowed, when the last of them was stopped. */
function lastStopsMs({ faults, processes }: ExplainedGroup): number[] {
  const slowdowns = faults.filter((span) => categoryOf(span) === "slows-application");
  return [...groupBy(slowdowns, ({ step }) => step).values()].flatMap((spans) => {
    const stopsMs = spans.map((span) => {
      const stopMs = processes.of(span.member).at(-1)?.signals[0]?.startMs ?? Infinity;
      return stopMs < span.endMs ? stopMs : Infinity;
    });
    const lastMs = highest(stopsMs, (atMs) => atMs) ?? Infinity;
    return lastMs < Infinity ? lastMs : [];
  });
}

function findOverloads(group: ExplainedGroup): Overload[] {
  const { run, scenario, window, faults } = group;
  const changes = ofType(run.events, "step-fired").filter(({ step }) => {
    const action = scenario.timeline[step];
    return action && (changesPace(action) || ["rate", "scale", "start"].includes(action.do));
  });
  const ended = faults.filter(({ fault, endMs }) => changesPace(fault) && endMs < Infinity);
  const endsMs = new Map(ended.map(({ step, endMs }) => [step, endMs])).values();
  // The load is constant between two of these times, so it is enough to look just before each.
  const edgesMs = [
    ...changes.map(({ atMs }) => atMs),
    ...endsMs,
    ...lastStopsMs(group),
    Math.min(window.toMs, scenario.durationMs),
  ]
    .filter((atMs) => atMs > window.fromMs)
    .sort((a, b) => a - b);
  const periods = edgesMs.flatMap((endMs, index) => {
    const startMs = edgesMs[index - 1] ?? window.fromMs;
    const lagRise = group.lagRise(startMs, endMs) ?? 0;
    if (lagRise <= 0 || endMs - startMs <= NOTABLE_MS) return [];
    const load = loadAt(group, startMs, endMs - 1);
    if (load.members.length === 0 || load.shortfall <= 0 || lagRise < (load.shortfall * NOTABLE_MS) / 1000) return [];
    return { load, lagRise, startMs, endMs, step: changes.findLast(({ atMs }) => atMs <= startMs)?.step };
  });
  // A dependency that is too small is still the limit while a rebalance leaves some of its slots free.
  const saturated = new Set(
    periods.flatMap(({ load: { dependency } }) => (dependency?.isSaturated ? dependency.name : [])),
  );
  return periods.map((period) => {
    const { dependency, hot } = period.load;
    const otherLimit = hot.length > 0 ? "hot-partition" : "members";
    return { ...period, limit: dependency && saturated.has(dependency.name) ? "dependency" : otherLimit };
  });
}

const overloadsByGroup = new WeakMap<ExplainedGroup, Overload[]>();

export function overloadsOf(group: ExplainedGroup): Overload[] {
  const overloads = overloadsByGroup.get(group) ?? findOverloads(group);
  overloadsByGroup.set(group, overloads);
  return overloads;
}

/** Says why more members cannot make this group keep up. Null if they may. */
export function whyNotMoreMembers(group: ExplainedGroup): string | null {
  const loads = overloadsOf(group).map(({ load }) => load);
  const dependency = loads.find((load) => load.dependency)?.dependency;
  if (dependency) return `${dependency.name} has too few slots for these records`;
  const [hot] = loads.flatMap((load) => load.hot);
  return hot ? `${partitionName(hot.topic, hot.partition)} alone gets more than one member can process` : null;
}

export function overloadOccurrence({ load, startMs, endMs, step }: Overload, members: MemberLoad[]): Occurrence {
  const steps = [step, ...load.members.flatMap((member) => member.steps)];
  return { members: members.map(({ proc }) => proc.member), startMs, endMs, steps };
}
