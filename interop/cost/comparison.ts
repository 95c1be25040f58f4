// Judges the lab's figures against real Kafka's.
import { median } from "../../bench/figure.ts";
import { seededRandom } from "../../ports/random.ts";
import { groupBy } from "../../util/collections.ts";
import { type Cell, nameOf } from "./cells.ts";
import { openFacts } from "./facts.ts";
import { type Costs, kafkaCosts } from "./kafka-costs.ts";
import { labCosts } from "./lab-costs.ts";
import type { Trial } from "./trials.ts";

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

/** Each cell's real trials, and the same cell in the lab. The seeds take the trials' quiet times in equal shares. */
export function collectSamples(trials: Trial[], folder: string): Samples[] {
  const factsOf = openFacts(folder);
  return Array.from(groupBy(trials, ({ cell }) => nameOf(cell)).values(), (own) => {
    const byQuietTime = own.toSorted((a, b) => a.quietMs - b.quietMs);
    const trialFor = (index: number): Trial => byQuietTime[Math.floor(((index + 0.5) * own.length) / SEEDS)] as Trial;
    return {
      cell: trialFor(0).cell,
      kafka: own.map((trial) => kafkaCosts(trial, factsOf(trial.id))),
      lab: Array.from({ length: SEEDS }, (_, index) => labCosts(trialFor(index), index + 1)),
    };
  });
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
