// The `ConsumerConfig values:` blocks that the Java client logs when it starts. Each block is a section.
import { type Edit, type Entry, entryOf, lineCounter, type Place, replaceRanges, type Section } from "../entry.ts";
import { printProperties } from "./properties.ts";

export const LOG_HEADER = /\bConsumerConfig values:/;

/** Log shippers put a prefix before each line, or fold the block into one line with its breaks escaped. */
const BREAK = /([\t\n]|\\[nrt]|#01[12]|[ |\]](?=[a-z]+(?:\.\w+)+ =(?: |$)))/m;

interface Line {
  key: string;
  value: string;
  start: number;
  end: number;
}

function blocksOf(text: string): Line[][] {
  const blocks: Line[][] = [];
  const hasHeaders = LOG_HEADER.test(text);
  let block: Line[] | null = null;
  let end = 0;
  for (const piece of text.split(BREAK)) {
    end += piece.length;
    const [, key, value = ""] = /^([a-z]+(?:\.\w+)+) =(.*)/.exec(piece) ?? [];
    if (piece.includes("Config values:")) block = null;
    if (LOG_HEADER.test(piece) || (!hasHeaders && blocks.length === 0)) blocks.push([]);
    if (LOG_HEADER.test(piece) || (!hasHeaders && end === piece.length)) block = blocks.at(-1) ?? null;
    if (block === null || key === undefined) continue;
    block.push({ key, value: value.trim(), start: end - piece.length, end });
    // Java prints the keys in order, and this one is the last.
    if (key === "value.deserializer") block = null;
  }
  return blocks;
}

/** Gives the log that the client would print after the edits. */
function apply(text: string, index: number, edits: Edit[]): string {
  const lines = blocksOf(text)[index] ?? [];
  const first = lines[0]?.start ?? 0;
  return replaceRanges(
    text,
    edits.map(({ path, value }) => {
      const printed = `${path.join(".")} = ${value}`;
      const old = lines.find(({ key }) => key === path.join("."));
      return old ? { ...old, text: printed } : { start: first, end: first, text: `${printed}\t` };
    }),
  );
}

export function readJavaLog(text: string, place: Place): Entry[] {
  const lineAt = lineCounter(text);
  return blocksOf(text).flatMap((lines, index) => {
    const section: Section = {
      syntax: "java-log",
      title: null,
      print: printProperties,
      apply: (fileText, edits) => apply(fileText, index, edits),
    };
    return lines.map(({ key, value, start }) => entryOf([key], value, place(lineAt(start)), section));
  });
}

/** The client logs its version right after its settings. Confluent's builds, such as 7.6.0-ccs, count differently. */
export function loggedVersion(text: string): string | undefined {
  return /\bKafka version ?: (\d{1,2}\.\d{1,2}\.\d{1,2})(?![\d-])/.exec(text)?.[1];
}
