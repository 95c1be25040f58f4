// What happens to a group in a week of operation, as experiments on the whole group.

import { LIMITS } from "../input/limits.ts";
import { readBounds } from "../input/scenario/rollout-pace.ts";
import { parseDurationMs } from "../input/values.ts";
import { boundsFor, wavesOf } from "../model/rolling-update.ts";
import {
  advisedPools,
  batchMsOf,
  type Experiment,
  experiment,
  formedByMs,
  ownPools,
  settleMs,
  time,
} from "./experiment.ts";
import { SEEDS } from "./noise.ts";
import { busiestPair, utilisationOf } from "./probes.ts";
import { isStatic, type ScenarioData, type Setup, timersOf } from "./setup.ts";
import type { Play, TrialResult } from "./trial.ts";

export const SLOWDOWN_MS = 600_000;
const QUIET_MS = 15_000;
/** Producers go on for at most this long after an event. The run then waits for the backlog without them. */
const MAX_CATCH_UP_MS = 1_800_000;

/** How often each event is taken to happen in a week, unless the user says otherwise. */
export const DEFAULT_PER_WEEK = { deploy: 10, crash: 1, "scale-out": 2, "scale-in": 2, slowdown: 0.25, timeline: 1 };
export type EventName = keyof typeof DEFAULT_PER_WEEK;
/** Only the events that are played. */
export type PerWeek = Partial<Record<EventName, number>>;

export interface Lab {
  play: Play;
  perWeek: PerWeek;
}

/** Nobody knows how often these happen, so a change must also pay at a tenth and at ten times their frequency. */
export const RARE_EVENTS: readonly EventName[] = ["crash", "slowdown", "timeline"];

/** `quiet` is the time between events. `loss` is played only to see how long recovery takes. */
export type RunName = EventName | "quiet" | "loss";

/** How long the busiest member needs to work off the backlog of an outage. */
function catchUpMs(outageMs: number, utilisation: number): number {
  return Math.min(MAX_CATCH_UP_MS, (outageMs * utilisation) / Math.max(0.01, 1 - utilisation));
}

/** The steps come at a phase of the heartbeat that the seed picks, and `afterMs` is left to watch what follows. */
function event(setup: Setup, utilisation: number, about: string, steps: object[], afterMs: number): Experiment {
  const { heartbeatMs } = timersOf(setup);
  // The backlog from the group's formation must be gone first.
  const atMs = 1000 * Math.ceil((formedByMs(setup) + catchUpMs(formedByMs(setup) / 3, utilisation)) / 1000);
  const timeline = steps.map((step) => ({ at: time(atMs), within: time(heartbeatMs), ...step }));
  // Two rounds of a rebalance fit in. If it takes longer, there is a backlog, and the run waits for that.
  const durationMs = Math.min(atMs + 4 * (heartbeatMs + setup.record.p99Ms) + afterMs, LIMITS.durationMs / 2);
  // A commit that a rebalance refused is not repeated once records stop, so the wait needs a close bound.
  const drainMs = 1000 * Math.ceil(Math.min(settleMs(setup) + afterMs, MAX_CATCH_UP_MS) / 1000);
  return {
    ...experiment(setup, about, 1000 * Math.ceil(durationMs / 1000), timeline),
    warmup: time(atMs),
    drain: time(drainMs),
  };
}

/** Only a deploy depends on the kind of names, so the other events' runs serve both kinds. */
function anyNames(setup: Setup): Setup {
  return { ...setup, names: "stable" };
}

/** A StatefulSet has no surge, so bounds that have one are a Deployment's. */
function boundsOf({ names, bounds }: Setup): Setup["bounds"] {
  const hasSurge =
    Number.parseInt(bounds.maxSurge ?? "0", 10) > 0 || Number.parseInt(bounds.maxUnavailable ?? "1", 10) === 0;
  return names === "stable" && hasSurge ? {} : bounds;
}

/** How many replicas a deploy may add, and how many it may take away. */
export function paceOf(setup: Setup): { surge: number; unavailable: number } {
  return boundsFor(readBounds(boundsOf(setup), setup.names), setup.replicas);
}

/** Whether every deploy stops the whole group, as Kubernetes' Recreate does. */
export function deploysAllAtOnce(setup: Setup): boolean {
  const { surge, unavailable } = paceOf(setup);
  return surge === 0 && unavailable === setup.replicas && Object.keys(ownPools(setup)).length <= 1;
}

export function rolloutSteps(setup: Setup): ScenarioData[] {
  return advisedPools(setup).map((target) => ({
    do: "rollout",
    target,
    ...(target === setup.pool && boundsOf(setup)),
    grace: time(setup.graceMs),
  }));
}

/** An upper estimate of how long a deploy takes. A StatefulSet also waits for each old replica to finish its batch. */
export function deployMs(setup: Setup): number {
  const pools = ownPools(setup);
  const closeMs = Math.min(setup.graceMs, batchMsOf(setup) + 1_000 + 4 * setup.latencyMs);
  const durations = advisedPools(setup).map((name) => {
    const { count = 1, names = "stable", startup = 0 } = pools[name] ?? {};
    const pool =
      name === setup.pool
        ? { ...setup, bounds: boundsOf(setup) }
        : {
            replicas: Number(count),
            names: names as Setup["names"],
            startupMs: parseDurationMs(`${startup}`),
            bounds: {},
          };
    const waveMs = pool.startupMs + (pool.names === "stable" ? closeMs : 0);
    return wavesOf(readBounds(pool.bounds, pool.names), pool.replicas) * waveMs;
  });
  return Math.max(...durations);
}

