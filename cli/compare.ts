import { type Comparison, cellName, worstVerdict } from "../analysis/metrics/comparison.ts";
import { duration, plural } from "../analysis/wording.ts";
import { type GridCell, type GridOptions, planGrid } from "../input/scenario/grid.ts";
import { openScenario } from "../input/scenario/load.ts";
import { readUserAssignors } from "../input/user-assignors.ts";
import { helpersFor } from "../library/helpers.ts";
import { checkCluster, kafkaOf } from "../library/kafka.ts";
import { checkFits, networkOf } from "../library/play.ts";
import { hasOwnProgram, programFor } from "../library/user-program.ts";
import type { Scenario } from "../model/scenario.ts";
import { comparisonCsv, comparisonJson } from "../report/comparison-export.ts";
import { comparisonLines } from "../report/comparison-table.ts";
import { documentMarkdown } from "../report/document-markdown.ts";
import { comparisonDocument } from "../report/result-documents.ts";
import { plain } from "../report/text.ts";
import { renderComparison } from "../report/view/comparison.ts";
import { claimFolder, FILES, writeResult } from "../runner/run-folder.ts";
import { sum } from "../util/collections.ts";
import { BadInput } from "../util/failures.ts";
import { textStream, writeJunit } from "./ci-output.ts";
import { EXIT, exitCodeOf, interruption, print, printNote, widthOf } from "./output.ts";
import { type CellJob, type PlayedCell, playCell } from "./play-cell.ts";
import { ProgressLine, REDRAW_EVERY_MS } from "./progress-line.ts";
import type { PlayFlags } from "./run.ts";
import { SimulationPool } from "./simulation-pool.ts";

interface CompareFlags extends PlayFlags, GridOptions {
  metric: string[];
}

type Job = CellJob & { resolved: GridCell };
/** In the jobs' order, with gaps where a comparison was cut short. */
type Runs = (PlayedCell | null)[];

/** Booting and ending a live run's processes, on a laptop. */
const OVERHEAD_MS = { base: 500, perMember: 80 };

/** With more runs than this, the page holds only each row's first seed and the runs that did not pass. */
const MAX_DRAWN_RUNS = 500;

function membersOf({ pools }: Scenario): number {
  return sum(pools.map(({ count, concurrency }) => count * concurrency));
}

function liveTimeMs(jobs: Job[]): number {
  const each = ({ scenario }: GridCell): number =>
    scenario.durationMs + scenario.drainMs + OVERHEAD_MS.base + OVERHEAD_MS.perMember * membersOf(scenario);
  return sum(jobs.map(({ resolved }) => each(resolved)));
}

/** Ordered by seed, so that an interrupted comparison has played each cell about equally often. */
function jobsOf(root: string, grid: GridCell[], seeds: number[]): Job[] {
  return seeds.flatMap((seed) =>
    grid.map((resolved, index) => {
      const number = String(index + 1).padStart(String(grid.length).length, "0");
      const name = cellName({ ...resolved.scenario, values: resolved.values }).replace(/[^\w.=-]+/g, "_");
      const drawn = seed === seeds[0] || seeds.length * grid.length <= MAX_DRAWN_RUNS;
      return { root, folder: `${number}-${name.slice(0, 100)}-seed-${seed}`, resolved, seed, live: null, drawn };
    }),
  );
}

/** Stores each result in `runs` as soon as it is ready, so that an interrupted comparison keeps it. */
async function simulateAll(jobs: Job[], signal: AbortSignal, runs: Runs): Promise<void> {
  const sizes = jobs.map(({ resolved: { scenario } }) => (membersOf(scenario) * scenario.durationMs) / 1000);
  const pool = await SimulationPool.open(jobs.length, sum(sizes));
  const stop = new Uint8Array(new SharedArrayBuffer(1));
  const shares = new Float32Array(new SharedArrayBuffer(Float32Array.BYTES_PER_ELEMENT * jobs.length));
  const halt = (): void => void Atomics.store(stop, 0, 1);
  signal.addEventListener("abort", halt);
  const progress = new ProgressLine();
  const show = (): void =>
    progress.showShare(`Simulating ${plural(jobs.length, "run")}`, sum([...shares]) / jobs.length);
  const timer = setInterval(show, REDRAW_EVERY_MS);
  try {
    await Promise.all(
      jobs.map(async (job, index) => {
        runs[index] = await pool.run("simulateCell", { ...job, index, stop, shares });
      }),
    );
  } finally {
    halt();
    clearInterval(timer);
    progress.clear();
    await pool.close();
  }
}

