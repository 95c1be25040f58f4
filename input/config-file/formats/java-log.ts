// The `ConsumerConfig values:` blocks that the Java client logs when it starts. The blocks of one group are a section.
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
  // A paste without a header is one block.
  let block: Line[] | null = LOG_HEADER.test(text) ? null : [];
  const blocks: Line[][] = block ? [block] : [];
  let end = 0;
  for (const piece of text.split(BREAK)) {
    end += piece.length;
    if (piece.includes("Config values:")) {
      block = LOG_HEADER.test(piece) ? [] : null;
      if (block) blocks.push(block);
    }
    const [, key, value = ""] = /^([a-z]+(?:\.\w+)+) =(.*)/.exec(piece) ?? [];
    if (block === null || key === undefined) continue;
    block.push({ key, value: value.trim(), start: end - piece.length, end });
    // Java prints the keys in order, and this one is the last.
    if (key === "value.deserializer") block = null;
  }
  return blocks.filter((lines) => lines.length > 0);
}

function groupOf(block: Line[]): string | undefined {
  return block.find(({ key }) => key === "group.id")?.value;
}

/** Gives the log that the group's consumers would print after the edits. */
function apply(text: string, group: string | undefined, edits: Edit[]): string {
  const replacements = blocksOf(text)
    .filter((block) => groupOf(block) === group)
    .flatMap((block) =>
      edits.map(({ path, value }) => {
        const printed = `${path.join(".")} = ${value}`;
        const old = block.find(({ key }) => key === path.join("."));
        const start = block[0]?.start ?? 0;
        return old ? { ...old, text: printed } : { start, end: start, text: `${printed}\t` };
      }),
    );
  return replaceRanges(text, replacements);
}

export function readJavaLog(text: string, place: Place): Entry[] {
  const lineAt = lineCounter(text);
  const sections = new Map<string | undefined, Section>();
  return blocksOf(text).flatMap((block) => {
    const group = groupOf(block);
    const section: Section = sections.get(group) ?? {
      syntax: "java-log",
      title: null,
      print: printProperties,
      apply: (fileText, edits) => apply(fileText, group, edits),
    };
    sections.set(group, section);
    return block.map(({ key, value, start }) => entryOf([key], value, place(lineAt(start)), section));
  });
}

/** The client logs its version right after its settings. Confluent's builds, such as 7.6.0-ccs, count differently. */
export function loggedVersion(text: string): string | undefined {
  return /\bKafka version ?: (\d{1,2}\.\d{1,2}\.\d{1,2})(?![\d-])/.exec(text)?.[1];
}
