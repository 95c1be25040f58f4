// All that is measured of one config, and how two configs differ.
import { duration, number } from "../analysis/wording.ts";
import { contactMs, findLimits, type Limits } from "./breaking-points.ts";
import { DRILLS, type DrillName, type Experiment, withoutCommits } from "./experiments.ts";
import { isClassic, type Setup } from "./setup.ts";
import { evictionsOf, type PlayExperiment, type TrialResult } from "./trial.ts";

/** The larger, the safer. Null lies beyond the range that is searched. */
const BREAKING_POINTS = {
  capacityRecordMs: "falls behind above a record time of",
  evictionRecordMs: "evictions begin at a record time of",
  pauseMs: "longest pause survived",
  restartMs: "longest restart without a rebalance",
};

/** Null if an outage never ended. */
export function recoveryOf({ unrecovered, recoveryMs }: TrialResult): number | null {
  return unrecovered > 0 ? null : (recoveryMs.max ?? 0);
}

type Cost = [drill: DrillName, label: string, read: (result: TrialResult) => number | null];

/** The smaller, the better. Null did not end within its run. */
const COSTS = {
  deployRebalances: ["deploy", "rebalances", (run) => run.rebalances],
  deployRevoked: ["deploy", "partitions revoked", (run) => run.partitionsRevoked],
  deployPaused: ["deploy", "paused partition-seconds", (run) => run.pausedPartitionSeconds],
  deployOutageMs: ["deploy", "longest outage", recoveryOf],
  deployDuplicates: ["deploy", "duplicate records", (run) => run.records.duplicated],
  crashPaused: ["crash", "paused partition-seconds", (run) => run.pausedPartitionSeconds],
  lossRecoveryMs: ["loss", "partitions unread for", recoveryOf],
  pauseEvictions: ["gc-pause", "evictions", evictionsOf],
  slowdownEvictions: ["slowdown", "evictions", evictionsOf],
  slowdownDuplicates: ["slowdown", "duplicate records", (run) => run.records.duplicated],
  scaleOutRevoked: ["scale-out", "partitions revoked", (run) => run.partitionsRevoked],
  scaleOutPaused: ["scale-out", "paused partition-seconds", (run) => run.pausedPartitionSeconds],
  hangDetectionMs: ["hang", "noticed after", (run) => run.detectionMs.max],
} satisfies Record<string, Cost>;

export type BreakingPoints = Record<keyof typeof BREAKING_POINTS, number | null>;
export type FigureName = keyof BreakingPoints | keyof typeof COSTS;
export type Figures = Record<FigureName, number | null>;
export const FIGURE_NAMES = [...Object.keys(BREAKING_POINTS), ...Object.keys(COSTS)] as FigureName[];

export interface Assessment {
  setup: Setup;
  figures: Figures;
  limits: Limits;
  drills: Record<DrillName, Experiment>;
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

async function drillOf(play: PlayExperiment, setup: Setup, name: DrillName): Promise<Experiment> {
  // Classic members all take their phase from the barrier. Under KIP-848 it depends on how the whole group formed.
  return DRILLS[name](setup, await contactMs(play, isClassic(setup) ? withoutCommits(setup) : setup));
}

export async function playDrill(play: PlayExperiment, setup: Setup, name: DrillName): Promise<TrialResult> {
  return play(await drillOf(play, setup, name), name);
}

export async function assess(play: PlayExperiment, setup: Setup): Promise<Assessment> {
  const names = Object.keys(DRILLS) as DrillName[];
  const [limits, drills, costs] = await Promise.all([
    findLimits(play, setup),
    Promise.all(names.map(async (name) => [name, await drillOf(play, setup, name)])),
    Promise.all(
      Object.entries<Cost>(COSTS).map(async ([name, [drill, , read]]) => [
        name,
        read(await playDrill(play, setup, drill)),
      ]),
    ),
  ]);
  const figures = { ...breakingPointsOf(limits), ...Object.fromEntries(costs) };
  return { setup, figures, limits, drills: Object.fromEntries(drills) };
}

function isBreakingPoint(name: FigureName): name is keyof BreakingPoints {
  return name in BREAKING_POINTS;
}

export function labelOf(name: FigureName): string {
  return isBreakingPoint(name) ? BREAKING_POINTS[name] : `${COSTS[name][0]}: ${COSTS[name][1]}`;
}

export function textOf(name: FigureName, value: number | null): string {
  if (value === null) return isBreakingPoint(name) ? "not reached" : "no end seen";
  if (!name.endsWith("Ms")) return number(Math.round(value));
  if (name === "restartMs" && value === 0) return "none";
  return value < 100 ? `${Number(value.toPrecision(3))} ms` : duration(value);
}

export interface Shift {
  figure: FigureName;
  before: number | null;
  after: number | null;
}

/** The figures that moved by more than the choice of seed is likely to move them. */
export function shiftsOf(before: Figures, after: Figures, { heartbeatMs }: { heartbeatMs: number }) {
  const gains: Shift[] = [];
  const price: Shift[] = [];
  for (const figure of FIGURE_NAMES) {
    const [from, to] = [before[figure] ?? Infinity, after[figure] ?? Infinity];
    const [low, high] = [Math.min(from, to), Math.max(from, to)];
    // The heartbeat's phase moves a time by up to one interval, and a count by a good part of itself.
    const isTime = figure.endsWith("Ms");
    const least = figure.endsWith("Paused") ? heartbeatMs / 1000 : 0.5;
    const noise = isBreakingPoint(figure) ? low * 0.03 : isTime ? heartbeatMs : low * 0.4 + least;
    if (from === to || high - low <= noise) continue;
    (to > from === isBreakingPoint(figure) ? gains : price).push({
      figure,
      before: before[figure],
      after: after[figure],
    });
  }
  return { gains, price };
}
