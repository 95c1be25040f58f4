import { join } from "node:path";
import { type Played, writeResults } from "../library/play.ts";
import { documentMarkdown } from "../report/document-markdown.ts";
import { runDocument } from "../report/result-documents.ts";
import { summaryLines } from "../report/summary-table.ts";
import { painter, plain } from "../report/text.ts";
import { FILES } from "../runner/run-folder.ts";
import { type OutputFlags, textStream } from "./ci-output.ts";
import { print } from "./output.ts";

/** Writes a run's results, and prints them. */
export function printResults(path: string, played: Played, flags: OutputFlags): void {
  const stream = textStream(flags);
  const written: string[] = [];
  try {
    writeResults(path, played);
    written.push(`Report: ${plain(join(path, FILES.report))}`);
  } finally {
    // Even when the disk is full, the figures reach the screen.
    print(stream, [...summaryLines(played.summary, painter(stream)), ...written, `Results: ${plain(path)}`]);
    if (flags.markdown) print(process.stdout, documentMarkdown(runDocument(played.summary)));
    if (flags.json) print(process.stdout, [JSON.stringify(played.summary, null, 2)]);
  }
}
