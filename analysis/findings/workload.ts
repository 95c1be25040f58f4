// How long an application's records and callbacks take. It goes by the scenario's distributions and not by the batches
// that one run happened to draw, so that advice is the same for every seed and in every finding.
import {
  type AppSpec,
  callbackMs,
  cpuStretch,
  meanRecordMs,
  type RecordTime,
  recordSigma,
  stretched,
} from "../../model/scenario.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { commitDelayMs } from "../attribution/faults.ts";
import { playedAppOf } from "../attribution/root-causes.ts";
import { type FaultSpan, type MemberProcess, ofType } from "../observations/processes.ts";

/** One draw in 100,000 from the standard normal distribution is above this. */
const Z_RARE = 4.265;

/** One batch in 100,000 has more failing records than the number that advice allows for. */
const RARE_SHARE = 1e-5;

/** The worst that the run's steps make it. */
interface RecordCost {
  /** The mean of a record that does not fail, with its wait for a slot, and for a commit if each record has one. */
  recordMs: number;
  /** A rare slow record, or a failing one. */
  slowestRecordMs: number;
  /** The share of the records that fail, and the time of all attempts at one. */
  failing: { share: number; ms: number } | null;
}

/** What keeps the poll loop busy. With workers, no record does. */
export interface Workload extends RecordCost {
  /** Both rebalance callbacks together, with the drain of its workers. */
  callbacksMs: number;
  /** The round trip of one commit. */
  commitMs: number;
}

function most(values: number[]): number {
  return highest(values, (value) => value) ?? 0;
}

function rareRecordMs(time: RecordTime): number {
  return Math.min(time.maxMs ?? Infinity, time.p50Ms * Math.exp(Z_RARE * recordSigma(time)));
}

function peersOf({ pool }: MemberProcess, { observed }: ExplainedGroup): MemberProcess[] {
  return observed.processes.filter((each) => each.pool === pool);
}

function faultsOnPool(proc: MemberProcess, group: ExplainedGroup): FaultSpan[] {
  const members = new Set(peersOf(proc, group).map(({ member }) => member));
  return group.faults.filter(({ member }) => members.has(member));
}

/** Every record time that the member's pool has in this run, under its lowest CPU limit. */
function recordTimesOf(proc: MemberProcess, app: AppSpec, group: ExplainedGroup): RecordTime[] {
  const faults = faultsOnPool(proc, group).map(({ fault }) => fault);
  const stretch = most([1, ...faults.map((fault) => (fault.do === "throttle" ? cpuStretch(app, fault.cpu) : 1))]);
  const times = [app.record, ...faults.flatMap((fault) => ("record" in fault ? fault.record : []))];
  return times.map((time) => stretched(time, stretch));
}

/** The most of these processes that ran at once. */
function mostAtOnce(processes: MemberProcess[]): number {
  const changes = processes.flatMap(({ startMs, endMs }) => [
    { atMs: startMs, by: 1 },
    { atMs: endMs, by: -1 },
  ]);
  let running = 0;
  return most(changes.sort((a, b) => a.atMs - b.atMs || a.by - b.by).map(({ by }) => (running += by)));
}

/** A record's wait for a slot when every caller of the dependency, in any group, is busy. */
function slotWaitMs(
  proc: MemberProcess,
  app: AppSpec,
  meanMs: number,
  { scenario, processes }: ExplainedGroup,
): number {
  const slots = scenario.dependencies?.find(({ name }) => name === app.uses)?.concurrency;
  if (slots === undefined) return 0;
  const users = processes.all.filter((each) => playedAppOf(each, scenario)?.uses === app.uses);
  const pools = Array.from(
    groupBy(users, ({ pool }) => pool),
    ([name, members]) => {
      const { workers, record } = playedAppOf(members.at(-1) as MemberProcess, scenario) as AppSpec;
      return {
        callers: mostAtOnce(members) * (workers?.count ?? 1),
        ms: name === proc.pool ? meanMs : meanRecordMs(record),
      };
    },
  );
  const callers = sum(pools.map((pool) => pool.callers));
  // Each caller gets one turn in a round, and the slots share the work of that round.
  return callers > slots ? Math.max(0, sum(pools.map((pool) => pool.callers * pool.ms)) / slots - meanMs) : 0;
}

export function recordCostOf(proc: MemberProcess, group: ExplainedGroup): RecordCost {
  const app = playedAppOf(proc, group.scenario);
  if (!app) return { recordMs: 0, slowestRecordMs: 0, failing: null };
  const times = recordTimesOf(proc, app, group);
  const meanMs = most(times.map(meanRecordMs));
  const waitMs = slotWaitMs(proc, app, meanMs, group);
  const commitMs = app.commit === "per-record" ? most(faultsOnPool(proc, group).map(commitDelayMs)) : 0;
  const { failures } = app;
  const failing = failures
    ? { share: failures.share, ms: waitMs + meanMs + failures.retries * (meanMs + failures.backoffMs) }
    : null;
  const drawnMs = peersOf(proc, group).flatMap(({ events }) =>
    ofType(events, "slow-batch").map(({ slowest }) => slowest.ms),
  );
  const rareMs = most([...times.map(rareRecordMs), ...app.slowRecords.map(({ takesMs }) => takesMs)]) + waitMs;
  return {
    recordMs: meanMs + waitMs + commitMs,
    slowestRecordMs: most([rareMs, failing?.ms ?? 0, ...drawnMs]),
    failing,
  };
}

export function workloadOf(proc: MemberProcess, group: ExplainedGroup): Workload {
  const app = playedAppOf(proc, group.scenario);
  const idle = { recordMs: 0, slowestRecordMs: 0, failing: null };
  if (!app) return { ...idle, callbacksMs: 0, commitMs: 0 };
  const assignments = peersOf(proc, group).flatMap(({ events }) => ofType(events, "assigned"));
  const share = most(assignments.map(({ partitions }) => countPartitions(partitions)));
  return {
    ...(app.workers ? idle : recordCostOf(proc, group)),
    callbacksMs: callbackMs(app, "revoke", share) + callbackMs(app, "assign", share) + (app.workers?.drainMs ?? 0),
    commitMs: most(faultsOnPool(proc, group).map(commitDelayMs)),
  };
}

/** How many of this many records may fail, by the Poisson distribution. Only a rare batch has more. */
export function rareFailures({ failing }: RecordCost, records: number): number {
  const mean = records * (failing?.share ?? 0);
  // The terms below would underflow for a large mean, where the distribution is close to normal.
  if (mean > 100) return Math.min(records, Math.ceil(mean + Z_RARE * Math.sqrt(mean)));
  let count = 0;
  for (let term = Math.exp(-mean), above = 1 - term; above > RARE_SHARE && count < records; above -= term)
    term *= mean / ++count;
  return count;
}
