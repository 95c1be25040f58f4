// Each breaking point is the boundary between two runs. Arithmetic only says where to look first.
import { LabFailure } from "../util/failures.ts";
import { type Boundary, findBoundary } from "./boundary.ts";
import { type Experiment, formedByMs, HORIZON_MS } from "./experiment.ts";
import {
  backlog,
  lastContactProbe,
  type Pair,
  pauseOf,
  restartOf,
  steady,
  withoutCommits,
  withoutTraffic,
} from "./probes.ts";
import { isStatic, type Names, timersOf } from "./setup.ts";
import type { Play } from "./trial.ts";

const RECORD_RANGE_MS: [number, number] = [0.001, 3_600_000];
const GAP_RANGE_MS: [number, number] = [1, HORIZON_MS];

/** A moment just before a member sends a heartbeat, after a whole interval of silence. */
async function justBeforeHeartbeatMs(play: Play, group: Pair): Promise<number> {
  const pair = withoutCommits(group);
  const { heartbeatMs, sessionMs } = timersOf(pair);
  const lastBefore = async (atMs: number): Promise<number> => {
    const { lastContactMs } = await play(lastContactProbe(pair, atMs));
    if (lastContactMs === null)
      throw new LabFailure("The group never formed under this config, so nothing was measured.");
    return Math.floor(lastContactMs - pair.latencyMs / 2) - 2;
  };
  const stepMs = heartbeatMs + 5;
  const firstMs = await lastBefore(formedByMs(pair) + 2 * stepMs);
  // A client that heartbeats between messages may let more than one interval pass.
  for (let atMs = firstMs + stepMs + 3; ; atMs += stepMs) {
    const nextMs = await lastBefore(atMs);
    if (nextMs > firstMs) return nextMs;
    if (atMs > firstMs + sessionMs) return firstMs;
  }
}

export async function fallsBehind(play: Play, pair: Pair, recordMs: number): Promise<boolean> {
  if (pair.topics.topic.rate === 0) return false;
  const { metrics, produced } = await play(steady(pair, recordMs));
  // The window's edges may cut a producer batch, and a record in each member's hands.
  return (metrics.records.processed ?? 0) - (metrics.records.duplicated ?? 0) < produced * 0.996 - 2;
}

/** With `longestMs`, one record of the full poll takes that long. */
export async function evictsAt(play: Play, pair: Pair, recordMs: number, longestMs?: number): Promise<boolean> {
  return (await play(backlog(pair, recordMs, longestMs))).runningEvicted > 0;
}

async function pauseEvictsAtRate(play: Play, pair: Pair, forMs: number): Promise<boolean> {
  return (await play(pauseOf(pair, await justBeforeHeartbeatMs(play, pair), forMs))).runningEvicted > 0;
}

/** Under load a pause adds to the batch in hand. In a lull, a client that heartbeats between fetches does so rarely. */
export async function pauseEvicts(play: Play, pair: Pair, forMs: number): Promise<boolean> {
  return (await pauseEvictsAtRate(play, pair, forMs)) || pauseEvictsAtRate(play, withoutTraffic(pair), forMs);
}

interface BreakingPoint extends Boundary {
  /** The scenario that plays one value. */
  at(value: number): Experiment;
}

export type Limits = Record<"capacity" | "eviction" | "pause" | "restart", BreakingPoint>;

export async function findLimits(play: Play, pair: Pair, names: Names): Promise<Limits> {
  const { sessionMs, heartbeatMs, pollMs, batch } = timersOf(pair);
  // With no records there are no commits after a poll, which would renew the session.
  const idle = withoutTraffic(pair);
  const [busyAtMs, idleAtMs] = await Promise.all([
    justBeforeHeartbeatMs(play, pair),
    justBeforeHeartbeatMs(play, idle),
  ]);
  const restartFor = (downMs: number): Experiment => restartOf({ ...idle, names }, idleAtMs, downMs);
  const restartRebalances = async (downMs: number) => (await play(restartFor(downMs))).metrics.rebalances !== 0;
  const slackMs = (sessionMs - heartbeatMs) * 0.998;
  const fullMs = (1000 * pair.replicas) / pair.topics.topic.rate;
  const [capacity, eviction, pause, restart] = await Promise.all([
    findBoundary((ms) => fallsBehind(play, pair, ms), fullMs, RECORD_RANGE_MS),
    findBoundary((ms) => evictsAt(play, pair, ms), pollMs / batch, RECORD_RANGE_MS),
    findBoundary((ms) => pauseEvicts(play, pair, ms), Math.min(slackMs, pollMs), GAP_RANGE_MS),
    findBoundary(restartRebalances, isStatic(pair) && names === "stable" ? slackMs : 0, GAP_RANGE_MS),
  ]);
  const isLoadWorse = pause.breaks === null || (await pauseEvictsAtRate(play, pair, pause.breaks));
  return {
    capacity: { ...capacity, at: (ms) => steady(pair, ms) },
    eviction: { ...eviction, at: (ms) => backlog(pair, ms) },
    pause: { ...pause, at: (ms) => (isLoadWorse ? pauseOf(pair, busyAtMs, ms) : pauseOf(idle, idleAtMs, ms)) },
    restart: { ...restart, at: restartFor },
  };
}
