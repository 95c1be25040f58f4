import type { Block, Document, Tone } from "./document.ts";
import { type Paint, plain, type Style, table, wrapped } from "./text.ts";

const STYLES: Record<Tone, Style> = { good: "green", warning: "yellow", bad: "red" };

function blockLines(block: Block, width: number, paint: Paint): string[] {
  switch (block.kind) {
    case "text":
      return wrapped(block.text, width, "  ").map((line) => (block.tone ? paint(STYLES[block.tone], line) : line));
    case "entry": {
      const labelWidth = Math.max(...block.lines.map(([label]) => label.length));
      return [
        ...wrapped(block.title, width, "  ").map((line) => paint("cyan", line)),
        ...block.lines.flatMap(([label, text]) => wrapped(text, width, `    ${label.padEnd(labelWidth)}  `)),
      ];
    }
    case "table":
      return table([block.columns, ...block.rows], block.numbersFrom).map((line) => `  ${line}`);
    case "code":
      return ["", ...block.text.trimEnd().split("\n").map(plain), ""];
  }
}

/** The verdict comes last, where the terminal leaves the reader. */
export function documentLines({ title, verdict, sections }: Document, width: number, paint: Paint): string[] {
  const heading = (text: string): string[] => wrapped(text, width).map((line) => paint("bold", line));
  const lines = [
    ...heading(title),
    ...sections.flatMap((section) => [
      "",
      ...heading(section.title),
      ...section.blocks.flatMap((block) => blockLines(block, width, paint)),
    ]),
    "",
    paint(STYLES[verdict.tone], verdict.label.toUpperCase()),
    ...wrapped(verdict.text, width, "  "),
  ];
  return lines.filter((line, index) => line !== "" || lines[index - 1] !== "");
}
