import { duration } from "../analysis/wording.ts";

export const REDRAW_EVERY_MS = 250;
const LOG_EVERY_MS = 5_000;
const FIRST_LOG_MS = 2_000;
/** Work that is done sooner needs no estimate. */
const QUIET_MS = 1_000;

/** Progress on standard error: one line that changes on a terminal, and a line every few seconds elsewhere. */
export class ProgressLine {
  readonly #startMs = performance.now();
  #loggedMs = performance.now() + FIRST_LOG_MS - LOG_EVERY_MS;

  show(text: string): void {
    if (process.stderr.isTTY) process.stderr.write(`\r${text}\x1b[K`);
    else if (performance.now() - this.#loggedMs >= LOG_EVERY_MS) {
      this.#loggedMs = performance.now();
      process.stderr.write(`${text}\n`);
    }
  }

  /** Shows the progress of work that Ctrl-C can end. `share` is the fraction that is done. */
  showShare(what: string, share: number): void {
    const spentMs = performance.now() - this.#startMs;
    if (spentMs < QUIET_MS) return;
    const leftMs = Math.ceil((spentMs / share - spentMs) / 1000) * 1000;
    const left = share > 0 && leftMs > 0 ? `, about ${duration(leftMs)} to go` : "";
    this.show(`${what}: ${Math.floor(100 * share)}%${left}. Ctrl-C keeps the results.`);
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
