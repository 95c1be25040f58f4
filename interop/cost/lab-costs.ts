import { play } from "../../runner/testing.ts";
import { type Cell, PROTOCOLS } from "./cells.ts";
import type { Costs } from "./kafka-costs.ts";
import { FORMATION_MS, type PlannedTrial } from "./trials.ts";

/** The end of the quiet time is played, so that the backlog of the group's formation is gone before the change. */
const PLAYED_QUIET_MS = 30_000;

function stepOf({ change, workload }: Cell): object {
  if (change.do === "scale-out") return { do: "scale", target: "w", to: workload.members + 1 };
  if (change.do === "crash") return { do: "kill", target: "w-0" };
  return { do: "rollout", target: "w", every: `${change.everyMs}ms`, down: `${change.downMs}ms` };
}

function scenarioText({ cell, quietMs }: PlannedTrial, afterQuietMs: number): string {
  const { members, partitions, rate, batchEveryMs, record } = cell.workload;
  const playedMs = Math.min(quietMs, PLAYED_QUIET_MS);
  const changeAtMs = FORMATION_MS + playedMs + afterQuietMs;
  return JSON.stringify({
    duration: `${changeAtMs + cell.observeMs}ms`,
    warmup: `${changeAtMs}ms`,
    quietFor: `${quietMs - playedMs}ms`,
    freshGroup: true,
    topics: { t: { partitions, rate, batchEvery: `${batchEveryMs}ms` } },
    members: {
      w: {
        count: members,
        // The real members have client ids too. A classic assignor sorts by them, which decides who has to revoke.
        config: { ...PROTOCOLS[cell.protocol], "client.id": "$member" },
        app: { record: { p50: `${record.p50Ms}ms`, p99: `${record.p99Ms}ms` } },
      },
    },
    timeline: [{ at: `${changeAtMs}ms`, ...stepOf(cell) }],
  });
}

/** The figures that the lab reports to its users for this trial. */
export function labCosts(trial: PlannedTrial, afterQuietMs: number, seed: number): Costs {
  const { metrics, reasons } = play(scenarioText(trial, afterQuietMs), { seed }).summary;
  const delayMs = metrics.delayMs?.max ?? null;
  const duplicates = metrics.records.duplicated;
  if (reasons.length > 0 || delayMs === null || duplicates === null) {
    throw new Error(`The lab has no figures for seed ${seed}: ${reasons.join("; ")}`);
  }
  return {
    pausedPartitionSeconds: metrics.pausedPartitionSeconds ?? Number.NaN,
    longestDelaySeconds: delayMs / 1000,
    duplicates,
  };
}
