// Remedies that give a pool workers, or change how they are used.
import type { AppSpec, Pool } from "../../model/scenario.ts";
import type { PoolRemedy } from "./pools.ts";

/** Turns off what would commit, or lose sight of, records that the workers have not finished. */
function finishedCommitChanges({ given }: Pool, app: AppSpec): PoolRemedy["poolChanges"] {
  return {
    ...(app.workers?.commit !== "finished" && { "app.workers.commit": "finished" }),
    ...(["auto", "per-record"].includes(app.commit) && { "app.commit": "sync" }),
    ...(app.commit === "auto" && given.includes("enable.auto.commit") && { "config.enable.auto.commit": "false" }),
    ...(!app.rebalanceListener && { "app.rebalanceListener": "true" }),
  };
}

export function commitFinished(pool: Pool, app: AppSpec): PoolRemedy {
  return {
    pool: pool.name,
    poolChanges: finishedCommitChanges(pool, app),
    caveat: "Records that were finished after the first unfinished one are then processed again after a crash.",
  };
}

export function withWorkers(pool: Pool, app: AppSpec, count: number): PoolRemedy {
  if (app.workers) return { pool: pool.name, poolChanges: { "app.workers.count": count }, caveat: null };
  return {
    pool: pool.name,
    poolChanges: { "app.workers.count": count, "app.workers.drain": "10s", ...finishedCommitChanges(pool, app) },
    caveat: "The records of one partition are then no longer processed in order.",
  };
}

/** Leaves out what is already so. Null if nothing is left. */
export function drainable({ name }: Pool, app: AppSpec, queue: number, drainSeconds: number): PoolRemedy | null {
  const poolChanges = {
    ...(queue < (app.workers?.queue ?? 0) && { "app.workers.queue": queue }),
    ...(drainSeconds * 1000 !== app.workers?.drainMs && { "app.workers.drain": `${drainSeconds}s` }),
  };
  return Object.keys(poolChanges).length > 0 ? { pool: name, poolChanges, caveat: null } : null;
}
