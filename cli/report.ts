import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readLog } from "../analysis/observations/run.ts";
import { type Environment, type Summary, summarize } from "../analysis/summary.ts";
import { pageText } from "../library/play.ts";
import type { LabEvent } from "../model/events.ts";
import { rebalancesCsv, seriesCsv } from "../report/series-csv.ts";
import { summaryLines } from "../report/summary-table.ts";
import { painter, plain } from "../report/text.ts";
import { parseOrNull, readEvents } from "../runner/read-events.ts";
import { addResults, FILES } from "../runner/run-folder.ts";
import { BadInput, LabFailure } from "../util/failures.ts";
import { firstWhere } from "../util/search.ts";
import { exitCodeOf, print } from "./output.ts";

function readEnvironment(path: string): Environment | null {
  return existsSync(path) ? (parseOrNull(readFileSync(path, "utf8")) as Environment | null) : null;
}

/** Everything that `report` prints or writes. */
interface Derived {
  summary: Summary;
  results: Record<string, string | object>;
  exports: Record<string, string>;
}

function derive(folder: string, events: LabEvent[], csv = false): Derived {
  const observed = readLog(events);
  const summary = summarize(observed, readEnvironment(join(folder, FILES.environment)));
  return {
    summary,
    results: { [FILES.summary]: summary, [FILES.report]: pageText(folder, { observed, summary }) },
    exports: csv ? { "series.csv": seriesCsv(observed), "rebalances.csv": rebalancesCsv(summary) } : {},
  };
}

/** An event can have the right shape and still make no sense. The shortest part of the log that fails ends with it. */
function namingTheLine<Result>(logPath: string, events: LabEvent[], analyse: (events: LabEvent[]) => Result): Result {
  try {
    return analyse(events);
  } catch (error) {
    if (error instanceof BadInput || error instanceof LabFailure) throw error;
    const line = firstWhere(1, events.length, (count) => {
      try {
        analyse(events.slice(0, count));
        return false;
      } catch {
        return true;
      }
    });
    throw new BadInput(
      `${logPath} cannot be analysed from line ${line} on, a ${events[line - 1]?.type} event: ${(error as Error).message}. ` +
        "If the file is as the lab wrote it, this is an error in the lab.",
    );
  }
}

/** Derives a run's results again from its log. It changes no file that the folder already has. */
export async function report(folder: string, flags: { csv?: boolean; json?: boolean }): Promise<number> {
  const logPath = join(folder, FILES.events);
  if (existsSync(join(folder, "comparison.json")))
    throw new BadInput(`${folder} holds a comparison: name one of the runs' folders inside it.`);
  if (!existsSync(logPath)) throw new BadInput(`${folder} is no run's folder: there is no ${FILES.events} in it.`);
  const { summary, results, exports } = namingTheLine(logPath, await readEvents(logPath), (events) =>
    derive(folder, events, flags.csv),
  );
  const stream = flags.json ? process.stderr : process.stdout;
  // Print first, so that the user sees the figures even if the folder cannot be written.
  print(stream, summaryLines(summary, painter(stream)));
  if (flags.json) print(process.stdout, [JSON.stringify(summary, null, 2)]);

  const written = [...addResults(folder, results), ...addResults(folder, exports)];
  if (!written.includes(FILES.summary))
    print(stream, ["The results that were stored with this run differ from these, and are kept as they are."]);
  print(
    stream,
    written.map((file) => `Wrote ${plain(join(folder, file))}`),
  );
  return exitCodeOf(summary.verdict);
}
