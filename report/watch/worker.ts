import { parentPort, workerData } from "node:worker_threads";
import { WatchServer } from "./server.ts";
import type { WatchMessage } from "./watch.ts";

const server = new WatchServer(workerData);
parentPort?.postMessage(await server.listen());
parentPort?.on("message", async (batch: WatchMessage) => {
  if (batch) return server.add(batch);
  await server.close();
  parentPort?.close();
});
