import { join } from "node:path";
import { type Advice, advise } from "../advise/advise.ts";
import type { DrillName, Experiment } from "../advise/experiments.ts";
import { columnsOf, replayFiles } from "../advise/replays.ts";
import { cachedPlayer, type Trial, type TrialResult } from "../advise/trial.ts";
import { plural } from "../analysis/wording.ts";
import { type Page, renderPage } from "../report/html.ts";
import { painter, plain } from "../report/text.ts";
import type { RunView } from "../report/view.ts";
import { claimFolder, FILES, writeResult } from "../runner/run-folder.ts";
import { type AdviseFlags, readQuestion } from "./advise-input.ts";
import { adviceJson, adviceLines, figureTable } from "./advise-output.ts";
import { EXIT, print, widthOf } from "./output.ts";
import { ProgressLine } from "./progress-line.ts";
import { SimulationPool } from "./simulation-pool.ts";

/** About how many experiments run side by side, and how long all of them last together. */
const MAX_PARALLEL_EXPERIMENTS = 8;
const SIMULATED_SECONDS = 3_000;

/** The timelines in which the configs differ most. They are the longest to play, so each is drawn as it is measured. */
const DRAWN: DrillName[] = ["deploy", "crash", "slowdown"];

async function pageOf(advice: Advice, viewOf: (experiment: Experiment) => Promise<RunView>): Promise<Page> {
  const drawn = DRAWN.flatMap((drill) =>
    columnsOf(advice).map(({ name, assessment }) => ({
      label: `${drill}, ${name}`,
      experiment: assessment.drills[drill],
    })),
  );
  const { capacity } = advice.limits;
  if (drawn.length === 0) drawn.push({ label: "just beyond capacity", experiment: capacity.at(capacity.breaks ?? 0) });
  const runs = await Promise.all(
    drawn.map(async ({ label, experiment }) => ({ label, view: await viewOf(experiment) })),
  );
  return { title: "Advice, simulated", runs, table: figureTable(advice) };
}

export async function adviseOn(path: string, flags: AdviseFlags): Promise<number> {
  const question = await readQuestion(path, flags);
  const { group, names } = question;
  const folder = claimFolder("advise", flags.out);
  const pool = await SimulationPool.open(
    MAX_PARALLEL_EXPERIMENTS,
    group.replicas * group.concurrency * SIMULATED_SECONDS,
  );
  const progress = new ProgressLine();
  let played = 0;
  const views = new Map<string, RunView>();
  const run = async (trial: Trial): Promise<TrialResult> => {
    const drawn = DRAWN.some((drill) => drill === trial.drill);
    const { result, view } = await pool.run("runTrial", { ...trial, drawn });
    progress.show(`Played ${++played} experiments`);
    if (view) views.set(JSON.stringify(trial.experiment), view);
    return result;
  };
  const viewOf = async (experiment: Experiment): Promise<RunView> =>
    views.get(JSON.stringify(experiment)) ??
    ((await pool.run("runTrial", { experiment, seed: flags.seed, drawn: true })).view as RunView);
  try {
    const advice = await advise(cachedPlayer(run, flags.seed), group, names).finally(() => progress.clear());
    const json = adviceJson(question, advice, flags.seed);
    const stream = flags.json ? process.stderr : process.stdout;
    if (flags.json) print(process.stdout, [JSON.stringify(json, null, 2)]);
    else print(stream, adviceLines(question, advice, widthOf(stream), painter(stream)));

    const files = replayFiles(advice);
    for (const [name, text] of files) writeResult(folder, name, text);
    writeResult(folder, "advice.json", json);
    writeResult(folder, FILES.report, renderPage(await pageOf(advice, viewOf)));
    print(stream, [
      `Results of ${plural(played, "experiment")}: ${plain(join(folder, FILES.report))}`,
      `Beside it are ${plural(files.size, "scenario file")}, which \`rebalance-play compare FILE\` replays live.`,
    ]);
  } finally {
    await pool.close();
  }
  return EXIT.pass;
}
