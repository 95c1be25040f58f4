import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { LabFailure } from "../util/failures.ts";
import { LOOPBACK } from "./network.ts";

export const ANSWER_TIMEOUT_MS = 5000;
const START_TIMEOUT_MS = 10_000;
const WATCH_EVERY_MS = 1000;

export interface ToxiproxyServer {
  /** Without a closing slash. */
  readonly url: string;
  readonly version: string;
  /** Others may use it too, so it outlives the run. */
  readonly shared: boolean;
  /** Stops watching it, and stops it unless it is shared. */
  release(): Promise<void>;
}

export class ToxiproxyMissing extends LabFailure {}

/** Asked without the client library, which has no timeout and reduces every cause to "fetch failed". */
export async function askVersion(url: string): Promise<string> {
  // A first fetch can miss that its socket was closed, and the signal's own timer does not keep the process alive.
  const alive = setInterval(() => {}, ANSWER_TIMEOUT_MS);
  const response = await fetch(`${url}/version`, { signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) })
    .catch((error: Error) => {
      const cause = (error.cause ?? error) as NodeJS.ErrnoException;
      throw new Error(cause.message || cause.code);
    })
    .finally(() => clearInterval(alive));
  // JSON in recent releases, bare text in older ones.
  const version = /^(?:\{"version": ?")?(v?\d[\w.+-]*|git)(?:"\})?\s*$/.exec(await response.text())?.[1];
  if (!response.ok || !version) throw new Error(`what answers there (HTTP ${response.status}) is not Toxiproxy`);
  return version;
}

/** Uses a server that somebody else runs. `died` is called when it stops answering. */
export async function joinToxiproxy(given: string, died: (failure: LabFailure) => void): Promise<ToxiproxyServer> {
  if (!/^https?:\/\//.test(given) || !URL.canParse(given)) {
    throw new LabFailure(`Cannot reach Toxiproxy at ${given}: expected a URL such as http://127.0.0.1:8474`);
  }
  const url = given.replace(/\/+$/, "");
  const version = await askVersion(url).catch((error: Error) => {
    throw new LabFailure(`Cannot reach Toxiproxy at ${url}: ${error.message}`);
  });
  const watch = setInterval(() => {
    askVersion(url).catch((error: Error) => {
      died(new LabFailure(`Toxiproxy at ${url} stopped answering: ${error.message}`));
    });
  }, WATCH_EVERY_MS).unref();
  return { url, version, shared: true, release: async () => clearInterval(watch) };
}

/** Toxiproxy takes port 0 for its API too, but never says which port it got. */
export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, LOOPBACK);
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** Starts `toxiproxy-server` from PATH in a process group of its own. `died` is called when it ends unexpectedly. */
export async function startToxiproxy(
  port: number,
  spawned: (pid: number) => void,
  died: (failure: LabFailure) => void,
): Promise<ToxiproxyServer> {
  const child = spawn("toxiproxy-server", ["-host", LOOPBACK, "-port", String(port)], {
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
    env: { ...process.env, LOG_LEVEL: "error" },
  });
  if (child.pid === undefined) {
    const [error] = (await once(child, "error")) as [NodeJS.ErrnoException];
    throw error.code === "ENOENT"
      ? new ToxiproxyMissing("There is no toxiproxy-server on PATH: install it, or use --network embedded")
      : new LabFailure(`Cannot start toxiproxy-server: ${error.message}`);
  }
  spawned(child.pid);

  let trouble: string | null = null;
  // It stays alive when it cannot listen, and only logs why.
  createInterface(child.stdout).on("line", (line) => {
    if (line.includes("Server finished with error")) trouble ??= /"error":"([^"]*)"/.exec(line)?.[1] ?? line;
  });
  let firstErrorLine = "";
  createInterface(child.stderr).on("line", (line) => {
    firstErrorLine ||= `: ${line}`;
  });
  const ended = once(child, "close").then(([code, signal]) => {
    trouble ??= `${signal ? `killed by ${signal}` : `exit code ${code}`}${firstErrorLine}`;
  });
  let released = false;
  const release = async (): Promise<void> => {
    released = true;
    child.kill("SIGKILL");
    await ended;
  };

  const url = `http://${LOOPBACK}:${port}`;
  const giveUpMs = performance.now() + START_TIMEOUT_MS;
  while (trouble === null && performance.now() < giveUpMs) {
    await sleep(10);
    const version = await askVersion(url).catch(() => null);
    if (version === null || trouble !== null) continue;
    void ended.then(() => released || died(new LabFailure(`toxiproxy-server ended during the run (${trouble})`)));
    return { url, version, shared: false, release };
  }
  const failure = new LabFailure(`Cannot start toxiproxy-server: ${trouble ?? `no answer in ${START_TIMEOUT_MS} ms`}`);
  await release();
  throw failure;
}
