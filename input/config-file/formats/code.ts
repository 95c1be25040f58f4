// A flat list of settings pasted from code. Only literal values count, and new lines copy the style of an old one.
import { LIMITS } from "../../limits.ts";
import { isUnmodelled } from "../../setting-values.ts";
import { refuse } from "../../tree.ts";
import { overLimit } from "../../wording.ts";
import {
  type Edit,
  type Entry,
  entryOf,
  lineCounter,
  type Place,
  printEdits,
  type Replacement,
  replaceRanges,
  type Section,
  variableName,
} from "../entry.ts";
import { isSettingName } from "../names.ts";
import { type Pair, pairsOf, textBefore, withoutComments } from "./code-pairs.ts";

const MOST_CHARACTERS = 50_000;

/** Each finds the value of one kind of literal. */
const LITERALS = [
  /^"([^"\\]*)"$|^'([^'\\]*)'$|^`([^`$]*)`$/,
  /^(-?\d[\d_]*)[Ll]?$|^(true|false|null)$/i,
  /^(?:[\w.]+\.)?(?:AutoOffsetReset|PartitionAssignmentStrategy|GroupProtocol|PartitionAssign[eo]rs)\.(\w+)$/,
  /^([\w.]+Assignor)(?:\.class|::class\.java)(?:\.getName\(\)|\.name)?$/,
];
const LIST = /^(?:\[|(?:List\.of|Arrays\.asList|Collections\.singletonList|listOf)\()([\s\S]*)[\])]$/;
const BRANCH = /^[ \t}]*(if|else|elif|unless|switch|match|when)\b/m;

/** Null for an expression. */
function literalOf(typed: string): string | null {
  const items = LIST.exec(typed)?.[1]
    ?.split(",")
    .filter((item) => item.trim() !== "") ?? [typed];
  const values = items.map((item) =>
    LITERALS.flatMap((literal) => literal.exec(item.trim())?.slice(1) ?? []).find((value) => value !== undefined),
  );
  return values.includes(undefined) ? null : values.join(",");
}

function parse(text: string): { code: string; pairs: Pair[] } {
  const code = withoutComments(text);
  return { code, pairs: pairsOf(code, LIMITS.yamlDepth) };
}

