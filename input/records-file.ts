// Reads and writes a topic's `records` file, which has one `{ "key", "value", "headers" }` on each line.
import { isLosslessNumber, parse, stringify } from "lossless-json";
import { hasIdPlaceholder, ID_PLACEHOLDER } from "../model/record-ids.ts";
import type { RecordTemplate } from "../model/scenario.ts";
import { LIMITS } from "./limits.ts";
import { checkedText } from "./text-file.ts";
import { refuse } from "./tree.ts";
import { quote } from "./wording.ts";

const FIELDS = ["key", "value", "headers"];
const SHAPE = 'each line must be one JSON object such as {"key": "a", "value": {"amount": 5}}';
/** How much longer an id is than its placeholder. */
const ID_GROWTH_BYTES = 36 - ID_PLACEHOLDER.length;

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isLosslessNumber(value);
}

/** A string is sent as it is, and any other value as JSON. */
function textOf(value: unknown): string | null {
  if (value === undefined || value === null) return null;
  return typeof value === "string" ? value : (stringify(value) as string);
}

function readHeaders(headers: unknown, where: string): RecordTemplate["headers"] {
  const pairs = isObject(headers) ? Object.entries(headers) : (headers ?? []);
  const isPair = (pair: unknown): pair is [string, unknown] =>
    Array.isArray(pair) && pair.length === 2 && typeof pair[0] === "string";
  if (!Array.isArray(pairs) || !pairs.every(isPair))
    refuse({ where }, 'headers must be an object such as {"type": "order"}, or a list of [name, value] pairs');
  return pairs.map(([name, value]) => [name, textOf(value)]);
}

/** Unlike `JSON.parse`, this keeps every digit of a 64-bit id or of a price such as 10.50. */
function parseLine(line: string, where: string): unknown {
  try {
    return parse(line);
  } catch (error) {
    const bare = /[:,[]\s*\$\{(id|n)\}/.test(line);
    const hint = bare ? "a placeholder must be inside a string; for a bare number, write the value as a string" : SHAPE;
    return refuse({ where }, `this is not JSON (${(error as Error).message.slice(0, 100)}); ${hint}`);
  }
}

/** The size of the record's key, value and headers once its ids are filled in. */
export function recordBytes({ key, value, headers }: RecordTemplate): number {
  const text = [key, value, ...headers.flat()].join("");
  return Buffer.byteLength(text) + (text.split(ID_PLACEHOLDER).length - 1) * ID_GROWTH_BYTES;
}

function readRecord(line: string, where: string): RecordTemplate {
  if (line.includes("\uFFFD")) refuse({ where }, "this is not UTF-8 text; save the file as UTF-8");
  const fields = parseLine(line, where);
  if (!isObject(fields)) refuse({ where }, SHAPE);
  const unknown = Object.keys(fields).find((field) => !FIELDS.includes(field));
  if (unknown !== undefined)
    refuse(
      { where },
      `unknown field ${quote(unknown)}; a line has key, value and headers, and a payload goes in value`,
    );
  if (!("value" in fields)) refuse({ where }, 'a line needs "value"; write null for a tombstone');
  const record = { key: textOf(fields.key), value: textOf(fields.value), headers: readHeaders(fields.headers, where) };
  if (recordBytes(record) > LIMITS.recordBytes)
    refuse({ where }, `the record is larger than the limit of ${LIMITS.recordBytes / 1e6} MB`);
  return record;
}

export function parseRecords(text: string, fileName: string): RecordTemplate[] {
  const lines = checkedText(text, fileName)
    .split("\n")
    .flatMap((line, index) => (line.trim() === "" ? [] : [{ line: line.trim(), where: `${fileName}:${index + 1}` }]));
  const records = lines.map(({ line, where }) => readRecord(line, where));
  // A record without an id could never be confirmed, and would look lost among the others.
  const withoutId = records.some(hasIdPlaceholder) && lines[records.findIndex((record) => !hasIdPlaceholder(record))];
  if (withoutId)
    refuse(withoutId, `this line has no ${ID_PLACEHOLDER}, but others do; add one to its key, its value or a header`);
  return records;
}

/** Returns a file that reads back as the same records. */
export function printRecords(records: RecordTemplate[]): string {
  const line = ({ key, value, headers }: RecordTemplate): string =>
    JSON.stringify({ ...(key !== null && { key }), value, ...(headers.length > 0 && { headers }) });
  return records.map((record) => `${line(record)}\n`).join("");
}
