// Writes a document as GitHub's Markdown, sized for a comment on a pull request.
import type { Block, Document, Section, Tone } from "./document.ts";
import { plain } from "./text.ts";

/** GitHub refuses a comment of more than 65,536 characters. */
const MAX_CHARACTERS = 60_000;
const MAX_ROWS = 50;
const MARKS: Record<Tone, string> = { good: "✅", warning: "⚠️", bad: "❌" };

/** Keeps users' text from becoming markup, a link, or a mention that notifies someone. */
function escaped(text: string): string {
  return plain(text.replaceAll("\n", " "))
    .replace(/[\\`*_[\]<>|~&$!#]/g, "\\$&")
    .replace(/^([-+=]|\d+(?=[.)] ))/, (start) => (/\d/.test(start) ? `${start}\\` : `\\${start}`))
    .replace(/@|#(?=\d)|:(?=\/\/)|www(?=\.)/gi, "$&\u2060");
}

function blockText(block: Block): string {
  switch (block.kind) {
    case "text":
      return `${block.tone ? `${MARKS[block.tone]} ` : ""}${escaped(block.text)}`;
    case "entry": {
      // A line without a label continues the one before it.
      const lines = block.lines.map(([label, text]) => `${label ? `- ${escaped(label)}: ` : "  - "}${escaped(text)}`);
      return [`**${escaped(block.title)}**`, ...lines].join("\n");
    }
    case "table": {
      const { columns, rows, numbersFrom = Infinity } = block;
      const row = (cells: string[]): string => `| ${cells.map(escaped).join(" | ")} |`;
      const rule = `|${columns.map((_, index) => (index < numbersFrom ? " --- " : " ---: ")).join("|")}|`;
      const more = rows.length > MAX_ROWS ? ["", `And ${rows.length - MAX_ROWS} more rows.`] : [];
      return [row(columns), rule, ...rows.slice(0, MAX_ROWS).map(row), ...more].join("\n");
    }
    case "code": {
      const fence = "`".repeat(Math.max(2, ...(block.text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
      return [fence, ...block.text.trimEnd().split("\n").map(plain), fence].join("\n");
    }
  }
}

function sectionText({ title, blocks, isDetail }: Section): string {
  const body = blocks.map(blockText).join("\n\n");
  if (isDetail) return `<details><summary>\n\n${escaped(title)}\n\n</summary>\n\n${body}\n\n</details>`;
  return `#### ${escaped(title)}\n\n${body}`;
}

export function documentMarkdown({ title, verdict, sections }: Document): string[] {
  let text = `### ${escaped(title)}\n\n${MARKS[verdict.tone]} **${escaped(verdict.label)}.** ${escaped(verdict.text)}`;
  for (const section of sections.map(sectionText)) {
    if (text.length + section.length > MAX_CHARACTERS) return `${text}\n\nThe rest is in report.html.`.split("\n");
    text += `\n\n${section}`;
  }
  return text.split("\n");
}