/** What stands around a pair: `props.put(` and `);` in a statement, or only a comma in a map. */
function frameOf(code: string, { start, end, typedKey }: Pair): { head: string; tail: string } {
  const opening = /([\w.>-]*\b(put|set|setProperty|entry|Add|Set|SetKey)\(|[\w.]*\[)$/.exec(textBefore(code, start));
  const after = code.slice(end, end + 80);
  // C# writes an item of a dictionary as { "key", "value" }.
  if (!opening && /\{ *$/.test(textBefore(code, start)) && /^ *,/.test(code.slice(start + typedKey.length, end)))
    return { head: "{ ", tail: " }," };
  const head = opening?.[0] ?? "";
  const closing = head.endsWith("(") ? ")" : "";
  if (head.startsWith(".")) return { head, tail: closing };
  const isStatement = /^(?!(Map\.)?entry)\w/.test(head) || (head === "" && /^\w+\.(?!.*_CONFIG$)/.test(typedKey));
  return { head, tail: closing + (isStatement ? (/^\s*\)?\s*;/.test(after) ? ";" : "") : ",") };
}

function printValue({ path, value, enumType }: Edit, quote: string): string {
  if (enumType !== undefined) return `${enumType}.${value}`;
  if (Array.isArray(value)) return `[${value.map((item) => quote + item + quote).join(", ")}]`;
  // Every client takes a string for a dotted key, and some maps take nothing else.
  if (typeof value !== "string" && !path.at(-1)?.includes(".")) return String(value);
  return quote + value + quote;
}

/** A setting beside which a new key can stand, or else the map that is nearest to it. */
function neighbourOf(pairs: Pair[], path: string[]): Pair {
  for (let depth = path.length - 1; depth >= 0; depth--) {
    const parent = path.slice(0, depth).join("\n");
    const siblings = pairs.filter((pair) => pair.path.slice(0, -1).join("\n") === parent);
    const named = (pattern: RegExp): Pair | undefined => siblings.find((pair) => pattern.test(pair.path.at(-1) ?? ""));
    const setting = siblings.find((pair) => isSettingName(pair.path.at(-1) ?? ""));
    const found = named(/^kafkaJS$/) ?? named(/^group.?id$/i) ?? setting ?? named(/^bootstrap|^brokers$/i);
    if (found) return found;
  }
  return pairs[0] as Pair;
}

function printPair(code: string, like: Pair, edit: Edit): string {
  const quote = /^[^"]*'/.test(code.slice(like.start)) ? "'" : '"';
  const [name = "", ...nested] = edit.path.slice(like.path.length - 1);
  const separator = code.slice(like.start + like.typedKey.length, like.valueStart).replace(/\s+/g, " ");
  let key =
    /^["']/.test(like.typedKey) || name.includes(".") ? quote + name + quote : like.typedKey.replace(/\w+$/, name);
  if (like.typedKey.endsWith("_CONFIG")) key = `ConsumerConfig.${variableName(name)}_CONFIG`;
  const value = nested.reduceRight((inner, label) => `{ ${label}: ${inner} }`, printValue(edit, quote));
  const { head, tail } = frameOf(code, like);
  return head + key + separator + value + tail;
}

function samePath(pair: Pair, edit: Edit): boolean {
  return pair.path.join("\n") === edit.path.join("\n");
}

function print(text: string, edits: Edit[]): string {
  const { code, pairs } = parse(text);
  const isPythonOrRuby = /^[^/;]*(\b(True|False)\b|Consumer\(\{|=>|# )|^\w+ = \{/m.test(text) && !/;$/m.test(code);
  const mark = isPythonOrRuby ? "#" : "//";
  const lineOf = (edit: Edit): string => {
    const like = pairs.find((pair) => samePath(pair, edit)) ?? neighbourOf(pairs, edit.path);
    const parent = like.path.at(-2);
    const hint = like.path.at(-1) === "kafkaJS" ? "beside kafkaJS, not inside it" : parent && `inside ${parent}`;
    return `${printPair(code, like, edit)}${hint ? ` ${mark} ${hint}` : ""}\n`;
  };
  return printEdits(edits, mark, (values) => values.map(lineOf).join(""));
}

function applyOne(text: string, edit: Edit): string {
  const { code, pairs } = parse(text);
  const old = pairs.filter((pair) => samePath(pair, edit));
  const replacementOf = (pair: Pair, isNew: boolean): Replacement => {
    const { head, tail } = frameOf(code, pair);
    const start = head === "{ " ? code.lastIndexOf("{", pair.start) : pair.start - head.length;
    const printed = edit.value === null ? "" : printPair(code, pair, edit);
    if (isNew) return { start, end: start, text: `${printed}\n${/^\s*/.exec(textBefore(code, start))?.[0]}` };
    if (edit.value !== null) return { start, end: pair.end, text: printed.slice(0, printed.length - tail.length) };
    const closing = new RegExp(`^${[...tail.trim()].map((mark) => `(\\s*\\${mark})?`).join("")}`);
    return { start, end: pair.end + (closing.exec(code.slice(pair.end))?.[0].length ?? 0), text: "" };
  };
  if (old.length === 0) return replaceRanges(text, [replacementOf(neighbourOf(pairs, edit.path), true)]);
  return replaceRanges(
    text,
    old.map((pair) => replacementOf(pair, false)),
  );
}

/** Whether another map is spread or merged into the settings. */
export function addsFromElsewhere(text: string): boolean {
  return /[{,(]\s{0,80}(\*\*|\.\.\.)\w|\.(putAll|update|load|merge|assign|Bind)\(/.test(withoutComments(text));
}

export function readCode(text: string, place: Place): Entry[] {
  if (text.length > MOST_CHARACTERS) {
    refuse({ where: place(1) }, `${overLimit("characters of code", MOST_CHARACTERS)}; paste only the settings`);
  }
  const { code, pairs } = parse(text);
  const lineAt = lineCounter(code);
  const firstBranch = BRANCH.exec(code)?.index ?? Infinity;
  const section: Section = {
    syntax: "code",
    title: null,
    print: (edits) => print(text, edits),
    apply: (fileText, edits) => edits.reduce(applyOne, fileText),
  };
  return pairs
    .filter(({ opensMap }) => !opensMap)
    .map(({ path, typedKey, start, valueStart, end }) => {
      const typed = code.slice(valueStart, end);
      const literal = literalOf(typed);
      // Only an entry with a value is listed as ignored. A variable is no key, and an unknown string may be a password.
      const name = path.at(-1) ?? "";
      const isKnown = isSettingName(name) || isSettingName(path.slice(-2).join(".")) || isUnmodelled(name);
      const isKey = isKnown || (literal !== null && !/^["']/.test(typedKey));
      const entry = entryOf(path, isKey ? (literal ?? typed) : "", place(lineAt(start)), section);
      if (start > firstBranch) return { ...entry, unknown: "follows a condition, so it may not be set at all" };
      return literal === null ? { ...entry, unknown: "is an expression, which the lab does not evaluate" } : entry;
    });
}
