// Each breaking point is the boundary between two runs. Arithmetic only says where to look first.
import { LabFailure } from "../util/failures.ts";
import { type Boundary, findBoundary } from "./boundary.ts";
import {
  backlog,
  type Experiment,
  formedByMs,
  HORIZON_MS,
  lastContactProbe,
  pauseOf,
  restartOf,
  steady,
  withoutCommits,
} from "./experiments.ts";
import { busiestPair, configOf, isStatic, type Setup, supports, timersOf } from "./setup.ts";
import { evictionsOf, type PlayExperiment, type TrialResult } from "./trial.ts";

const RECORD_RANGE_MS: [number, number] = [0.001, 3_600_000];
const GAP_RANGE_MS: [number, number] = [1, HORIZON_MS];

/** When a member of just this group makes contact after a whole interval of silence. */
export async function contactMs(play: PlayExperiment, setup: Setup): Promise<number> {
  const lastBefore = async (atMs: number): Promise<number> => {
    const { lastContactMs } = await play(lastContactProbe(setup, atMs));
    if (lastContactMs === null)
      throw new LabFailure("The group never formed under this config, so nothing was measured.");
    return lastContactMs;
  };
  const stepMs = timersOf(setup).heartbeatMs + 5;
  const firstMs = await lastBefore(formedByMs(setup) + stepMs);
  // A client that heartbeats between messages may let more than one interval pass.
  for (let atMs = Math.ceil(firstMs) + stepMs; ; atMs += stepMs) {
    const nextMs = await lastBefore(atMs);
    if (nextMs > firstMs) return Math.floor(nextMs);
    if (atMs > firstMs + timersOf(setup).sessionMs) return Math.floor(firstMs);
  }
}

export async function fallsBehind(play: PlayExperiment, setup: Setup, recordMs: number): Promise<boolean> {
  const { records, produced } = await play(steady(setup, recordMs));
  // The window's edges may cut a producer batch, and a record in each member's hands.
  return (records.processed ?? 0) - (records.duplicated ?? 0) < produced * 0.996 - 2;
}

/** A static member whose poll timer expires loses its partitions, even if it is back before it is removed. */
function evicts(result: TrialResult): boolean {
  return evictionsOf(result) + result.pollExpiries > 0;
}

/** Just before a heartbeat. */
async function worstMs(play: PlayExperiment, setup: Setup): Promise<number> {
  return (await contactMs(play, withoutCommits(setup))) - 2;
}

/** With no records there are no commits after a poll, which would renew the session. */
function quiet(setup: Setup): Setup {
  return { ...setup, rate: 0 };
}

export async function evictsAt(play: PlayExperiment, setup: Setup, recordMs: number): Promise<boolean> {
  return evicts(await play(backlog(setup, recordMs)));
}

async function pauseEvictsAtRate(play: PlayExperiment, setup: Setup, forMs: number): Promise<boolean> {
  return evicts(await play(pauseOf(setup, await worstMs(play, setup), forMs)));
}

/** Under load a pause adds to the batch in hand. In a lull, a client that heartbeats between fetches does so rarely. */
export async function pauseEvicts(play: PlayExperiment, setup: Setup, forMs: number): Promise<boolean> {
  return (await pauseEvictsAtRate(play, setup, forMs)) || pauseEvictsAtRate(play, quiet(setup), forMs);
}

export async function restartRebalances(play: PlayExperiment, setup: Setup, downMs: number): Promise<boolean> {
  return (await play(restartOf(quiet(setup), await worstMs(play, quiet(setup)), downMs))).rebalances > 0;
}

interface BreakingPoint extends Boundary {
  /** The scenario that plays one value. */
  at(value: number): Experiment;
}

export type Limits = Record<"capacity" | "eviction" | "pause" | "restart", BreakingPoint>;

export async function findLimits(play: PlayExperiment, setup: Setup): Promise<Limits> {
  const { sessionMs, heartbeatMs, pollMs } = timersOf(setup);
  const pair = busiestPair(setup);
  const batch = supports(setup, "max.poll.records") ? configOf(setup)["max.poll.records"] : 1;
  const slackMs = (sessionMs - heartbeatMs) * 0.998;
  const keepsIdentity = isStatic(setup) && setup.names === "stable";
  const [capacity, eviction, pause, restart, busyAtMs, quietAtMs] = await Promise.all([
    findBoundary((ms) => fallsBehind(play, setup, ms), (1000 * pair.replicas) / pair.rate, RECORD_RANGE_MS),
    findBoundary((ms) => evictsAt(play, setup, ms), pollMs / batch, RECORD_RANGE_MS),
    findBoundary((ms) => pauseEvicts(play, setup, ms), Math.min(slackMs, pollMs), GAP_RANGE_MS),
    findBoundary((ms) => restartRebalances(play, setup, ms), keepsIdentity ? slackMs : 0, GAP_RANGE_MS),
    worstMs(play, setup),
    worstMs(play, quiet(setup)),
  ]);
  const isLoadWorse = pause.breaks === null || (await pauseEvictsAtRate(play, setup, pause.breaks));
  return {
    capacity: { ...capacity, at: (ms) => steady(setup, ms) },
    eviction: { ...eviction, at: (ms) => backlog(setup, ms) },
    pause: {
      ...pause,
      at: (ms) => (isLoadWorse ? pauseOf(setup, busyAtMs, ms) : pauseOf(quiet(setup), quietAtMs, ms)),
    },
    restart: { ...restart, at: (ms) => restartOf(quiet(setup), quietAtMs, ms) },
  };
}
