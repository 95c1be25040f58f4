import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { EngineCommand } from "./engine.ts";

const CLOSE_TIMEOUT_MS = 30_000;

/**
 * When its input ends, the script removes the containers with the label `$2`, and their anonymous volumes. It tries
 * for about five minutes, because the engine may be busy with one of them, or be restarting.
 */
const SCRIPT = `
read -r _
tries=0
while [ $((tries += 1)) -le 300 ]; do
  ids=$("$1" ps --all --quiet --filter "label=$2") && { [ -n "$ids" ] || exit; "$1" rm --force --volumes $ids; } || sleep 1
done`;

/** Removes a run's containers, however this process ends. They belong to the engine, and so would outlive it. */
export class ContainerReaper {
  /** Every container of the run must have this label. */
  readonly label = `rebalance-lab.run=${randomUUID()}`;
  /**
   * A command that creates a container must hold this pipe open. If this process is killed meanwhile, the removal then
   * waits until the container exists.
   */
  readonly input: Socket;
  readonly #ended: Promise<unknown>;

  constructor(engine: EngineCommand) {
    const child = spawn("/bin/sh", ["-c", SCRIPT, "container-reaper", engine, this.label], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    this.input = child.stdin.on("error", () => {}) as Socket;
    this.#ended = once(child, "close").catch(() => {});
    child.unref();
  }

  /** If the engine does not answer, this resolves after a while and the script goes on trying. */
  async close(): Promise<void> {
    this.input.destroy();
    const waiting = new AbortController();
    await Promise.race([this.#ended, sleep(CLOSE_TIMEOUT_MS, null, waiting)]);
    waiting.abort();
  }
}
