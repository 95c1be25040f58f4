import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packagePath } from "../../protocol/package.ts";
import { writing } from "../run-folder.ts";
import { childEnvironment } from "./child-environment.ts";

/** Kills the process groups that it was given, and removes a scratch folder, however this process ends. */
export class Reaper {
  readonly scratch = writing(`in ${tmpdir()} (TMPDIR)`, () => mkdtempSync(join(tmpdir(), "rebalance-lab-")));
  readonly #child = spawn(process.execPath, [packagePath("dist", "reaper.cjs"), this.scratch], {
    detached: true,
    env: childEnvironment(),
    stdio: ["pipe", "ignore", "ignore"],
  });
  readonly #ended: Promise<unknown> = once(this.#child, "close").catch(() => {});

  constructor() {
    this.#child.stdin.on("error", () => {});
    this.#child.unref();
  }

  adopt(pid: number): void {
    this.#child.stdin.write(`${pid}\n`);
  }

  /** For a group that has ended, whose number may become another's. */
  release(pid: number | undefined): void {
    this.#child.stdin.write(`-${pid}\n`);
  }

  async close(): Promise<void> {
    this.#child.ref();
    this.#child.stdin.end();
    await this.#ended;
  }
}
