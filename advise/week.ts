// Weighs two configs by what messages wait in a week of operation.
import { sum } from "../util/collections.ts";
import { addedDelay, meanDelayMs, usualDelay } from "./added-delay.ts";
import { type EventName, eventsOf, type PerWeek, playEvent, RARE_EVENTS } from "./events.ts";
import { differences, FIRST_SEEDS, MOST_SEEDS, marginOf, mean, SEEDS } from "./noise.ts";
import type { Setup } from "./setup.ts";
import type { Play, TrialResult } from "./trial.ts";

const WEEK_SECONDS = 7 * 24 * 3600;
/** A smaller share of the delay that rebalances add is not worth a deploy. */
const LEAST_GAIN = 0.05;
/** A run without a rebalance counts only if it differs by this share on every seed. */
export const LEAST_CALM_SHIFT = { quiet: 0.2, slowdown: 0.05 };

/** The week's delay that one event, or the time between events, accounts for under two configs. One value a seed. */
interface Share {
  name: EventName | "quiet";
  before: number[];
  after: number[];
}

export interface WeekComparison {
  /** `fragile` is a gain that turns into a loss if a rare event is ten times more or less frequent. */
  outcome: "better" | "worse" | "fragile" | "no-clear-gain";
  seeds: number;
  /** In record-seconds a week. */
  gain: number;
  /** The event in which the second config loses most, if it loses in any. */
  worst: Share["name"] | null;
}

/**
 * The assignment differs by chance between two configs. In runs without a rebalance that is all the difference there
 * usually is, and multiplied by a week it would outweigh every real gain. So it counts only when it is consistent.
 */
function unlessByChance({ name, before, after }: Share, seeds: number): Share[] {
  const shifts = after.map((value, index) => value / (before[index] ?? 0) - 1);
  const least = name === "quiet" ? LEAST_CALM_SHIFT.quiet : LEAST_CALM_SHIFT.slowdown;
  const isReal = shifts.every((shift) => shift > least) || shifts.every((shift) => shift < -least);
  const repeated = (values: number[]): number[] => Array(seeds).fill(mean(values));
  return isReal ? [{ name, before: repeated(before), after: repeated(after) }] : [];
}

/** Every combination of a tenth and ten times for the rare events. Any weighting in between is a mix of these. */
function extremeWeightings(shares: Share[]): number[][] {
  return shares.reduce<number[][]>(
    (weightings, { name }) => {
      const factors = RARE_EVENTS.some((rare) => rare === name) ? [0.1, 10] : [1];
      return weightings.flatMap((weights) => factors.map((factor) => [...weights, factor]));
    },
    [[]],
  );
}

/** The change in the week's delay, on each seed. */
function weeklyChange(shares: Share[], weights?: number[]): number[] {
  const changes = shares.map(({ before, after }) => differences(before, after));
  return (changes[0] ?? []).map((_, seed) =>
    sum(changes.map((change, index) => (change[seed] ?? 0) * (weights?.[index] ?? 1))),
  );
}

function judgeShares(shares: Share[], leastGain: number, seeds: number): WeekComparison & { mayGain: boolean } {
  const expected = weeklyChange(shares);
  const extremes = extremeWeightings(shares).map((weights) => weeklyChange(shares, weights));
  const losses = shares.map(({ name, before, after }) => ({ name, loss: mean(after) - mean(before) }));
  const [worst] = losses.filter(({ loss }) => loss > 0).sort((a, b) => b.loss - a.loss);
  const gains = -mean(expected) > leastGain;
  const mayGain = gains && extremes.every((change) => mean(change) < 0);
  const isClear = extremes.every((change) => mean(change) + marginOf(change) < 0);
  const isFragile = gains && extremes.some((change) => change.every((value) => value > 0));
  const isWorse = expected.every((value) => value > leastGain);
  const outcome = mayGain && isClear ? "better" : isFragile ? "fragile" : isWorse ? "worse" : "no-clear-gain";
  return { outcome, seeds, gain: -mean(expected), worst: worst?.name ?? null, mayGain };
}

/** Plays as few seeds and events as it takes to tell whether `after` is better. */
export async function compareWeeks(play: Play, perWeek: PerWeek, before: Setup, after: Setup): Promise<WeekComparison> {
  const playBoth = (name: Share["name"], seeds: number) =>
    Promise.all([playEvent(play, before, name, seeds), playEvent(play, after, name, seeds)]);
  const usual = await usualDelay(play, before);
  const shareOf = async (name: EventName, seeds: number): Promise<Share> => {
    const weekly = (results: TrialResult[]) => results.map((run) => addedDelay(run, usual) * (perWeek[name] ?? 0));
    const [first, second] = await playBoth(name, seeds);
    return { name, before: weekly(first), after: weekly(second) };
  };
  const quietShare = async (): Promise<Share> => {
    const rate = sum(Object.values(before.topics).map((topic) => topic.rate));
    const weekly = (results: TrialResult[]) => results.map((run) => (meanDelayMs(run) * rate * WEEK_SECONDS) / 1000);
    const [first, second] = await playBoth("quiet", SEEDS);
    return { name: "quiet", before: weekly(first), after: weekly(second) };
  };

  const events = eventsOf(perWeek);
  const hasCalmSlowdown =
    events.includes("slowdown") &&
    (await playEvent(play, before, "slowdown", 1)).every(({ metrics }) => metrics.rebalances === 0);
  const eventful = events.filter((name) => !(name === "slowdown" && hasCalmSlowdown));
  const calmShares = (): Promise<Share[]> =>
    Promise.all([quietShare(), ...(hasCalmSlowdown ? [shareOf("slowdown", 1)] : [])]);

  const judgeOn = async (seeds: number) => {
    const [shares, calm] = await Promise.all([
      Promise.all(eventful.map((name) => shareOf(name, seeds))),
      seeds === FIRST_SEEDS ? [] : calmShares(),
    ]);
    const leastGain = LEAST_GAIN * Math.abs(sum(shares.map((share) => mean(share.before))));
    return judgeShares([...shares, ...calm.flatMap((share) => unlessByChance(share, seeds))], leastGain, seeds);
  };
  const first = await judgeOn(FIRST_SEEDS);
  if (!first.mayGain) return first;
  const second = await judgeOn(SEEDS);
  return second.outcome === "better" || !second.mayGain ? second : judgeOn(MOST_SEEDS);
}
