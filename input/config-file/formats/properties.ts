// Java's .properties files.
import { Comment, Pair, parseLines, stringify } from "dot-properties";
import type { Section } from "../entry.ts";
import { type Edit, type Entry, entryOf, lineCounter, type Place, printEdits, replaceRanges } from "../entry.ts";

/** The parser gives every pair the offsets of its key and its value. */
type PlacedPair = Pair & { range: [number, number, number, number] };

/** Spring starts a new document at a `#---` line. */
function documentsOf(text: string): PlacedPair[][] {
  const documents: PlacedPair[][] = [[]];
  for (const node of parseLines(text, true)) {
    if (node instanceof Comment && /^[#!]---$/.test(node.comment.trim())) documents.push([]);
    if (node instanceof Pair) documents.at(-1)?.push(node as PlacedPair);
  }
  return documents;
}

export function printProperties(edits: Edit[]): string {
  return printEdits(edits, "#", (values) => {
    const pairs = values.map(({ path, value }) => [path.join("."), String(value)]);
    return `${stringify(pairs, { keySep: "=", lineWidth: null })}\n`;
  });
}

function apply(text: string, document: number, edits: Edit[]): string {
  const pairs = documentsOf(text)[document] ?? [];
  const replaced = pairs.filter(({ key }) => edits.some(({ path }) => path.join(".") === key));
  const start = pairs[0]?.range[0] ?? 0;
  return replaceRanges(text, [
    { start, end: start, text: printProperties(edits) },
    ...replaced.map(({ range }) => ({ start: range[0], end: range[3], text: "" })),
  ]);
}

export function readProperties(text: string, place: Place): Entry[] {
  const lineAt = lineCounter(text);
  return documentsOf(text).flatMap((pairs, document, all) => {
    const section: Section = {
      syntax: "properties",
      title: all.length > 1 ? `document ${document + 1}` : null,
      print: printProperties,
      apply: (fileText, edits) => apply(fileText, document, edits),
    };
    return pairs.map((pair) => {
      // Java also splits at a space. Words of stray text get no value, so that they are never shown as a key.
      const isSetting = /[=:]/.test(pair.separator(text) ?? "") || pair.key.includes(".");
      return entryOf([pair.key], isSetting ? pair.value : "", place(lineAt(pair.range[0])), section);
    });
  });
}
