// What a scale-out, a deploy and a crash cost busy groups, on real Kafka and in the lab. The real trials take 30 minutes,
// in three rounds. Their logs stay in the folder that COST_TRIALS names. A round that is there already is not played
// again, so a second run plays only the lab.
import { existsSync } from "node:fs";
import { mkdtemp, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { nameOf } from "../interop/cost/cells.ts";
import {
  clearRankings,
  collectSamples,
  compareFigure,
  FIGURES,
  type MeasuredTrial,
  measureTrials,
  type Samples,
} from "../interop/cost/comparison.ts";
import { ROUNDS } from "../interop/cost/plan.ts";
import { playTrials, type TrialRecord } from "../interop/cost/trials.ts";
import { type Figure, median } from "./figure.ts";

function printTable(all: Samples[]): void {
  const short = (value: number): string => String(Number(value.toPrecision(3)));
  console.log(`| Cell | Trials | ${FIGURES.map((figure) => `${figure} on Kafka | In the lab`).join(" | ")} |`);
  for (const samples of all) {
    const columns = FIGURES.map((figure) => {
      const { kafka, interval, lab, agrees } = compareFigure(samples, figure);
      return `${short(kafka)} (${interval.map(short).join(" to ")}) | ${short(lab)}${agrees ? "" : " MISSES"}`;
    });
    console.log(`| ${nameOf(samples.cell)} | ${samples.kafka.length} | ${columns.join(" | ")} |`);
  }
}

export async function run(): Promise<Figure[]> {
  const folder = process.env.COST_TRIALS ?? (await mkdtemp(join(tmpdir(), "cost-trials-")));
  console.log(`The trials' logs are in ${folder}.`);
  const measured: MeasuredTrial[] = [];
  const loads: Figure[] = [];
  for (const [index, lanes] of ROUNDS.entries()) {
    const own = join(folder, `round-${index + 1}`);
    const stored = join(own, "trials.json");
    const { trials, cpuLoad }: TrialRecord = existsSync(stored)
      ? JSON.parse(await readFile(stored, "utf8"))
      : await playTrials(lanes, own);
    measured.push(...measureTrials(trials, own));
    loads.push({ name: `load of the machine in round ${index + 1}, median`, value: 100 * median(cpuLoad), unit: "%" });
  }
  const all = collectSamples(measured).sort((a, b) => nameOf(a.cell).localeCompare(nameOf(b.cell)));
  printTable(all);

  const misses = all.flatMap((samples) => FIGURES.filter((figure) => !compareFigure(samples, figure).agrees));
  const rankings = clearRankings(all);
  const reversed = rankings.filter(({ labAgrees }) => !labAgrees);
  for (const { figure, cheaper, dearer } of reversed) {
    console.log(`On Kafka, ${nameOf(cheaper)} has less ${figure} than ${nameOf(dearer)}. In the lab it does not.`);
  }
  return [
    ...loads,
    { name: "fewest trials of a cell", value: Math.min(...all.map(({ kafka }) => kafka.length)), unit: "", atLeast: 5 },
    {
      name: `figures that the lab misses, of ${all.length * FIGURES.length}`,
      value: misses.length,
      unit: "",
      atMost: 0,
    },
    {
      name: `clear rankings that the lab reverses, of ${rankings.length}`,
      value: reversed.length,
      unit: "",
      atMost: 0,
    },
  ];
}
