// A short part of bench/cost.bench.ts. Three trials say little about a median, so Kafka's only has to lie within the
// range of the lab's seeds, widened by the tolerance.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { median } from "../../bench/figure.ts";
import { cellNamed, nameOf } from "./cells.ts";
import {
  collectSamples,
  compareFigure,
  FIGURES,
  measureTrials,
  type Samples,
  TOLERANCE,
  valuesOf,
} from "./comparison.ts";
import { playTrials } from "./trials.ts";

const CELLS = ["crash-6.eager", "crash-6.cooperative", "deploy-6.static", "deploy-6.kip848"];
const TRIALS = 3;
const QUIET_MS = 10_000;

let folder: string;
let samples: Map<string, Samples>;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "cost-trials-"));
  const lanes = CELLS.flatMap((name) =>
    Array.from({ length: TRIALS }, () => [{ cell: cellNamed(name), quietMs: QUIET_MS }]),
  );
  const { trials } = await playTrials(lanes, folder);
  samples = new Map(collectSamples(measureTrials(trials, folder)).map((each) => [nameOf(each.cell), each]));
});
afterAll(() => rm(folder, { recursive: true }));

const samplesOf = (name: string): Samples => samples.get(name) as Samples;

test.for(CELLS)("%s costs the same on Kafka and in the lab", (name) => {
  const { cell, kafka, lab } = samplesOf(name);
  for (const figure of FIGURES) {
    const real = median(valuesOf(kafka, figure));
    const seeds = valuesOf(lab, figure);
    // A crash just after a commit repeats nothing, so its duplicates have no lower bound.
    const mayBeZero = figure === "duplicates" && cell.change.do === "crash";
    expect.soft(real, figure).toBeGreaterThanOrEqual(mayBeZero ? 0 : (1 - TOLERANCE) * Math.min(...seeds));
    expect.soft(real, figure).toBeLessThanOrEqual(Math.max(...seeds) / (1 - TOLERANCE));
    if (real > 0) expect.soft(median(seeds), `the lab's ${figure}`).toBeGreaterThan(0);
  }
});

test("after a crash, records wait longer in an eager group than in a cooperative one, on both", () => {
  const eager = compareFigure(samplesOf("crash-6.eager"), "longestDelaySeconds");
  const cooperative = compareFigure(samplesOf("crash-6.cooperative"), "longestDelaySeconds");
  expect(eager.kafka).toBeGreaterThan(cooperative.kafka);
  expect(eager.lab).toBeGreaterThan(cooperative.lab);
});
