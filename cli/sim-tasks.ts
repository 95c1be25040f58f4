// The tasks that a `SimulationPool` runs. Jobs and results must be plain data, because they pass between threads.
import { playTrial, resultOf, type Trial, type TrialResult } from "../advise/trial.ts";
import { type RunView, viewOf } from "../report/view.ts";
import { simulateCell } from "./play-cell.ts";

function runTrial(trial: Trial & { drawn: boolean }): { result: TrialResult; view: RunView | null } {
  const played = playTrial(trial);
  return { result: resultOf(played), view: trial.drawn ? viewOf(played.observed, played.summary) : null };
}

export const TASKS = { simulateCell, runTrial };

export type TaskName = keyof typeof TASKS;
export type JobOf<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>[0];
export type ResultOf<Name extends TaskName> = Awaited<ReturnType<(typeof TASKS)[Name]>>;
