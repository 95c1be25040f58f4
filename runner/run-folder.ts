import {
  accessSync,
  appendFileSync,
  closeSync,
  constants,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, parse } from "node:path";
import { getSystemErrorMap } from "node:util";
import type { LabEvent } from "../model/events.ts";
import { BadInput, LabFailure } from "../util/failures.ts";

export const FILES = {
  scenario: "scenario.yaml",
  environment: "environment.json",
  events: "events.jsonl",
  summary: "summary.json",
  report: "report.html",
  /** A folder, for the output and the acks of the user's program. */
  members: "members",
  /** A folder, for copies of the scenario's records files. */
  records: "records",
  feed: "feed.log",
  verify: "verify.log",
  lost: "lost.jsonl",
  undecided: "undecided.jsonl",
} as const;

/** Far below the longest string that the engine can make. */
const CHARS_PER_WRITE = 2 ** 20;

function isCode(error: unknown, code: string): boolean {
  return (error as NodeJS.ErrnoException).code === code;
}

function cannotWrite(path: string, error: unknown): LabFailure {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  return new LabFailure(`Cannot write ${path}: ${getSystemErrorMap().get(errno)?.[1] ?? message}`);
}

export function writing<Result>(path: string, write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    throw error instanceof BadInput ? error : cannotWrite(path, error);
  }
}

function makeFolder(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
  } catch (error) {
    if (!isCode(error, "EEXIST") && !isCode(error, "ENOTDIR")) throw error;
    throw new BadInput(`${path} cannot be the folder for the results: a file is in the way. Give another --out.`);
  }
  accessSync(path, constants.W_OK);
}

/** Makes `runs/<name>-<time>`, or takes `out` if that holds nothing: earlier results are never overwritten. */
export function claimFolder(name: string, out: string | undefined): string {
  if (out === "") throw new BadInput("--out is empty. Name a folder, or leave it out.");
  return writing(out ?? "runs", () => {
    makeFolder(out ?? "runs");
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

export function removeIfEmpty(path: string): void {
  if (readdirSync(path).length === 0) rmdirSync(path);
}

/** One run's results on disk. */
export class RunFolder {
  /** Why the log is incomplete. Nothing is written after a failure, so only the last line can be cut short. */
  failure: LabFailure | null = null;
  readonly #logPath: string;
  readonly #log: number;
  #due: LabEvent[] = [];

  constructor(readonly path: string) {
    this.#logPath = join(path, FILES.events);
    // Of two runs that were given one empty folder, only one gets to make this file.
    this.#log = writing(this.#logPath, () => openSync(this.#logPath, "wx"));
  }

  append(events: LabEvent[]): void {
    if (this.failure) return;
    try {
      let text = "";
      for (const [index, event] of events.entries()) {
        text += `${JSON.stringify(event)}\n`;
        if (text.length < CHARS_PER_WRITE && index < events.length - 1) continue;
        appendFileSync(this.#log, text);
        text = "";
      }
    } catch (error) {
      this.failure = cannotWrite(this.#logPath, error);
    }
  }

  /** Writes the event in a microtask, so that events that arrive together share one write. */
  appendSoon(event: LabEvent): void {
    if (this.#due.push(event) === 1) queueMicrotask(() => this.#appendDue());
  }

  #appendDue(): void {
    this.append(this.#due.splice(0));
  }

  close(): void {
    this.#appendDue();
    closeSync(this.#log);
  }
}

function textOf(content: string | object): string {
  return typeof content === "string" ? content : `${JSON.stringify(content, null, 2)}\n`;
}

/**
 * Adds files to a folder without replacing any, and returns their names. If one of the names is taken by other content,
 * they all get a number, as in `summary.2.json`.
 */
export function addResults(folder: string, contents: Record<string, string | object>): string[] {
  const texts = Object.entries(contents).map(([file, content]) => ({ file, text: textOf(content) }));
  for (let copy = 1; ; copy++) {
    const files = texts.map(({ file, text }) => {
      const { name, ext } = parse(file);
      const numbered = copy === 1 ? file : `${name}.${copy}${ext}`;
      const path = join(folder, numbered);
      return { numbered, text, stored: existsSync(path) ? writing(path, () => readFileSync(path, "utf8")) : null };
    });
    if (files.some(({ text, stored }) => stored !== null && stored !== text)) continue;
    for (const { numbered, text, stored } of files) if (stored === null) writeResult(folder, numbered, text);
    return files.map(({ numbered }) => numbered);
  }
}

/** Writes the file atomically: if the disk is full, an earlier file of that name stays as it was. */
export function writeResult(folder: string, file: string, content: string | object): void {
  const path = join(folder, file);
  const temporaryPath = `${path}.${process.pid}.part`;
  writing(path, () => {
    try {
      writeFileSync(temporaryPath, textOf(content));
      renameSync(temporaryPath, path);
    } finally {
      rmSync(temporaryPath, { force: true });
    }
  });
}
