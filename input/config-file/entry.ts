// What every format is read into, and what the writer hands back to a format.
import type { SpelledValue } from "../../model/spelling.ts";

export type Syntax = "properties" | "java-log" | "yaml" | "env" | "json" | "code";
export type Format = Syntax | "kubernetes" | "compose" | "helm";

/** Names a line for messages. */
export type Place = (line: number) => string;

/** One key with its value. The value may be a password, so no message may quote it. */
export interface Entry {
  /** One segment for each level of nesting. */
  path: string[];
  /** The path, joined by dots. */
  key: string;
  /** A list has commas between its items. */
  value: string;
  where: string;
  section: Section;
  isList?: boolean;
  /** Why the file does not tell the value. It completes "<key> …". */
  unknown?: string;
}

/** A part of a file that holds entries: a document, a container's variables, or a file inside a ConfigMap. */
export interface Section {
  /** `env` also stands for the variables in a manifest. */
  syntax: Syntax;
  /** Tells the user where a block belongs, if the file has several such parts. */
  title: string | null;
  /** The profile in the name of an embedded file, such as application-prod.yml. */
  profile?: string;
  /** Whether Kubernetes can put the pod's name into a value here. */
  expandsPodName?: boolean;
  /** The block for the user to copy. */
  print(edits: Edit[]): string;
  /** The whole file with the edits made. */
  apply(fileText: string, edits: Edit[]): string;
}

export interface Edit {
  path: string[];
  /** Null removes the key. */
  value: SpelledValue | null;
  /** The type of the value, where code names it as a member of an enum. */
  enumType?: string;
}

export function entryOf(path: string[], value: string, where: string, section: Section): Entry {
  return { path, key: path.join("."), value, where, section };
}

export function isVariable(entry: Entry): boolean {
  return entry.section.syntax === "env";
}

/** The environment variable for a dotted key. */
export function variableName(key: string): string {
  return key.replace(/[^A-Za-z\d]/g, "_").toUpperCase();
}

/** A removal cannot be pasted, so a block asks for it in a comment. */
export function printEdits(edits: Edit[], commentMark: string, printValues: (edits: Edit[]) => string): string {
  const removals = edits.filter(({ value }) => value === null);
  const values = edits.filter(({ value }) => value !== null);
  const comments = removals.map(({ path }) => `${commentMark} remove ${path.join(".")}\n`);
  return comments.join("") + (values.length > 0 ? printValues(values) : "");
}

export interface Replacement {
  start: number;
  end: number;
  text: string;
}

/** The ranges must not overlap. */
export function replaceRanges(text: string, replacements: Replacement[]): string {
  let [result, copied] = ["", 0];
  for (const { start, end, text: inner } of replacements.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(copied, start) + inner;
    copied = end;
  }
  return result + text.slice(copied);
}

/** Gives the line of each offset. The offsets must be asked for in rising order. */
export function lineCounter(text: string): (offset: number) => number {
  let [line, counted] = [1, 0];
  return (offset) => {
    for (; counted < offset; counted++) if (text[counted] === "\n") line++;
    return line;
  };
}
