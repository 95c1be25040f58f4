import { Socket } from "node:net";
import type { Summary } from "../analysis/summary.ts";
import { plain } from "../report/text.ts";

export const EXIT = { pass: 0, fail: 1, badInput: 2, labFailed: 3, interrupted: 130 } as const;

export function exitCodeOf(verdict: Summary["verdict"]): number {
  return verdict === "disturbed" ? EXIT.labFailed : EXIT[verdict];
}

export function print(stream: NodeJS.WritableStream, lines: string[]): void {
  const text = lines.map((line) => `${line}\n`).join("");
  // Node reports no error if a write to a file only partly fits. Writing the last byte separately makes that write
  // fail.
  const parts = stream instanceof Socket ? [text] : [text.slice(0, -1), text.slice(-1)];
  for (const part of parts) stream.write(part);
}

/** A pipe or a file has no width, and gets that of a wide terminal. */
export function widthOf(stream: NodeJS.WriteStream): number {
  return stream.columns || 120;
}

/**
 * Aborts on SIGINT, SIGTERM or SIGHUP, so that the results so far are written. A second signal ends the process at
 * once.
 */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      // Under npm, one Ctrl-C arrives twice: from the terminal and from npm. That does not count as a second signal.
      const { aborted, reason } = controller.signal;
      if (aborted && performance.now() - reason.atMs > 500) process.exit(EXIT.interrupted);
      controller.abort(new Interrupted());
    });
  }
  return controller.signal;
}

export class Interrupted extends Error {
  readonly atMs = performance.now();
  override message = "Interrupted.";
}

export function printNote(note: string): void {
  print(process.stderr, [`Note: ${plain(note)}`]);
}
