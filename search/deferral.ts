// Checks that deferring the polls of steady members (runner/sim/deferred-member.ts) changes no result.
import { parse, stringify } from "yaml";
import { parseScenario } from "../input/scenario/load.ts";
import type { Scenario } from "../model/scenario.ts";
import { seededRandom } from "../ports/random.ts";
import { compareStrings } from "../protocol/partitions.ts";
import { Simulation } from "../runner/sim/simulate.ts";
import { generateScenario } from "./generate.ts";
import { RandomChoices } from "./random-choices.ts";

const DURATION_MS = 40_000;

interface GeneratedFile {
  duration: string;
  topics: Record<string, { rate: number; batchEvery: string }>;
  members: Record<string, { config: Record<string, unknown>; app?: { record: unknown } }>;
  timeline: { at: string | number }[];
}

/** A scenario of the seeded search, cut to the time of its faults and given enough records to keep its members busy. */
export function generateBusyScenario(seed: number): string {
  const random = new RandomChoices(seededRandom(seed, "busy"));
  const file: GeneratedFile = parse(generateScenario(seed));
  file.duration = `${DURATION_MS}ms`;
  file.timeline = file.timeline.filter(({ at }) => Number.parseInt(`${at}`, 10) < DURATION_MS);
  for (const topic of Object.values(file.topics)) {
    topic.rate = random.pick(5, 40, 150);
    topic.batchEvery = random.pick("130ms", "500ms");
  }
  for (const { config, app } of Object.values(file.members)) {
    config["fetch.max.wait.ms"] = random.pick(100, 500, 3_000);
    if (app?.record === "40ms") app.record = random.pick("40ms", "0.7ms");
  }
  return stringify(file);
}

/** Sums in another order differ in their last digits, and a histogram lists its values as they first came. */
function comparable(key: string, value: unknown): unknown {
  // The uneven step keeps round numbers away from the edges of the rounding.
  if (typeof value === "number") return Number((Math.floor(value * 1e4 + 1 / 7) / 1e4).toFixed(4));
  // Members that join at one instant may do so in either order. Each join's time is compared in its own event.
  if (key === "waitedFor") return value !== null;
  if (key === "absent" || key === "absentConsumers") return (value as string[] | undefined)?.toSorted();
  return key.endsWith("Rtt") ? (value as [number][]).toSorted(([a], [b]) => a - b) : value;
}

/** The log as lines, in which the events of one instant are sorted, and how many slices it took to play. */
function play(scenario: Scenario, seed: number, defers: boolean): { lines: string[]; slices: number } {
  const simulation = new Simulation(scenario, seed, { defers });
  let slices = 1;
  while (simulation.advance()) slices++;
  const lines = simulation.events
    .map((event) => ({ event, line: JSON.stringify(event, comparable) }))
    .sort((a, b) => a.event.atMs - b.event.atMs || compareStrings(a.line, b.line));
  return { lines: lines.map(({ line }) => line), slices };
}

/** `difference` is null if both ways give the same events. `timerShare` is how many timers are left with deferring. */
export function compareDeferral(text: string, seed: number): { difference: string | null; timerShare: number } {
  const { scenario } = parseScenario(text, "search.yaml").resolve();
  const plain = play(scenario, seed, false);
  const deferred = play(scenario, seed, true);
  const longer = plain.lines.length >= deferred.lines.length ? plain : deferred;
  const index = longer.lines.findIndex((_, at) => plain.lines[at] !== deferred.lines[at]);
  const difference = `# Seed ${seed}\n# On time:  ${plain.lines[index]}\n# Deferred: ${deferred.lines[index]}\n${text}`;
  return { difference: index < 0 ? null : difference, timerShare: deferred.slices / plain.slices };
}
