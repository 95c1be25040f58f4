import { join } from "node:path";
import { type Played, writeResults } from "../library/play.ts";
import { summaryLines } from "../report/summary-table.ts";
import { painter, plain } from "../report/text.ts";
import { FILES } from "../runner/run-folder.ts";
import { print } from "./output.ts";

/** Writes a run's results, and prints them. */
export function printResults(path: string, played: Played, { json }: { json?: boolean }): void {
  const stream = json ? process.stderr : process.stdout;
  const written: string[] = [];
  try {
    writeResults(path, played);
    written.push(`Report: ${plain(join(path, FILES.report))}`);
  } finally {
    // Even when the disk is full, the figures reach the screen.
    print(stream, [...summaryLines(played.summary, painter(stream)), ...written, `Results: ${plain(path)}`]);
    if (json) print(process.stdout, [JSON.stringify(played.summary, null, 2)]);
  }
}
