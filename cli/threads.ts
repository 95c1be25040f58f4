// Spreads simulations over the cores. This thread works too, and each thread claims the next job by itself,
// since one that is simulating cannot hand out work.
import { availableParallelism } from "node:os";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { LabFailure } from "../util/failures.ts";
import { packagePath } from "../util/package.ts";
import { type Batch, claim, type Finished, type JobOf, perform, type ResultOf, type TaskName } from "./sim-tasks.ts";

/** A thread must boot and compile the simulator anew, about a second of work, so it pays only when it gets about this much to simulate. */
const MEMBER_SECONDS_PER_THREAD = 15_000;

export class Threads {
  readonly #workers: Worker[];
  readonly #open = new Map<number, { finished(job: Finished): void; failed(error: unknown): void }>();
  readonly #queue: Batch[] = [];
  #batches = 0;
  #working = false;

  /** `width` is how many jobs there can be at once; `memberSeconds` is the size of all the work. */
  constructor(width: number, memberSeconds: number) {
    const threads = Math.min(availableParallelism(), width, Math.floor(memberSeconds / MEMBER_SECONDS_PER_THREAD));
    this.#workers = Array.from({ length: Math.max(0, threads - 1) }, () =>
      new Worker(packagePath("dist", "sim-worker.js"))
        .on("message", (job: Finished) => this.#finished(job))
        .on("error", (error) => this.#fail(new LabFailure(`A simulation failed: ${error.message}`))),
    );
  }

  /** The results, in the jobs' order. `each` hears of every job that ends. */
  map<Name extends TaskName>(
    task: Name,
    jobs: JobOf<Name>[],
    each?: (result: ResultOf<Name>, index: number) => void,
  ): Promise<ResultOf<Name>[]> {
    if (jobs.length === 0) return Promise.resolve([]);
    const batch: Batch = { id: this.#batches++, task, jobs, claimed: new Int32Array(new SharedArrayBuffer(4)) };
    return new Promise((resolve, failed) => {
      const results: ResultOf<Name>[] = [];
      let left = jobs.length;
      const finished = ({ index, result }: Finished): void => {
        results[index] = result as ResultOf<Name>;
        each?.(result as ResultOf<Name>, index);
        if (--left > 0) return;
        this.#open.delete(batch.id);
        resolve(results);
      };
      this.#open.set(batch.id, { finished, failed });
      for (const worker of this.#workers) worker.postMessage(batch);
      this.#queue.push(batch);
      if (!this.#working) this.#work().catch((error) => this.#fail(error));
    });
  }

  async run<Name extends TaskName>(task: Name, job: JobOf<Name>): Promise<ResultOf<Name>> {
    const [result] = await this.map(task, [job]);
    return result as ResultOf<Name>;
  }

  async close(): Promise<void> {
    this.#queue.length = 0;
    await Promise.all(this.#workers.map((worker) => worker.terminate()));
  }

  async #work(): Promise<void> {
    this.#working = true;
    // The turn lets callers add their jobs, and the workers' results come in.
    for (await nextTurn(); this.#queue[0]; await nextTurn()) {
      const index = claim(this.#queue[0]);
      if (index === null) this.#queue.shift();
      else this.#finished(await perform(this.#queue[0], index));
    }
    this.#working = false;
  }

  #finished(job: Finished): void {
    this.#open.get(job.batch)?.finished(job);
  }

  #fail(error: unknown): void {
    for (const { failed } of this.#open.values()) failed(error);
  }
}
