const LOG_EVERY_MS = 5_000;

/** Progress on standard error: one line that changes on a terminal, and a line every few seconds elsewhere. */
export class Progress {
  #loggedMs = performance.now();

  show(text: string): void {
    if (process.stderr.isTTY) process.stderr.write(`\r${text}\x1b[K`);
    else if (performance.now() - this.#loggedMs >= LOG_EVERY_MS) {
      this.#loggedMs = performance.now();
      process.stderr.write(`${text}\n`);
    }
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
