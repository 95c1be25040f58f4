import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { LabEvent } from "../../model/events.ts";
import { LabFailure } from "../../util/failures.ts";
import { packagePath } from "../../util/package.ts";

interface Watch {
  url: string;
  /** Takes every event of the log, from `run-started` on. */
  event(event: LabEvent): void;
  /** Sends open pages the final state, and stops serving. */
  close(): Promise<void>;
}

/** A null batch is the end. */
export type WatchMessage = LabEvent[] | null;

const BATCH_EVERY_MS = 200;
/** The view holds the whole log in memory, and a standing lab's has no end. */
const STANDING_EVENTS = 100_000;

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
  let room = Infinity;
  const post = (message: WatchMessage): void => worker.postMessage(message);
  const timer = setInterval(() => batch.length > 0 && post(batch.splice(0)), BATCH_EVERY_MS);
  return {
    url,
    event(event) {
      if (event.type === "run-started" && event.scenario.standing) room = STANDING_EVENTS;
      if (room-- > 0) batch.push(event);
      else if (room === -1) failed("The live view is full, and stays as it is now. The log and the report go on.");
    },
    async close() {
      clearInterval(timer);
      post(batch.splice(0));
      post(null);
      await exited;
    },
  };
}
