import { availableParallelism } from "node:os";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Pool } from "workerpool";
import { AssignorFailure, LabFailure } from "../util/failures.ts";
import { packagePath } from "../util/package.ts";
import { type JobOf, type ResultOf, TASKS, type TaskName } from "./sim-tasks.ts";

/** A new thread spends about a second on loading and compiling the simulator, so it needs this much work to be of use. */
const MEMBER_SECONDS_PER_THREAD = 15_000;

/** Runs simulations on worker threads, or on this thread if there is too little work for two. */
export class SimulationPool {
  #lastLocalJob: Promise<unknown> = Promise.resolve();
  #closed = false;

  /** `memberSeconds` is the size of all the work: each simulation's members times its duration. */
  static async open(maxParallelJobs: number, memberSeconds: number): Promise<SimulationPool> {
    const threads = Math.min(
      availableParallelism(),
      maxParallelJobs,
      Math.floor(memberSeconds / MEMBER_SECONDS_PER_THREAD),
    );
    if (threads < 2) return new SimulationPool(null);
    const { default: workerpool } = await import("workerpool");
    const options = { workerType: "thread", minWorkers: threads, maxWorkers: threads } as const;
    return new SimulationPool(workerpool.pool(packagePath("dist", "sim-worker.js"), options));
  }

  private constructor(private readonly workers: Pool | null) {}

  async run<Name extends TaskName>(task: Name, job: JobOf<Name>): Promise<ResultOf<Name>> {
    if (this.workers === null) return this.#runLocally(task, job);
    try {
      return await this.workers.exec(task, [job]);
    } catch (error) {
      if ((error as Error).name === "AssignorFailure") throw new AssignorFailure((error as Error).message);
      throw new LabFailure(`A simulation failed: ${(error as Error).message}`);
    }
  }

  /** Jobs that have not finished are rejected. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.workers?.terminate(true);
  }

  /**
   * Jobs run one at a time, and a failure also rejects the jobs after it. The event loop gets a turn before each job,
   * so that signals are handled.
   */
  #runLocally<Name extends TaskName>(task: Name, job: JobOf<Name>): Promise<ResultOf<Name>> {
    const result = this.#lastLocalJob.then(async () => {
      await nextTurn();
      if (this.#closed) throw new LabFailure("The simulation was cancelled.");
      return TASKS[task](job as never);
    });
    this.#lastLocalJob = result;
    return result as Promise<ResultOf<Name>>;
  }
}
