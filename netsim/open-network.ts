import type { LabFailure } from "../util/failures.ts";
import { EmbeddedNetwork } from "./embedded-network.ts";
import type { LiveNetwork } from "./network.ts";
import { ToxiproxyNetwork } from "./toxiproxy-network.ts";
import { freePort, joinToxiproxy, startToxiproxy, ToxiproxyMissing } from "./toxiproxy-server.ts";

export interface NetworkOptions {
  /** `auto` is Toxiproxy given a URL or a `toxiproxy-server` on PATH, and otherwise the embedded proxy. */
  kind: "auto" | "toxiproxy" | "embedded";
  url: string | null;
  /** For the embedded proxy's jitter. Toxiproxy's cannot be seeded. */
  seed: number;
  /** Called as soon as a Toxiproxy server is started for this run. The server leads its own process group. */
  spawned: (pid: number) => void;
  /** Called at most once: Toxiproxy died, or a change could not be made. */
  failed: (failure: LabFailure) => void;
}

export async function openNetwork(options: NetworkOptions): Promise<LiveNetwork & { version: string | null }> {
  const { kind, url, seed, spawned } = options;
  if (kind === "embedded") return new EmbeddedNetwork(seed);
  let reported = false;
  const failed = (failure: LabFailure): void => {
    if (reported) return;
    reported = true;
    options.failed(failure);
  };
  try {
    const server = await (url === null
      ? startToxiproxy(await freePort(), spawned, failed)
      : joinToxiproxy(url, failed));
    return new ToxiproxyNetwork(server, failed);
  } catch (error) {
    if (kind === "auto" && error instanceof ToxiproxyMissing) return new EmbeddedNetwork(seed);
    throw error;
  }
}
