// All that is measured of one config, and how two configs differ.
import { duration, number } from "../analysis/wording.ts";
import { addedDelay, meanDelayMs, type UsualDelay, weeklyDelay } from "./added-delay.ts";
import { findLimits, type Limits } from "./breaking-points.ts";
import { type EventName, eventsOf, experimentOf, type Lab, playEvent, type RunName, sampleEvent } from "./events.ts";
import { type Experiment, formedByMs } from "./experiment.ts";
import { lossRecoveryMs } from "./goals.ts";
import { differences, marginOf, mean, SEEDS } from "./noise.ts";
import { busiestPair, hangOf } from "./probes.ts";
import type { Setup } from "./setup.ts";
import type { TrialResult } from "./trial.ts";
import { LEAST_CALM_SHIFT } from "./week.ts";

/** The larger, the safer. */
const BREAKING_POINTS = {
  capacityRecordMs: "falls behind above a record time of",
  evictionRecordMs: "evictions begin at a record time of",
  pauseMs: "longest pause survived",
  restartMs: "longest restart without a rebalance",
};

/** Null lies beyond the range that is searched. */
export type BreakingPoints = Record<keyof typeof BREAKING_POINTS, number | null>;

export interface Figure {
  /** Such as `deploy.maxDelayMs`. A name that ends in `Ms` is a time. */
  name: string;
  label: string;
  /** One for each seed. Infinity did not end within its run, or lies beyond the range that is searched. */
  samples: number[];
}

export interface Assessment {
  setup: Setup;
  figures: Figure[];
  experiments: Map<RunName | "hang", Experiment>;
  limits: Limits;
}

export function breakingPointsOf({ capacity, eviction, pause, restart }: Limits): BreakingPoints {
  const longest = ({ holds, breaks }: Limits["pause"]): number | null => (breaks === null ? null : (holds ?? 0));
  return {
    capacityRecordMs: longest(capacity),
    evictionRecordMs: eviction.breaks,
    pauseMs: longest(pause),
    restartMs: longest(restart),
  };
}

export function limitFigures(limits: Limits): Figure[] {
  const points = breakingPointsOf(limits);
  return (Object.keys(BREAKING_POINTS) as (keyof BreakingPoints)[]).map((name) => ({
    name,
    label: BREAKING_POINTS[name],
    samples: [points[name] ?? Infinity],
  }));
}

async function eventFigures({ play }: Lab, setup: Setup, event: EventName, usual: UsualDelay): Promise<Figure[]> {
  const results = await sampleEvent(play, setup, event);
  const figures: [name: string, label: string, samples: number[]][] = [
    ["maxDelayMs", "longest delay", results.map(({ longestDelayMs }) => longestDelayMs)],
    ["addedDelay", "added delay, in record-seconds", results.map((run) => addedDelay(run, usual))],
    ["duplicates", "duplicate records", results.map(({ metrics }) => metrics.records.duplicated ?? 0)],
    ["evictions", "running members evicted", results.map(({ runningEvicted }) => runningEvicted)],
    ["lost", "lost records", results.map(({ lost }) => lost)],
  ];
  return figures.map(([name, label, samples]) => ({ name: `${event}.${name}`, label: `${event}: ${label}`, samples }));
}

