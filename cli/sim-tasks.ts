// The work that any thread can do. Jobs and results are plain data.
import { type Outcome, outcomeOf, playTrial, type Trial } from "../advise/trial.ts";
import { type RunView, viewOf } from "../report/view.ts";
import { simulateCell } from "./play-cell.ts";

function runTrial(trial: Trial & { drawn: boolean }): { outcome: Outcome; view: RunView | null } {
  const played = playTrial(trial);
  return { outcome: outcomeOf(played), view: trial.drawn ? viewOf(played.observed, played.summary) : null };
}

const TASKS = { simulateCell, runTrial };

export type TaskName = keyof typeof TASKS;
export type JobOf<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>[0];
export type ResultOf<Name extends TaskName> = Awaited<ReturnType<(typeof TASKS)[Name]>>;

export interface Batch {
  id: number;
  task: TaskName;
  jobs: unknown[];
  /** How many jobs have been taken, in memory that all threads share. */
  claimed: Int32Array;
}

export interface Finished {
  batch: number;
  index: number;
  result: unknown;
}

/** The next job that no thread has taken. */
export function claim({ claimed, jobs }: Batch): number | null {
  const index = Atomics.add(claimed, 0, 1);
  return index < jobs.length ? index : null;
}

export async function perform({ id, task, jobs }: Batch, index: number): Promise<Finished> {
  return { batch: id, index, result: await TASKS[task](jobs[index] as never) };
}
