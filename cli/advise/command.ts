import { join } from "node:path";
import { type Advice, advise } from "../../advise/advise.ts";
import { columnsOf, replayFiles } from "../../advise/replays.ts";
import { cachedPlayer, type Trial, type TrialResult } from "../../advise/trial.ts";
import { plural } from "../../analysis/wording.ts";
import { documentMarkdown } from "../../report/document-markdown.ts";
import { documentLines } from "../../report/document-terminal.ts";
import { type Page, renderPage } from "../../report/html.ts";
import { painter, plain } from "../../report/text.ts";
import { claimFolder, FILES, writeResult } from "../../runner/run-folder.ts";
import { textStream } from "../ci-output.ts";
import { EXIT, print, widthOf } from "../output.ts";
import { ProgressLine } from "../progress-line.ts";
import { SimulationPool } from "../simulation-pool.ts";
import { adviceDocument } from "./document.ts";
import type { AdviseFlags } from "./flags.ts";
import { adviceJson } from "./json.ts";
import { readQuestion } from "./question.ts";

/** About how many experiments run side by side, and how long all of them last together. */
const MAX_PARALLEL_EXPERIMENTS = 12;
const SIMULATED_SECONDS = 30_000;

/** The first plan's deploy and crash, under today's config and the proposal, on the first seed. */
function timelinesOf({ plans: [plan] }: Advice, seed: number, pool: SimulationPool): Promise<Page["runs"]> {
  const columns = plan ? columnsOf({ ...plan, alternative: null }) : [];
  const runs = (["timeline", "deploy", "crash"] as const).flatMap((event) =>
    columns.flatMap(({ name, assessment }) => {
      const experiment = assessment.experiments.get(event);
      return experiment ? [{ label: `${event}, ${name}`, trial: { experiment, seed } }] : [];
    }),
  );
  return Promise.all(runs.map(async ({ label, trial }) => ({ label, view: await pool.run("drawTrial", trial) })));
}

function missesGoal({ verdict, plans }: Advice): boolean {
  return verdict === "lacks-capacity" || plans.some(({ missed }) => missed.length > 0);
}

export async function adviseOn(path: string, flags: AdviseFlags): Promise<number> {
  const question = await readQuestion(path, flags);
  const { setup, kinds, perWeek } = question;
  const folder = claimFolder("advise", flags.out);
  const memberSeconds = setup.replicas * setup.concurrency * SIMULATED_SECONDS;
  const pool = await SimulationPool.open(MAX_PARALLEL_EXPERIMENTS, memberSeconds);
  const progress = new ProgressLine();
  let played = 0;
  const run = async (trial: Trial): Promise<TrialResult> => {
    const result = await pool.run("playTrial", trial);
    progress.show(`Played ${plural(++played, "run")}`);
    return result;
  };
  try {
    const lab = { play: cachedPlayer(run, flags.seed), perWeek };
    const advice = await advise(lab, question, kinds).finally(() => progress.clear());
    const json = adviceJson(question, advice, flags.seed);
    const document = adviceDocument(question, advice);
    const stream = textStream(flags);
    if (flags.json) print(process.stdout, [JSON.stringify(json, null, 2)]);
    else if (flags.markdown) print(process.stdout, documentMarkdown(document));
    else print(stream, [...documentLines(document, widthOf(stream), painter(stream)), ""]);

    const files = replayFiles(advice);
    for (const [name, text] of files) writeResult(folder, name, text);
    writeResult(folder, "advice.json", json);
    const runs = await timelinesOf(advice, flags.seed, pool);
    writeResult(folder, FILES.report, renderPage({ title: document.title, document, runs }));
    print(stream, [
      `Results of ${plural(played, "run")}: ${plain(join(folder, FILES.report))}`,
      `Beside it are ${plural(files.size, "scenario file")}, which \`rebalance-lab compare FILE\` replays live.`,
    ]);
    return flags.check && missesGoal(advice) ? EXIT.fail : EXIT.pass;
  } finally {
    await pool.close();
  }
}
