import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writing } from "../run-folder.ts";

/**
 * Each line of input adds a process group, or with a minus sign takes one off. The argument is the scratch folder.
 * A shell waits in a tenth of the memory of another Node process, and its start does not hold up the coordinator's.
 */
const SCRIPT = `
groups=" "
while read -r line; do
  case $line in
    -*) case $groups in *" \${line#-} "*) groups="\${groups%% \${line#-} *} \${groups#* \${line#-} }" ;; esac ;;
    *) groups="$groups$line " ;;
  esac
done
for group in $groups; do kill -s KILL -- "-$group"; done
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
