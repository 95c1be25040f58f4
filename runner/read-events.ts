import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { FORMAT_VERSION, type LabEvent } from "../model/events.ts";
import { BadInput, LabFailure } from "../util/failures.ts";
import { fieldProblemOf } from "./event-shapes.ts";
import { HeapWatch } from "./fit/heap-watch.ts";

/**
 * Reading may use more than the heap budget, so that the log of a run that was ended for its size can still be read.
 */
const READING_SLACK = 1.4;
const LINES_PER_HEAP_CHECK = 16;

export function parseOrNull(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function isEvent(value: unknown): value is LabEvent {
  const { type, atMs } = Object(value);
  return typeof type === "string" && Number.isFinite(atMs);
}

/**
 * Reads line by line, because a log can be larger than the longest possible string. Only the last line may be
 * incomplete, as after a crash.
 */
export async function readEvents(path: string): Promise<LabEvent[]> {
  const events: LabEvent[] = [];
  const heap = new HeapWatch();
  let lines = 0;
  try {
    for await (const line of createInterface({ input: createReadStream(path), crlfDelay: Infinity })) {
      lines++;
      // An editor may have added a byte order mark, or empty lines at the end.
      const text = line.trim();
      if (text === "") continue;
      if (lines > events.length + 1) throw new BadInput(`${path} is damaged: line ${events.length + 1} is no event.`);
      const event = parseOrNull(text);
      if (!isEvent(event)) continue;
      if (event.type === "run-started" && events[0]?.type === "run-started")
        throw new BadInput(`${path} is damaged: a second run starts on line ${lines}.`);
      // A newer release may have changed the fields. `readLog` says so.
      const [first = event] = events;
      const isNewer = first.type === "run-started" && first.formatVersion > FORMAT_VERSION;
      const problem = isNewer ? null : fieldProblemOf(event);
      if (problem) throw new BadInput(`${path} is damaged: line ${lines} is a ${event.type} event, but ${problem}.`);
      events.push(event);
      heap.keep(event);
      const failure = lines % LINES_PER_HEAP_CHECK === 0 && heap.check(path, READING_SLACK);
      if (failure) throw failure;
    }
  } catch (error) {
    if (error instanceof LabFailure || error instanceof BadInput) throw error;
    throw new BadInput(`Cannot read ${path}: ${(error as Error).message}`);
  }
  if (events.length === 0) throw new BadInput(`${path} holds no event.`);
  return events;
}