/**
 * Plays one run at a time, because live runs that share the cores disturb each other. Each result is added to `runs` as
 * soon as it is ready.
 */
async function playAllLive(jobs: Job[], live: NonNullable<Job["live"]>, runs: Runs): Promise<void> {
  const say = (text: string): void => print(process.stderr, [plain(text)]);
  say(`Playing ${plural(jobs.length, "run")} live, one at a time, will take about ${duration(liveTimeMs(jobs))}.`);
  say("Ctrl-C keeps the results so far; --sim plays in virtual time.");
  for (const [index, job] of jobs.entries()) {
    if (live.signal?.aborted) return;
    const name = cellName({ ...job.resolved.scenario, values: job.resolved.values });
    say(`[${index + 1}/${jobs.length}] ${name}, seed ${job.seed}; ${duration(liveTimeMs(jobs.slice(index)))} to go`);
    runs.push(await playCell({ ...job, live }));
  }
}

function printComparison(root: string, comparison: Comparison, flags: CompareFlags): void {
  const json = `${JSON.stringify(comparisonJson(comparison), null, 2)}\n`;
  const csv = comparisonCsv(comparison);
  const stream = textStream(flags);
  // Print first, so that the user sees the figures even if the disk is full.
  print(stream, [...comparisonLines(comparison, flags.metric, widthOf(stream)), `Results: ${plain(root)}`]);
  if (flags.json || flags.csv) print(process.stdout, [(flags.json ? json : csv).slice(0, -1)]);
  if (flags.markdown) print(process.stdout, documentMarkdown(comparisonDocument(comparison, flags.metric)));
  writeResult(root, "comparison.json", json);
  writeResult(root, "comparison.csv", csv);
}

function pageText(comparison: Comparison, grid: GridCell[], played: PlayedCell[], { metric }: CompareFlags): string {
  return renderComparison(comparison, metric, {
    description: grid[0]?.scenario.description ?? "",
    yamls: grid.map(({ yaml }) => yaml),
    packedViews: new Map(played.flatMap(({ run, packedView }) => (packedView ? [[run.folder, packedView]] : []))),
  });
}

export async function compare(nameOrPath: string, flags: CompareFlags, typed: string[]): Promise<number> {
  if (flags.seeds < 1) throw new BadInput("--seeds must be at least 1.");
  networkOf(flags);
  const source = openScenario(nameOrPath, readUserAssignors(flags.assignor));
  const grid = planGrid(source, { ...flags, ownProgram: hasOwnProgram(typed, flags) });
  const scenarios = grid.map(({ scenario }) => scenario);
  const program = await programFor(scenarios, typed, flags);
  const helpers = helpersFor(scenarios, flags);
  for (const { scenario } of grid) checkFits(scenario, flags);
  const kafka = kafkaOf(flags, printNote);
  const cluster = kafka && (await checkCluster(kafka, scenarios));
  for (const notice of new Set([...grid, cluster].flatMap((each) => each?.notices ?? []))) printNote(notice);

  const root = claimFolder(`${source.name}-compare`, flags.out);
  const seeds = Array.from({ length: flags.seeds }, (_, index) => flags.seed + index);
  const jobs = jobsOf(root, grid, seeds);
  const signal = interruption();
  const runs: Runs = [];
  const reportRuns = (): Promise<void> =>
    writeJunit(
      flags,
      jobs.map(({ resolved: { scenario, values }, seed }, index) => ({
        name: `${source.name}: ${cellName({ ...scenario, values })}, seed ${seed}`,
        summary: runs[index]?.run.summary ?? null,
      })),
    );
  await reportRuns();
  try {
    if (flags.sim) await simulateAll(jobs, signal, runs);
    else await playAllLive(jobs, { ...networkOf(flags), kafka, program, helpers, signal, event: () => {} }, runs);
  } finally {
    const played = runs.filter((run) => run !== null);
    const cells = grid.map(({ scenario: { variant }, values }, index) => ({
      variant,
      values,
      runs: runs.flatMap((each, position) => (each && position % grid.length === index ? [each.run] : [])),
    }));
    const varied = Object.keys(grid[0]?.values ?? {});
    const comparison: Comparison = { scenario: source.name, mode: flags.sim ? "sim" : "live", varied, seeds, cells };
    if (played.length > 0) {
      printComparison(root, comparison, flags);
      writeResult(root, FILES.report, pageText(comparison, grid, played, flags));
    }
    await reportRuns();
  }
  return signal.aborted ? EXIT.interrupted : exitCodeOf(worstVerdict(runs.flatMap((each) => each?.run ?? [])));
}
