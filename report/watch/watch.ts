import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { LabEvent } from "../../protocol/events.ts";
import { LabFailure } from "../../protocol/failures.ts";
import { packagePath } from "../../protocol/package.ts";

export interface Watch {
  url: string;
  /** Takes every event of the log, from `run-started` on. */
  event(event: LabEvent): void;
  /** Sends open pages the final state, and stops serving. */
  close(): Promise<void>;
}

/** A null batch is the end. */
export type WatchMessage = LabEvent[] | null;

const BATCH_EVERY_MS = 200;

/**
 * Serves the report of a run in progress, on loopback. The analysis has a thread of its own, so it delays none of
 * the run's timers. If that thread fails, `failed` hears of it and the run goes on unwatched.
 */
export async function openWatch(title: string, failed: (message: string) => void): Promise<Watch> {
  const worker = new Worker(packagePath("dist", "watch-worker.js"), { workerData: title });
  const exited = new Promise((resolve) => worker.once("exit", resolve));
  const [url] = await once(worker, "message").catch((error) => {
    throw new LabFailure(`Cannot serve the live view: ${error.message}`);
  });
  worker.on("error", (error) => failed(`The live view failed: ${error.message}`));
  const batch: LabEvent[] = [];
  const post = (message: WatchMessage): void => worker.postMessage(message);
  const timer = setInterval(() => batch.length > 0 && post(batch.splice(0)), BATCH_EVERY_MS);
  return {
    url,
    event: (event) => void batch.push(event),
    async close() {
      clearInterval(timer);
      post(batch.splice(0));
      post(null);
      await exited;
    },
  };
}
