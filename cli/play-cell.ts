import { join } from "node:path";
import type { ComparedRun } from "../analysis/comparison.ts";
import { merge } from "../analysis/distribution.ts";
import { type Samples, samplesOf } from "../analysis/metrics.ts";
import { claimFolder, FILES, writeResult } from "../runner/run-folder.ts";
import type { ResolvedScenario } from "../runner/scenario/load.ts";
import { type PlayOptions, playInto } from "./play.ts";

export interface CellJob extends PlayOptions {
  /** The comparison's folder, and this run's within it. */
  root: string;
  folder: string;
  resolved: ResolvedScenario;
}

/** Plays one run of a comparison into its own folder. */
export async function playCell({ root, folder, resolved, seed, live }: CellJob): Promise<ComparedRun> {
  const path = claimFolder(folder, join(root, folder));
  const { story, summary } = await playInto(path, resolved, { seed, live });
  writeResult(path, FILES.summary, summary);
  const samples = Object.entries(samplesOf(story.groups, story.window)).map(([name, raw]) => [name, merge(raw)]);
  return { folder, summary, samples: Object.fromEntries(samples) as Samples };
}
