// Judges the lab's figures against real Kafka's.
import { median } from "../../bench/figure.ts";
import { seededRandom } from "../../ports/random.ts";
import { groupBy } from "../../util/collections.ts";
import { type Cell, changeAfterMs, nameOf } from "./cells.ts";
import { openFacts } from "./facts.ts";
import { type Costs, kafkaCosts } from "./kafka-costs.ts";
import { labCosts } from "./lab-costs.ts";
import type { PlannedTrial, Trial } from "./trials.ts";

export const FIGURES = [
  "pausedPartitionSeconds",
  "longestDelaySeconds",
  "duplicates",
] as const satisfies (keyof Costs)[];

const SEEDS = 20;
export const TOLERANCE = 0.3;
const RESAMPLES = 2_000;

export interface Samples {
  cell: Cell;
  kafka: Costs[];
  lab: Costs[];
}

export interface MeasuredTrial extends PlannedTrial {
  costs: Costs;
}

/** Counts the costs of real trials from their logs in `folder`. */
export function measureTrials(trials: Trial[], folder: string): MeasuredTrial[] {
  const factsOf = openFacts(folder);
  return trials.map((trial) => ({ ...trial, costs: kafkaCosts(trial, factsOf(trial.id)) }));
}

/** The seeds take the trials' quiet times in equal shares. */
function playInLab(trials: PlannedTrial[]): Costs[] {
  const byQuietTime = trials.toSorted((a, b) => a.quietMs - b.quietMs);
  const plays = Array.from(
    { length: SEEDS },
    (_, index) => byQuietTime[Math.floor(((index + 0.5) * trials.length) / SEEDS)] as PlannedTrial,
  );
  let seed = 0;
  return [...groupBy(plays, ({ quietMs }) => quietMs).values()].flatMap((alike) =>
    alike.map((trial, index) => labCosts(trial, changeAfterMs(index, alike.length), ++seed)),
  );
}

/** Each cell's real trials, and the same cell in the lab. */
export function collectSamples(trials: MeasuredTrial[]): Samples[] {
  return Array.from(groupBy(trials, ({ cell }) => nameOf(cell)).values(), (own) => ({
    cell: (own[0] as MeasuredTrial).cell,
    kafka: own.map(({ costs }) => costs),
    lab: playInLab(own),
  }));
}

interface Agreement {
  kafka: number;
  /** The 95% bootstrap interval of Kafka's median. */
  interval: [low: number, high: number];
  lab: number;
  agrees: boolean;
}

function bootstrapInterval(values: number[]): [number, number] {
  const random = seededRandom("bootstrap");
  const pick = (): number => values[Math.floor(random() * values.length)] as number;
  const medians = Array.from({ length: RESAMPLES }, () => median(values.map(pick))).sort((a, b) => a - b);
  return [medians[0.025 * RESAMPLES] as number, medians[0.975 * RESAMPLES - 1] as number];
}

/** The lab agrees if its median is within 30% of Kafka's, or inside the interval. A 0 agrees only with a 0. */
function compare(kafkaValues: number[], labValues: number[]): Agreement {
  const [kafka, lab] = [median(kafkaValues), median(labValues)];
  const [low, high] = bootstrapInterval(kafkaValues);
  const close = Math.abs(lab - kafka) <= TOLERANCE * kafka || (low <= lab && lab <= high);
  return { kafka, interval: [low, high], lab, agrees: close && (lab !== 0 || kafka === 0) };
}

export function valuesOf(costs: Costs[], figure: keyof Costs): number[] {
  return costs.map((each) => each[figure]);
}

export function compareFigure({ kafka, lab }: Samples, figure: keyof Costs): Agreement {
  return compare(valuesOf(kafka, figure), valuesOf(lab, figure));
}

interface Ranking {
  figure: keyof Costs;
  cheaper: Cell;
  dearer: Cell;
  labAgrees: boolean;
}

/** The pairs of protocols that Kafka ranks clearly in one situation, which means that their intervals do not overlap. */
export function clearRankings(all: Samples[]): Ranking[] {
  return FIGURES.flatMap((figure) => {
    const results = all.map((samples) => ({ cell: samples.cell, ...compareFigure(samples, figure) }));
    return results.flatMap((cheaper) =>
      results
        .filter(
          (dearer) => dearer.cell.situation === cheaper.cell.situation && cheaper.interval[1] < dearer.interval[0],
        )
        .map((dearer) => ({ figure, cheaper: cheaper.cell, dearer: dearer.cell, labAgrees: cheaper.lab < dearer.lab })),
    );
  });
}
