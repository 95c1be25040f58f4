import { parentPort } from "node:worker_threads";
import { type Batch, claim, perform } from "./sim-tasks.ts";

parentPort?.on("message", async (batch: Batch) => {
  for (let index = claim(batch); index !== null; index = claim(batch)) {
    parentPort?.postMessage(await perform(batch, index));
  }
});
