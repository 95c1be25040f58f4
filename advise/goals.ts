// The goals that a config meets or misses, each decided by runs.
import { duration } from "../analysis/wording.ts";
import { evictsAt, fallsBehind, pauseEvicts } from "./breaking-points.ts";
import { type EventName, eventsOf, type Lab, playEvent } from "./events.ts";
import { SEEDS } from "./noise.ts";
import { busiestPair } from "./probes.ts";
import { type Goals, type Setup, timersOf } from "./setup.ts";
import type { TrialResult } from "./trial.ts";

interface Goal {
  /** Completes "The goal is ...". Null if the user has not set it. */
  text(goals: Goals): string | null;
  /** A `margin` above 1 asks for that much to spare. */
  isMet(lab: Lab, setup: Setup, margin: number): Promise<boolean>;
}

/** From the lost replica's last contact, as if it had been lost just after it. Infinity if the outage never ended. */
export function lossRecoveryMs({ metrics, killedMs, lastContactMs }: TrialResult): number {
  if (metrics.unrecovered > 0) return Infinity;
  return (metrics.recoveryMs.max ?? 0) + Math.max(0, (killedMs ?? 0) - (lastContactMs ?? Infinity));
}

/** No setting can shorten the wait behind a slow dependency, so the slowdown has a goal of its own. */
function ordinaryEvents({ perWeek }: Lab): EventName[] {
  return eventsOf(perWeek).filter((name) => name !== "slowdown");
}

/** Stops at the first event that fails. */
async function holdsInAll(lab: Lab, setup: Setup, events: EventName[], test: (result: TrialResult) => boolean) {
  for (const name of events) if (!(await playEvent(lab.play, setup, name, SEEDS)).every(test)) return false;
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
    async isMet({ play }, setup, margin) {
      return !(await evictsAt(play, await busiestPair(play, setup), margin * setup.goals.slowRecordMs));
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
      const events = ordinaryEvents(lab).filter((name) => name !== "timeline");
      return holdsInAll(lab, setup, events, ({ runningEvicted }) => runningEvicted === 0);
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
    async isMet({ play }, setup, margin) {
      // The survivors may hear of the loss up to a heartbeat interval later than on these seeds.
      const spareMs = margin > 1 ? timersOf(setup).heartbeatMs : 0;
      const results = await playEvent(play, setup, "loss", SEEDS);
      return results.every((result) => lossRecoveryMs(result) + spareMs <= (setup.goals.maxRecoveryMs ?? Infinity));
    },
  },
  "max-delay": {
    text: ({ maxDelayMs }) =>
      maxDelayMs === null ? null : `no message delayed by more than ${duration(maxDelayMs)}, the slowdown aside`,
    isMet(lab, setup, margin) {
      const limitMs = (setup.goals.maxDelayMs ?? Infinity) / margin;
      return holdsInAll(lab, setup, ordinaryEvents(lab), ({ metrics }) => (metrics.delayMs?.max ?? 0) <= limitMs);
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
