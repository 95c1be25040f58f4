// Each file format, read into the same flat entries. No message here quotes the text, which may hold passwords.
import { Comment, Pair, parseLines } from "dot-properties";
import { parse as parseEnv } from "dotenv";
import JSON5 from "json5";
import { LIMITS } from "../limits.ts";
import { refuse, type Tree } from "../tree.ts";
import { parseYaml } from "../yaml-tree.ts";

export type Format = "properties" | "java-log" | "yaml" | "env" | "json";

export interface Entry {
  /** One segment for each level of nesting. */
  path: string[];
  /** The path, joined by dots. */
  key: string;
  /** A list has commas between its items. */
  value: string;
  where: string;
  /** Spring keeps each profile in a document of its own. */
  document: number;
}

type Place = (line: number) => string;

const LOG_HEADER = /\bConsumerConfig values:/;
/** A line of the block, pasted without its header. */
const PREFIXED_LOG_LINE = /^[^\s#!][^=\n]{0,200}\s(?:group\.id|max\.poll\.records|session\.timeout\.ms) = /m;

/** The content decides before the name does, since a paste has no name. */
export function formatOf(text: string, fileName: string): Format {
  if (LOG_HEADER.test(text.replace(/^#.*/gm, ""))) return "java-log";
  const firstLines = text.replace(/^[ \t]*(#|\/\/).*/gm, "").trimStart();
  if (/^(\{|\[\s*\{|\/\*)/.test(firstLines) || /\.json[5c]?$/i.test(fileName)) return "json";
  if (/\.ya?ml$/i.test(fileName)) return "yaml";
  if (/\.properties$/i.test(fileName)) return "properties";
  if (PREFIXED_LOG_LINE.test(text)) return "java-log";
  if (/^[ \t]*[a-z]+\.[\w.-]+ *=/m.test(text) && !/^[ \t]*[\w-]+: *$/m.test(text)) return "properties";
  if (/^[\w.-]+: *(#.*)?\n+ +\S|^[\w.-]+: *\{/m.test(text)) return "yaml";
  return /^[ \t]*(export +)?[A-Z][A-Z\d]*_\w+ *=/m.test(text) ? "env" : "properties";
}

export function readEntries(format: Format, text: string, fileName: string): Entry[] {
  const readers = { properties, "java-log": javaLog, yaml, env, json };
  return readers[format](text, (line) => `${fileName}:${line}`);
}

function entry(path: string[], value: string, where: string, document = 0): Entry {
  return { path, key: path.join("."), value, where, document };
}

function countLines(text: string): number {
  return text.split("\n").length;
}

function properties(text: string, place: Place): Entry[] {
  const entries: Entry[] = [];
  let [line, offset, document] = [1, 0, 0];
  for (const node of parseLines(text, true)) {
    line += countLines(text.slice(offset, node.range[0])) - 1;
    offset = node.range[0];
    if (node instanceof Comment && node.comment.trim() === "#---") document++;
    if (!(node instanceof Pair)) continue;
    // Java also splits at a space. Words of stray text get no value, so that they are never shown as a key.
    const isSetting = /[=:]/.test(node.separator(text) ?? "") || node.key.includes(".");
    entries.push(entry([node.key], isSetting ? node.value : "", place(line), document));
  }
  return entries;
}

/** Log shippers put a prefix before each line, or fold the block into one line with its breaks escaped. */
const LOG_BREAK = /\t|\\[nrt]|#01[12]|[ |\]](?=[a-z]+(?:\.\w+)+ =(?: |$))/;

function javaLog(text: string, place: Place): Entry[] {
  const entries: Entry[] = [];
  let inBlock = !LOG_HEADER.test(text);
  for (const [index, line] of text.split("\n").entries()) {
    for (const piece of line.split(LOG_BREAK)) {
      if (piece.includes("Config values:")) inBlock = LOG_HEADER.test(piece);
      const [, key, value = ""] = /^([a-z]+(?:\.\w+)+) =(.*)/.exec(piece) ?? [];
      if (!inBlock || key === undefined) continue;
      entries.push(entry([key], value.trim(), place(index + 1)));
      // Java prints the keys in order, and this one is the last.
      inBlock = key !== "value.deserializer";
    }
  }
  return entries;
}

function env(text: string, place: Place): Entry[] {
  // The whole file tells which lines lie inside a quoted value; single lines give the places and the repeats.
  const whole = parseEnv(text);
  return text.split("\n").flatMap((line, index) =>
    Object.entries(parseEnv(line))
      .filter(([key]) => Object.hasOwn(whole, key))
      .map(([key, value]) => entry([key], value, place(index + 1))),
  );
}

function yaml(text: string, place: Place): Entry[] {
  return parseYaml(text, place, 0).flatMap((tree, document) => flatten(tree, [], document));
}

function flatten({ value, where }: Tree, path: string[], document: number): Entry[] {
  if (value === null || typeof value === "string") return [entry(path, value ?? "", where, document)];
  if (Array.isArray(value) && value.every((item) => typeof item.value === "string")) {
    return [entry(path, value.map((item) => item.value).join(","), where, document)];
  }
  return [...value.entries()].flatMap(([key, inner]) => flatten(inner, [...path, String(key)], document));
}

/** JSON5 also takes the comments, bare keys and single quotes of an object copied from JavaScript. */
function json(text: string, place: Place): Entry[] {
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
  return flatten(toTree(parseJson(text, place), "", 0), [], 0);
}

function parseJson(text: string, place: Place): unknown {
  try {
    return JSON5.parse(text);
  } catch (error) {
    const { lineNumber, columnNumber } = error as { lineNumber: number; columnNumber: number };
    return refuse({ where: place(lineNumber) }, `broken JSON at column ${columnNumber}`);
  }
}
