import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writing } from "../run-folder.ts";

/**
 * Each line of input is a process group, and 1 to hold it or 0 to let it go. The argument is the scratch folder.
 * A shell waits in a tenth of the memory of another Node process, and its start does not hold up the coordinator's.
 * Each group has a variable of its own, since cutting one out of a long list takes a shell quadratic time.
 */
const SCRIPT = `
groups=
while read -r group held; do
  : $((held_$group = held))
  [ "$held" = 0 ] || groups="$groups $group"
done
for group in $groups; do [ $((held_$group)) = 0 ] || kill -s KILL -- "-$group"; done
command -p rm -rf -- "$1" || command -p rm -rf -- "$1"`;

/**
 * Kills the process groups that it was given, and removes a scratch folder, however this process ends: a stopped child
 * cannot notice a dead parent.
 */
export class Reaper {
  readonly scratch = writing(`in ${tmpdir()} (TMPDIR)`, () => mkdtempSync(join(tmpdir(), "rebalance-lab-")));
  readonly #child = spawn("/bin/sh", ["-c", SCRIPT, "reaper", this.scratch], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  readonly #ended: Promise<unknown> = once(this.#child, "close").catch(() => {});

  constructor() {
    this.#child.stdin.on("error", () => {});
    this.#child.unref();
  }

  adopt(pid: number): void {
    this.#child.stdin.write(`${pid} 1\n`);
  }

  /** For a group that has ended, whose number may become another's. */
  release(pid: number | undefined): void {
    this.#child.stdin.write(`${pid} 0\n`);
  }

  async close(): Promise<void> {
    this.#child.ref();
    this.#child.stdin.end();
    await this.#ended;
  }
}
