import { createReadStream, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { readLog } from "../analysis/run-story.ts";
import { type Environment, summarize } from "../analysis/summary.ts";
import type { LabEvent } from "../protocol/events.ts";
import { BadInput } from "../protocol/failures.ts";
import { rebalancesCsv, seriesCsv } from "../report/series-csv.ts";
import { summaryLines } from "../report/summary-table.ts";
import { painter, plain } from "../report/text.ts";
import { FILES, writeResult } from "../runner/run-folder.ts";
import { exitCodeOf, print } from "./output.ts";
import { writeResults } from "./play.ts";

function parseOrNull(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function isEvent(value: unknown): value is LabEvent {
  const { type, atMs, scenario } = Object(value);
  return (
    typeof type === "string" && typeof atMs === "number" && (type !== "run-started" || Array.isArray(scenario?.pools))
  );
}

/** Line by line, since a log can be longer than any string. A crash may have torn the last line, and only that. */
async function readEvents(path: string): Promise<LabEvent[]> {
  const events: LabEvent[] = [];
  let lines = 0;
  try {
    for await (const line of createInterface({ input: createReadStream(path), crlfDelay: Infinity })) {
      if (lines++ > events.length) break;
      const event = parseOrNull(line);
      if (isEvent(event)) events.push(event);
    }
  } catch (error) {
    throw new BadInput(`Cannot read ${path}: ${(error as Error).message}`);
  }
  if (lines > events.length + 1) throw new BadInput(`${path} is damaged: line ${events.length + 1} is no event.`);
  if (events.length === 0) throw new BadInput(`${path} holds no event.`);
  return events;
}

function readEnvironment(path: string): Environment | null {
  return existsSync(path) ? (parseOrNull(readFileSync(path, "utf8")) as Environment | null) : null;
}

/** Derives a run's results again from its log, which it leaves as it is. */
export async function report(folder: string, flags: { csv?: boolean; json?: boolean }): Promise<number> {
  const logPath = join(folder, FILES.events);
  if (!existsSync(logPath)) throw new BadInput(`${folder} is no run's folder: there is no ${FILES.events} in it.`);
  const story = readLog(await readEvents(logPath));
  const summary = summarize(story, readEnvironment(join(folder, FILES.environment)));
  writeResults(folder, { story, summary });
  const exports = flags.csv ? { "series.csv": seriesCsv(story), "rebalances.csv": rebalancesCsv(summary) } : {};
  for (const [file, text] of Object.entries(exports)) writeResult(folder, file, text);

  const stream = flags.json ? process.stderr : process.stdout;
  const written = [FILES.summary, FILES.report, ...Object.keys(exports)];
  print(stream, [
    ...summaryLines(summary, painter(stream)),
    ...written.map((file) => `Wrote ${plain(join(folder, file))}`),
  ]);
  if (flags.json) print(process.stdout, [JSON.stringify(summary, null, 2)]);
  return exitCodeOf(summary.verdict);
}
