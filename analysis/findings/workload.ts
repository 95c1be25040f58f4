// How long an application's records and callbacks take. It goes by the scenario's distributions and not by the batches
// that one run happened to draw, so that advice is the same for every seed and in every finding.
import { meanRecordMs, type RecordTime, recordSigma } from "../../model/scenario.ts";
import { highest } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { commitDelayMs } from "../attribution/faults.ts";
import { appOf } from "../attribution/root-causes.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";

/** One draw in 100,000 from the standard normal distribution is above this. */
const Z_RARE = 4.265;

/** The worst that the run's steps make it. */
export interface Workload {
  /** The mean, with the wait for a commit if each record has one. */
  recordMs: number;
  /** A rare slow record. */
  slowestRecordMs: number;
  /** Both rebalance callbacks together. */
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

export function workloadOf(proc: MemberProcess, { scenario, faults, observed }: ExplainedGroup): Workload {
  const app = proc.source.knowsCode ? appOf(proc, scenario) : undefined;
  if (!app) return { recordMs: 0, slowestRecordMs: 0, callbacksMs: 0, commitMs: 0 };
  const peers = observed.processes.filter(({ pool }) => pool === proc.pool);
  const members = new Set(peers.map(({ member }) => member));
  const onPool = faults.filter(({ member }) => members.has(member));
  const times = [app.record, ...onPool.flatMap(({ fault }) => ("record" in fault ? fault.record : []))];
  const commitMs = most(onPool.map(commitDelayMs));
  const drawnMs = peers.flatMap(({ events }) => ofType(events, "slow-batch").map(({ slowest }) => slowest.ms));
  return {
    recordMs: most(times.map(meanRecordMs)) + (app.commit === "per-record" ? commitMs : 0),
    slowestRecordMs: most([...times.map(rareRecordMs), ...app.slowRecords.map(({ takesMs }) => takesMs), ...drawnMs]),
    callbacksMs: app.onRevokeMs + app.onAssignMs,
    commitMs,
  };
}
