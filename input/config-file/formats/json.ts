// JSON, with the comments, bare keys and single quotes that JSON5 allows.
import JSON5 from "json5";
import { LIMITS } from "../../limits.ts";
import { refuse, type Tree } from "../../tree.ts";
import { type Entry, type Place, printEdits, type Section } from "../entry.ts";
import { flatten, withEdits } from "./nested.ts";

const printJson = (data: unknown): string => `${JSON.stringify(data, null, 2)}\n`;

/** False for a map copied from code, which has a name or a call among its values. */
export function isJson(text: string): boolean {
  const outsideStrings = text.replace(/"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\/\/.*/g, '""');
  return !/: *(?!true\b|false\b|null\b)[A-Za-z_]|: *\[? *\w+[.(_][A-Za-z\d]|\d\s*\*|=>|#/.test(outsideStrings);
}

function parse(text: string, place: Place): unknown {
  try {
    return JSON5.parse(text);
  } catch (error) {
    const { lineNumber, columnNumber } = error as { lineNumber: number; columnNumber: number };
    return refuse({ where: place(lineNumber) }, `broken JSON at column ${columnNumber}`);
  }
}

export function jsonTree(text: string, place: Place): Tree {
  const firstLines = new Map<string, number>();
  for (const [index, line] of text.split("\n").entries()) {
    for (const [word] of line.matchAll(/[\w.-]+/g)) if (!firstLines.has(word)) firstLines.set(word, index + 1);
  }
  const toTree = (data: unknown, key: string, depth: number): Tree => {
    const origin = { where: place(firstLines.get(key) ?? 1), layer: 0 };
    if (depth > LIMITS.yamlDepth) refuse(origin, `nested deeper than the limit of ${LIMITS.yamlDepth} levels`);
    if (Array.isArray(data)) return { ...origin, value: data.map((item) => toTree(item, key, depth + 1)) };
    if (typeof data !== "object" || data === null) return { ...origin, value: String(data) };
    const inner = Object.entries(data).map(([name, value]) => [name, toTree(value, name, depth + 1)] as const);
    return { ...origin, value: new Map(inner) };
  };
  return toTree(parse(text, place), "", 0);
}

export function readJson(text: string, place: Place): Entry[] {
  return flatten(jsonTree(text, place), [], {
    syntax: "json",
    title: null,
    print: (edits) => printEdits(edits, "//", (values) => printJson(withEdits({}, values))),
    apply: (fileText, edits) => printJson(withEdits(JSON5.parse(fileText), edits)),
  } satisfies Section);
}
