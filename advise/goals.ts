// The goals that a config meets or misses, each decided by runs.
import { duration } from "../analysis/wording.ts";
import { evictsAt, fallsBehind, pauseEvicts } from "./breaking-points.ts";
import { eventsOf, type Lab, playEvent, type RunName } from "./events.ts";
import { CLOSE_CALL_SEEDS, SEEDS } from "./noise.ts";
import { busiestPair } from "./probes.ts";
import { type Goals, type Setup, timersOf } from "./setup.ts";
import type { TrialResult } from "./trial.ts";

interface Goal {
  /** Completes "The goal is ...". Null if the user has not set it. */
  text(goals: Goals): string | null;
  /** A `margin` above 1 asks for that much to spare. */
  isMet(lab: Lab, setup: Setup, margin: number): Promise<boolean>;
}

/** The longest outage. Infinity if one never ended. */
function recoveryMs({ metrics }: TrialResult): number {
  return metrics.unrecovered ? Infinity : (metrics.recoveryMs.max ?? 0);
}

/** From the lost replica's last contact, as if it had been lost just after it. */
export function lossRecoveryMs(result: TrialResult): number {
  return recoveryMs(result) + Math.max(0, (result.killedMs ?? 0) - (result.lastContactMs ?? Infinity));
}

/** No setting can shorten the wait behind a slow dependency, so the slowdown has a goal of its own. */
function ordinaryRuns({ perWeek }: Lab): RunName[] {
  return ["quiet", ...eventsOf(perWeek).filter((name) => name !== "slowdown")];
}

/** Stops at the first run in which a member is evicted. */
async function evictsNobody({ play }: Lab, setup: Setup, runs: RunName[], seeds: number): Promise<boolean> {
  for (const name of runs) {
    if ((await playEvent(play, setup, name, seeds)).some(({ runningEvicted }) => runningEvicted > 0)) return false;
  }
  return true;
}

/** Where an event falls between two heartbeats moves its times by up to an interval, which a few seeds can miss. */
async function staysWithin(
  { play }: Lab,
  setup: Setup,
  runs: RunName[],
  limitMs: number,
  timeOf: (result: TrialResult) => number,
): Promise<boolean> {
  for (const name of runs) {
    const longestMs = async (seeds: number) => Math.max(...(await playEvent(play, setup, name, seeds)).map(timeOf));
    const spareMs = limitMs - (await longestMs(SEEDS));
    if (spareMs < 0) return false;
    if (spareMs < timersOf(setup).heartbeatMs && (await longestMs(CLOSE_CALL_SEEDS)) > limitMs) return false;
  }
  return true;
}

export const GOALS = {
  capacity: {
    text: () => "keeping up with the traffic",
    async isMet({ play }, setup, margin) {
      const pair = await busiestPair(play, setup);
      return !(await fallsBehind(play, pair, margin * pair.record.p50Ms));
    },
  },
  "slow-record": {
    text: ({ slowRecordMs }) => `no eviction while records take ${duration(slowRecordMs)}`,
    async isMet(lab, setup, margin) {
      const { play, perWeek } = lab;
      if (await evictsAt(play, await busiestPair(play, setup), margin * setup.goals.slowRecordMs)) return false;
      return evictsNobody(lab, setup, perWeek.slowdown ? ["slowdown"] : [], 1);
    },
  },
  "no-eviction": {
    text: () => "no eviction of a healthy member",
    async isMet(lab, setup, margin) {
      const { maxMs } = setup.record;
      const pair = await busiestPair(lab.play, setup);
      // The longest record is too rare to count on meeting it in a few runs.
      if (maxMs && (await evictsAt(lab.play, pair, pair.record.p50Ms, margin * maxMs))) return false;
      // The user's own timeline may be meant to evict.
      const runs = ordinaryRuns(lab).filter((name) => name !== "timeline");
      return evictsNobody(lab, setup, runs, SEEDS);
    },
  },
  pause: {
    text: ({ pauseMs }) => `no eviction in a pause of ${duration(pauseMs)}`,
    async isMet({ play }, setup, margin) {
      return !(await pauseEvicts(play, await busiestPair(play, setup), margin * setup.goals.pauseMs));
    },
  },
  "max-recovery": {
    text: ({ maxRecoveryMs }) =>
      maxRecoveryMs === null ? null : `recovery from a lost replica within ${duration(maxRecoveryMs)}`,
    isMet(lab, setup, margin) {
      return staysWithin(lab, setup, ["loss"], (setup.goals.maxRecoveryMs ?? Infinity) / margin, lossRecoveryMs);
    },
  },
  "max-delay": {
    text: ({ maxDelayMs }) =>
      maxDelayMs === null ? null : `no message delayed by more than ${duration(maxDelayMs)}, the slowdown aside`,
    isMet(lab, setup, margin) {
      const limitMs = (setup.goals.maxDelayMs ?? Infinity) / margin;
      return staysWithin(lab, setup, ordinaryRuns(lab), limitMs, ({ longestDelayMs }) => longestDelayMs);
    },
  },
} satisfies Record<string, Goal>;

export type GoalName = keyof typeof GOALS;

export function goalsOf({ goals }: Setup): GoalName[] {
  return (Object.keys(GOALS) as GoalName[]).filter((name) => GOALS[name].text(goals) !== null);
}

export function goalText(name: GoalName, { goals }: Setup): string {
  return GOALS[name].text(goals) ?? name;
}

export async function missedGoals(lab: Lab, setup: Setup): Promise<GoalName[]> {
  const names = goalsOf(setup);
  const met = await Promise.all(names.map((name) => GOALS[name].isMet(lab, setup, 1)));
  return names.filter((_, index) => !met[index]);
}