/** Every config's added delay is measured from the same `usual` delay, which is today's. */
export async function assess(lab: Lab, setup: Setup, usual: UsualDelay): Promise<Assessment> {
  const { play, perWeek } = lab;
  const events = eventsOf(perWeek);
  const pair = await busiestPair(play, setup);
  const [limits, quiet, losses, hang, byEvent] = await Promise.all([
    findLimits(play, pair, setup.names),
    playEvent(play, setup, "quiet", SEEDS),
    playEvent(play, setup, "loss", setup.goals.maxRecoveryMs === null ? 1 : SEEDS),
    play(hangOf(pair)),
    Promise.all(events.map((event) => eventFigures(lab, setup, event, usual))),
  ]);
  const experiments: Assessment["experiments"] = new Map([["hang", hangOf(pair)]]);
  for (const name of [...events, "quiet", "loss"] as const)
    experiments.set(name, await experimentOf(play, setup, name));
  const figures = [
    {
      name: "week.addedDelay",
      label: "a week: added delay, in record-seconds",
      samples: await weeklyDelay(lab, setup, usual),
    },
    // No setting prevents the backlog of a slowdown, and it is often large enough to hide everything else.
    ...(perWeek.slowdown
      ? [
          {
            name: "week.addedDelayWithoutSlowdown",
            label: "a week without the slowdown: added delay",
            samples: await weeklyDelay({ play, perWeek: { ...perWeek, slowdown: 0 } }, setup, usual),
          },
        ]
      : []),
    { name: "quiet.meanDelayMs", label: "between events: mean delay", samples: quiet.map(meanDelayMs) },
    ...byEvent.flat(),
    {
      name: "loss.recoveryMs",
      label: "a replica lost for good: partitions unread for",
      samples: [Math.max(...losses.map(lossRecoveryMs))],
    },
    {
      name: "hang.detectionMs",
      label: "a hung member: noticed after",
      samples: [hangNoticedMs(hang, pair)],
    },
    ...limitFigures(limits),
  ];
  return { setup, figures, experiments, limits };
}

/** The mean over the seeds. Null where a sample is infinite. */
export function figureValue({ samples }: Figure): number | null {
  const value = mean(samples);
  return Number.isFinite(value) ? Number(value.toPrecision(6)) : null;
}

export function timeText(ms: number): string {
  return ms < 100 ? `${Number(ms.toPrecision(3))} ms` : duration(ms);
}

/** More digits would claim more than a few seeds can tell. */
export function countText(count: number): string {
  return number(Number(count.toPrecision(3)));
}

export function figureText(figure: Figure): string {
  const value = figureValue(figure);
  if (value === null) return figure.name in BREAKING_POINTS ? "not reached" : "no end seen";
  if (figure.name === "restartMs" && value === 0) return "none";
  return figure.name.endsWith("Ms") ? timeText(value) : countText(value);
}

/** How much worse the second is on average. It is negative if it is better. */
export function worseningOfMean(before: Figure, after: Figure): number {
  const [from, to] = [mean(before.samples), mean(after.samples)];
  if (from === to) return 0;
  return before.name in BREAKING_POINTS ? from - to : to - from;
}

/** The same, but 0 if they differ by no more than the choice of seeds explains. */
export function worsening(before: Figure, after: Figure): number {
  // Only in a crash are a few duplicates a matter of chance. Elsewhere, any are a price if there were none.
  const isNewDuplicate = /(?<!crash)\.duplicates$/.test(before.name) && mean(before.samples) === 0;
  if (isNewDuplicate) return worseningOfMean(before, after);
  const isSampled = before.samples.length > 1 && before.samples.length === after.samples.length;
  const shifts = differences(before.samples, after.samples);
  const isConsistent = shifts.every((shift) => shift > 0) || shifts.every((shift) => shift < 0);
  const smaller = Math.min(mean(before.samples), mean(after.samples));
  // A few seeds give a wide margin, so a change of a half that shows on each of them counts too.
  const noise = isSampled ? Math.min(marginOf(shifts), isConsistent ? smaller / 2 : Infinity) : 0;
  const leastShare = before.name === "quiet.meanDelayMs" ? LEAST_CALM_SHIFT.quiet : 0.1;
  const least = Math.max(noise, leastShare * smaller, before.name.endsWith("Ms") ? 0 : 0.5);
  const change = worseningOfMean(before, after);
  return Math.abs(change) > least ? change : 0;
}

/** A liveness probe may notice a hang before any of the consumer's timers does. */
function hangNoticedMs({ metrics, runningEvicted, killedMs }: TrialResult, pair: Setup): number {
  const onlyByProbe = metrics.livenessKills > 0 && runningEvicted === metrics.livenessKills;
  return onlyByProbe && killedMs !== null ? killedMs - formedByMs(pair) : (metrics.detectionMs.max ?? Infinity);
}
