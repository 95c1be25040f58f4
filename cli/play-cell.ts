import { join } from "node:path";
import type { ComparedRun } from "../analysis/metrics/comparison.ts";
import { delayTotalsOf } from "../analysis/metrics/delay.ts";
import { merge } from "../analysis/metrics/distribution.ts";
import { type Samples, samplesOf } from "../analysis/metrics/metrics.ts";
import type { ResolvedScenario } from "../input/scenario/load.ts";
import { type PlayOptions, playInto, writeSummary } from "../library/play.ts";
import { pack } from "../report/html.ts";
import { viewOf } from "../report/view.ts";
import { claimFolder } from "../runner/run-folder.ts";

export interface CellJob extends PlayOptions {
  /** The comparison's folder, and this run's within it. */
  root: string;
  folder: string;
  resolved: ResolvedScenario;
  /** Whether the page offers this run even if it passes. */
  drawn: boolean;
}

export interface PlayedCell {
  run: ComparedRun;
  packedView: string | null;
}

/** Plays one run of a comparison into its own folder. */
export async function playCell({
  root,
  folder,
  resolved,
  seed,
  live,
  drawn,
  shouldContinue,
}: CellJob): Promise<PlayedCell> {
  const path = claimFolder(folder, join(root, folder));
  const { observed, summary } = await playInto(path, resolved, { seed, live, shouldContinue });
  writeSummary(path, { observed, summary });
  const samples = Object.entries(samplesOf(observed)).map(([name, raw]) => [name, merge(raw)]);
  const run = { folder, summary, samples: Object.fromEntries(samples) as Samples, delays: delayTotalsOf(observed) };
  return { run, packedView: drawn || summary.verdict !== "pass" ? pack(viewOf(observed, summary)) : null };
}

/**
 * Memory that the threads of a simulated comparison share, because a thread cannot read messages while it simulates.
 */
interface SharedState {
  /** Its one element turns 1 when the comparison is interrupted. */
  stop: Uint8Array;
  /** How much of each run has been played. */
  shares: Float32Array;
}

/** Returns null if the comparison was interrupted before this run began. */
export async function simulateCell(job: CellJob & SharedState & { index: number }): Promise<PlayedCell | null> {
  const shouldContinue = (share: number): boolean => {
    job.shares[job.index] = share;
    return Atomics.load(job.stop, 0) === 0;
  };
  return shouldContinue(0) ? playCell({ ...job, shouldContinue }) : null;
}
