import { appendFileSync, closeSync, createReadStream, mkdirSync, openSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { LabEvent } from "../protocol/events.ts";
import { BadInput, LabFailure } from "../protocol/failures.ts";

export const FILES = {
  scenario: "scenario.yaml",
  environment: "environment.json",
  events: "events.jsonl",
  summary: "summary.json",
  report: "report.html",
  /** A folder, for the output and the acks of the user's program. */
  members: "members",
} as const;

/** Lines are joined this many at a time, which keeps each string well below the engine's limit. */
const LINES_PER_WRITE = 2_000;

function isCode(error: unknown, code: string): boolean {
  return (error as NodeJS.ErrnoException).code === code;
}

export function writing<Result>(path: string, write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    throw error instanceof BadInput ? error : new LabFailure(`Cannot write ${path}: ${(error as Error).message}`);
  }
}

/** Makes `runs/<name>-<time>`, or takes `out` if that holds nothing: earlier results are never overwritten. */
export function claimFolder(name: string, out: string | undefined): string {
  return writing(out ?? "runs", () => {
    mkdirSync(out ?? "runs", { recursive: true });
    if (out !== undefined) {
      if (readdirSync(out).length > 0)
        throw new BadInput(`${out} is not empty, and results are never overwritten. Give another --out.`);
      return out;
    }
    const time = new Date().toISOString().slice(0, 19).replaceAll(":", "");
    const base = join("runs", `${name.replace(/[^\w.-]+/g, "_").slice(0, 100)}-${time}`);
    for (let attempt = 1; ; attempt++) {
      const path = attempt === 1 ? base : `${base}-${attempt}`;
      try {
        mkdirSync(path);
        return path;
      } catch (error) {
        if (!isCode(error, "EEXIST")) throw error;
      }
    }
  });
}

/** One run's results on disk. */
export class RunFolder {
  readonly #logPath: string;
  readonly #log: number;

  constructor(readonly path: string) {
    this.#logPath = join(path, FILES.events);
    // Of two runs that were given one empty folder, only one gets to make this file.
    this.#log = writing(this.#logPath, () => openSync(this.#logPath, "wx"));
  }

  append(events: LabEvent[]): void {
    for (let start = 0; start < events.length; start += LINES_PER_WRITE) {
      const lines = events.slice(start, start + LINES_PER_WRITE).map((event) => `${JSON.stringify(event)}\n`);
      writing(this.#logPath, () => appendFileSync(this.#log, lines.join("")));
    }
  }

  close(): void {
    closeSync(this.#log);
  }
}

export function writeResult(folder: string, file: string, content: string | object): void {
  const path = join(folder, file);
  writing(path, () =>
    writeFileSync(path, typeof content === "string" ? content : `${JSON.stringify(content, null, 2)}\n`),
  );
}

export function parseOrNull(text: string): unknown {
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
export async function readEvents(path: string): Promise<LabEvent[]> {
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
