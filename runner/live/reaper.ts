import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writing } from "../run-folder.ts";

/**
 * Each input line has a process group's id, then 1 to register it or 0 to remove it. When the input ends, the script
 * kills the registered groups and deletes the scratch folder, which is its argument. It is a shell script because that
 * needs a tenth of a Node process's memory and starts faster. Each group has its own variable, because removing items
 * from a long list takes a shell quadratic time.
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
 * Kills the given process groups and removes a scratch folder, however this process ends. The children cannot do that
 * themselves: one that is under SIGSTOP does not notice that its parent has died.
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

  /** Forgets a group that has ended, because its id may be reused. */
  release(pid: number | undefined): void {
    this.#child.stdin.write(`${pid} 0\n`);
  }

  async close(): Promise<void> {
    this.#child.ref();
    this.#child.stdin.end();
    await this.#ended;
  }
}
