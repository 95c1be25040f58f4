// The tasks that a `SimulationPool` runs. Jobs and results must be plain data, because they pass between threads.
import { observeTrial, playTrial, type Trial } from "../advise/trial.ts";
import { summarize } from "../analysis/summary.ts";
import { type RunView, viewOf } from "../report/view.ts";
import { simulateCell } from "./play-cell.ts";

function drawTrial(trial: Trial): RunView {
  const observed = observeTrial(trial);
  return viewOf(observed, summarize(observed, null));
}

export const TASKS = { simulateCell, playTrial, drawTrial };

export type TaskName = keyof typeof TASKS;
export type JobOf<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>[0];
export type ResultOf<Name extends TaskName> = Awaited<ReturnType<(typeof TASKS)[Name]>>;
