import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readLog } from "../analysis/observations/run.ts";
import { type Environment, summarize } from "../analysis/summary.ts";
import { writeResults } from "../library/play.ts";
import { rebalancesCsv, seriesCsv } from "../report/series-csv.ts";
import { summaryLines } from "../report/summary-table.ts";
import { painter, plain } from "../report/text.ts";
import { parseOrNull, readEvents } from "../runner/read-events.ts";
import { FILES, writeResult } from "../runner/run-folder.ts";
import { BadInput } from "../util/failures.ts";
import { exitCodeOf, print } from "./output.ts";

function readEnvironment(path: string): Environment | null {
  return existsSync(path) ? (parseOrNull(readFileSync(path, "utf8")) as Environment | null) : null;
}

/** Derives a run's results again from its log, which it leaves as it is. */
export async function report(folder: string, flags: { csv?: boolean; json?: boolean }): Promise<number> {
  const logPath = join(folder, FILES.events);
  if (existsSync(join(folder, "comparison.json")))
    throw new BadInput(`${folder} holds a comparison: name one of the runs' folders inside it.`);
  if (!existsSync(logPath)) throw new BadInput(`${folder} is no run's folder: there is no ${FILES.events} in it.`);
  const observed = readLog(await readEvents(logPath));
  const summary = summarize(observed, readEnvironment(join(folder, FILES.environment)));
  const stream = flags.json ? process.stderr : process.stdout;
  // Print first, so that the user sees the figures even if the folder cannot be written.
  print(stream, summaryLines(summary, painter(stream)));
  if (flags.json) print(process.stdout, [JSON.stringify(summary, null, 2)]);

  writeResults(folder, { observed, summary });
  const exports = flags.csv ? { "series.csv": seriesCsv(observed), "rebalances.csv": rebalancesCsv(summary) } : {};
  for (const [file, text] of Object.entries(exports)) writeResult(folder, file, text);
  const written = [FILES.summary, FILES.report, ...Object.keys(exports)];
  print(
    stream,
    written.map((file) => `Wrote ${plain(join(folder, file))}`),
  );
  return exitCodeOf(summary.verdict);
}