function grownSize({ replicas }: Setup): number {
  return replicas + Math.ceil(replicas / 4);
}

const EXPERIMENTS: Record<RunName, (setup: Setup, utilisation: number) => Experiment> = {
  quiet(setup, utilisation) {
    // A slow stream needs longer to give a few hundred records.
    const rate = Math.max(...Object.values(setup.topics).map((topic) => topic.rate));
    return event(
      anyNames(setup),
      utilisation,
      "Nothing happens.",
      [],
      Math.min(Math.max(QUIET_MS, 300_000 / rate), MAX_CATCH_UP_MS),
    );
  },
  deploy(setup, utilisation) {
    // A static member that never returns keeps its partitions until its session ends.
    const lingerMs = isStatic(setup) && setup.names === "fresh" ? timersOf(setup).sessionMs : 0;
    // The backlog of the last replicas to go is left once the deploy has ended.
    const outageMs = isStatic(setup) ? Math.max(lingerMs, setup.startupMs) : 2 * timersOf(setup).heartbeatMs;
    const afterMs = deployMs(setup) + lingerMs + catchUpMs(outageMs, utilisation);
    return event(setup, utilisation, "A deploy replaces every replica.", rolloutSteps(setup), afterMs);
  },
  crash(setup, utilisation) {
    const outageMs = Math.max(setup.startupMs, timersOf(setup).sessionMs);
    const kill = { do: "kill", target: `${setup.pool}-0` };
    const about = "A replica crashes, and is started again under its name.";
    // Under KIP-848 a static successor fails until the old session has ended, and then needs another start.
    const afterMs = outageMs + (isStatic(setup) ? setup.startupMs : 0) + catchUpMs(outageMs, utilisation);
    if (setup.hasRandomId && isStatic(setup)) {
      const successor = { do: "scale", target: setup.pool, to: setup.replicas + 1 };
      const aboutNewId = "A replica crashes, and is started again with a new instance id.";
      return event(anyNames(setup), utilisation, aboutNewId, [kill, successor], afterMs);
    }
    const crash = event(anyNames(setup), utilisation, about, [kill], afterMs);
    const members = crash.members as Record<string, ScenarioData>;
    return { ...crash, members: { ...members, [setup.pool]: { restartAfter: 0, ...members[setup.pool] } } };
  },
  "scale-out"(setup, utilisation) {
    const step = { do: "scale", target: setup.pool, to: grownSize(setup) };
    const afterMs = catchUpMs(2 * timersOf(setup).heartbeatMs, utilisation);
    // Nothing happens while the new replicas start, so that time is left out.
    return event({ ...anyNames(setup), startupMs: 0 }, utilisation, "The group grows by a quarter.", [step], afterMs);
  },
  "scale-in"(setup, utilisation) {
    const step = { do: "scale", target: setup.pool, to: setup.replicas, grace: time(setup.graceMs) };
    const { sessionMs, heartbeatMs } = timersOf(setup);
    // A static member does not leave when it closes.
    const outageMs = isStatic(setup) ? sessionMs : heartbeatMs;
    const grown = { ...anyNames(setup), replicas: grownSize(setup) };
    return event(grown, utilisation, "The group shrinks back.", [step], outageMs + catchUpMs(outageMs, utilisation));
  },
  slowdown(setup, utilisation) {
    const { slowRecordMs } = setup.goals;
    const step = { do: "slow", target: advisedPools(setup), record: time(slowRecordMs), for: time(SLOWDOWN_MS) };
    const afterMs = SLOWDOWN_MS + slowRecordMs + catchUpMs(SLOWDOWN_MS, utilisation);
    return event(anyNames(setup), utilisation, "A dependency is slow for ten minutes.", [step], afterMs);
  },
  timeline(setup) {
    const { expect: _, ...data } = setup.scenario?.data ?? { expect: null };
    return { ...data, members: ownPools(setup) };
  },
  loss(setup, utilisation) {
    const target = `${setup.pool}-0`;
    // With no other replica to take over, only a successor ends the outage.
    const step = setup.replicas > 1 ? { do: "kill", target } : { do: "restart", signal: "kill", target };
    const waitMs = Math.max(timersOf(setup).sessionMs, setup.startupMs);
    return {
      ...event(anyNames(setup), utilisation, "A replica is lost for good.", [step], waitMs + settleMs(setup)),
      drain: 0,
    };
  },
};

export async function experimentOf(play: Play, setup: Setup, name: RunName): Promise<Experiment> {
  return EXPERIMENTS[name](setup, utilisationOf(await busiestPair(play, setup)));
}

/** One result for each of the first `seeds` seeds. */
export async function playEvent(play: Play, setup: Setup, name: RunName, seeds: number): Promise<TrialResult[]> {
  const played = await experimentOf(play, setup, name);
  return Promise.all(Array.from({ length: seeds }, (_, index) => play(played, index)));
}

export function eventsOf(perWeek: PerWeek): EventName[] {
  return (Object.keys(perWeek) as EventName[]).filter((name) => (perWeek[name] ?? 0) > 0);
}

/** The runs that an event's figures come from. A slowdown without a rebalance comes out the same on every seed. */
export async function sampleEvent(play: Play, setup: Setup, name: RunName): Promise<TrialResult[]> {
  const isCalm = name === "slowdown" && (await playEvent(play, setup, name, 1))[0]?.metrics.rebalances === 0;
  return playEvent(play, setup, name, isCalm ? 1 : SEEDS);
}
