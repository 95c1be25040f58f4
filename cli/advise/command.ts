import { once } from "node:events";
import { join } from "node:path";
import { type Advice, advise, type SoFar } from "../../advise/advise.ts";
import { columnsOf, replayFiles } from "../../advise/replays.ts";
import type { Names } from "../../advise/setup.ts";
import { cachedPlayer, type Trial, type TrialResult } from "../../advise/trial.ts";
import { expectedWork } from "../../advise/work-estimate.ts";
import { plural } from "../../analysis/wording.ts";
import type { Document } from "../../report/document.ts";
import { documentMarkdown } from "../../report/document-markdown.ts";
import { documentLines } from "../../report/document-terminal.ts";
import { type Page, renderPage } from "../../report/html.ts";
import { painter, plain } from "../../report/text.ts";
import { claimFolder, FILES, writeResult } from "../../runner/run-folder.ts";
import { textStream } from "../ci-output.ts";
import { EXIT, interruption, print, widthOf } from "../output.ts";
import { SimulationPool } from "../simulation-pool.ts";
import { adviceDocument } from "./document.ts";
import type { AdviseFlags } from "./flags.ts";
import { interruptedDocument, interruptedJson } from "./interrupted.ts";
import { adviceJson } from "./json.ts";
import { AdviceProgress } from "./progress.ts";
import { readQuestion } from "./question.ts";

/** About how many experiments run side by side, and how long all of them last together. */
const MAX_PARALLEL_EXPERIMENTS = 12;
const SIMULATED_SECONDS = 30_000;

/** The first plan's deploy and crash, under today's config and the proposal, on the first seed. */
function timelinesOf(
  { plans: [plan] }: Advice,
  common: Omit<Trial, "experiment">,
  pool: SimulationPool,
): Promise<Page["runs"]> {
  const columns = plan ? columnsOf({ ...plan, alternative: null }) : [];
  const runs = (["timeline", "deploy", "crash"] as const).flatMap((event) =>
    columns.flatMap(({ name, assessment }) => {
      const experiment = assessment.experiments.get(event);
      return experiment ? [{ label: `${event}, ${name}`, trial: { experiment, ...common } }] : [];
    }),
  );
  return Promise.all(runs.map(async ({ label, trial }) => ({ label, view: await pool.run("drawTrial", trial) })));
}

function missesGoal({ verdict, plans }: Advice): boolean {
  return verdict === "lacks-capacity" || plans.some(({ missed }) => missed.length > 0);
}

/** Prints the advice, and stores it before the timelines are drawn, which takes a while. */
function show(folder: string, document: Document, json: object, flags: AdviseFlags): void {
  const stream = textStream(flags);
  if (flags.json) print(process.stdout, [JSON.stringify(json, null, 2)]);
  else if (flags.markdown) print(process.stdout, documentMarkdown(document));
  else print(stream, [...documentLines(document, widthOf(stream), painter(stream)), ""]);
  writeResult(folder, "advice.json", json);
}

export async function adviseOn(path: string, flags: AdviseFlags): Promise<number> {
  const question = await readQuestion(path, flags);
  const { setup, kinds, perWeek } = question;
  const { assignors } = question.file.original().options;
  const folder = claimFolder("advise", flags.out);
  const memberSeconds = setup.replicas * setup.concurrency * SIMULATED_SECONDS;
  const pool = await SimulationPool.open(MAX_PARALLEL_EXPERIMENTS, memberSeconds);
  const interrupted = once(interruption(), "abort").then(() => null);
  const progress = new AdviceProgress();
  const run = (trial: Trial): Promise<TrialResult> =>
    progress.follow(trial, pool.run("playTrial", { ...trial, assignors }));
  const lab = { play: cachedPlayer(run, flags.seed), perWeek };
  const writePage = (document: Document, runs: Page["runs"]): void => {
    writeResult(folder, FILES.report, renderPage({ title: document.title, document, runs }));
    const played = plural(progress.runs, "run");
    print(textStream(flags), [`Results of ${played}: ${plain(join(folder, FILES.report))}`]);
  };
  try {
    const soFar = new Map<Names, SoFar>();
    const estimated = expectedWork(lab, question, kinds).then((work) => progress.expect(work));
    const finished = Promise.all([advise(lab, question, kinds, soFar), estimated]).then(([advice]) => advice);
    const advice = await Promise.race([finished, interrupted]).finally(() => progress.stop());
    if (advice === null) {
      const document = interruptedDocument(question, soFar);
      show(folder, document, interruptedJson(question, soFar), flags);
      writePage(document, []);
      return EXIT.interrupted;
    }
    const document = adviceDocument(question, advice);
    show(folder, document, adviceJson(question, advice, flags.seed), flags);
    const files = replayFiles(advice);
    for (const [name, text] of files) writeResult(folder, name, text);
    writePage(
      document,
      (await Promise.race([timelinesOf(advice, { seed: flags.seed, assignors }, pool), interrupted])) ?? [],
    );
    print(textStream(flags), [
      `Beside it are ${plural(files.size, "scenario file")}, which \`rebalance-lab compare FILE\` replays live.`,
    ]);
    return flags.check && missesGoal(advice) ? EXIT.fail : EXIT.pass;
  } finally {
    await pool.close();
  }
}
