// Advice about workers that several findings share.
import { lacksHeartbeatThread } from "../../model/clients.ts";
import type { AppSpec, Pool } from "../../model/scenario.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { playedAppOf } from "../attribution/root-causes.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { POLL_SIZES, roundDown } from "../remedies/ladders.ts";
import { recordsPerPoll } from "../remedies/timers.ts";
import { drainable, withWorkers } from "../remedies/workers.ts";
import { hasSetting } from "../symptoms/membership.ts";
import { duration } from "../wording.ts";
import { propose } from "./advice.ts";
import type { Advice } from "./rule.ts";
import { recordCostOf } from "./workload.ts";

/** Proposed for a member that has no drain yet. */
const USUAL_DRAIN_MS = 10_000;
/** A drain is sized to take at most this share of its time at the mean record time. */
const DRAIN_SHARE = 0.7;

/** Null for a user's program. */
export function poolAndAppOf(proc: MemberProcess, { scenario }: ExplainedGroup): [Pool, AppSpec] | null {
  const [pool, app] = [scenario.pools.find(({ name }) => name === proc.pool), playedAppOf(proc, scenario)];
  return pool && app ? [pool, app] : null;
}

/** Null where the lab cannot play workers. */
export function proposeWorkers(goal: string, proc: MemberProcess, count: number, group: ExplainedGroup): Advice | null {
  const found = poolAndAppOf(proc, group);
  return found && !lacksHeartbeatThread(proc.client) ? { goal, ...withWorkers(...found, count) } : null;
}

/** The shortest time that the run allows a member to drain in: half the poll interval, or half of a grace period. */
function drainLimitMs({ settings, pool }: MemberProcess, { scenario }: ExplainedGroup): number {
  const gracesMs = scenario.timeline.flatMap((step) => {
    const pools = ["pool" in step ? step : {}, ...("targets" in step ? step.targets : [])];
    const concerns = pools.some((each) => "pool" in each && each.pool === pool);
    return concerns && "graceMs" in step && !("signal" in step && step.signal === "kill") ? step.graceMs : [];
  });
  return gracesMs.reduce((least, graceMs) => Math.min(least, graceMs), settings["max.poll.interval.ms"]) / 2;
}

/** Sizes the queue, the polls and the drain so that the workers finish all that they hold in time. */
export function finishableDrain(proc: MemberProcess, group: ExplainedGroup): (Advice | null)[] {
  const [pool, app] = poolAndAppOf(proc, group) ?? [];
  if (!pool || !app?.workers) return [];
  const { recordMs, slowestRecordMs } = recordCostOf(proc, group);
  const limitMs = drainLimitMs(proc, group);
  const wantedMs = Math.max(app.workers.drainMs || USUAL_DRAIN_MS, 4 * slowestRecordMs);
  const seconds = Math.floor(Math.min(Math.ceil(wantedMs / 1000), limitMs / 1000));
  // A Java poll can overfill the queue by a whole batch, so each gets half of the room.
  const room = ((DRAIN_SHARE * seconds * 1000 - slowestRecordMs) * app.workers.count) / Math.max(0.001, recordMs);
  const size = roundDown(POLL_SIZES, room / 2);
  if (size === null) {
    const times = `One record can take ${duration(slowestRecordMs)}, and a drain should end within ${duration(limitMs)}`;
    return [
      [`${times}, which is half of the poll interval or grace period. Lengthen those, or make processing idempotent.`],
    ];
  }
  const remedy = drainable(pool, app, room / 2 < app.workers.queue ? size : Infinity, seconds);
  const pollsMore =
    hasSetting(proc, "max.poll.records") && proc.settings["max.poll.records"] > Math.max(size, room / 2);
  return [
    remedy && { goal: "To let the workers finish their queued records in time", ...remedy },
    pollsMore
      ? propose("To keep one poll from overfilling the queue", proc, group.scenario, (each) =>
          recordsPerPoll(each, size),
        )
      : null,
  ];
}
