// For tests: the manual's pages, and the commands that they print.
import { readdirSync, readFileSync } from "node:fs";
import { packagePath } from "../util/package.ts";

export const PAGES = ["README.md", ...readdirSync(packagePath("docs")).map((name) => `docs/${name}`)].filter((path) =>
  path.endsWith(".md"),
);

export function textOf(page: string): string {
  return readFileSync(packagePath(page), "utf8");
}

export function captures(text: string, pattern: RegExp): string[] {
  return Array.from(text.matchAll(pattern), ([, capture = ""]) => capture);
}

/** The contents of the fenced blocks in this language. */
export function blocksOf(text: string, language: string): string[] {
  return captures(text, new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"));
}

export interface PrintedCommand {
  /** The whole shell line, with any pipe, redirection or comment. */
  line: string;
  /** The arguments that `rebalance-lab` gets. */
  args: string[];
  /** The page's text before the command's block. */
  before: string;
  /** The lines of a `text` block that follows the command before any other block or heading. */
  shownOutput: string[];
  /** 0, unless the command is alone in its block and the paragraph before it says that it "exits with" another code. */
  exitCode: number;
}

/** Null if the line does not run the lab. */
export function argumentsIn(line: string): string[] | null {
  const words = captures(line, /((?:'[^']*'|"[^"]*"|[^\s'"])+)/g);
  const start = words.findIndex((word, at) => word === "rebalance-lab" && ["npx", "|"].includes(words[at - 1] ?? "|"));
  if (start === -1) return null;
  const rest = words.slice(start + 1);
  const end = rest.findIndex((word) => /^(#|>|\||&)/.test(word));
  return rest.slice(0, end === -1 ? undefined : end).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
}

/** The lab's commands in the page's `sh` blocks, in order. */
export function commandsOf(page: string): PrintedCommand[] {
  const text = textOf(page);
  return Array.from(text.matchAll(/^```sh\n(.*?)^```/gms)).flatMap(({ 0: block, 1: script = "", index }) => {
    const [, output = ""] = /^(?:(?!```|\n#).)*```text\n(.*?)\n```/s.exec(text.slice(index + block.length)) ?? [];
    const lines = script
      .replace(/\s*\\\n\s*/g, " ")
      .trimEnd()
      .split("\n");
    const before = text.slice(0, index);
    const [, code = "0"] = /exits\swith\s(\d+)/.exec(before.trimEnd().split("\n\n").at(-1) ?? "") ?? [];
    const exitCode = lines.length === 1 ? Number(code) : 0;
    return lines.flatMap((line, at) => {
      const args = argumentsIn(line);
      const shownOutput = at === lines.length - 1 ? output.split("\n").filter(Boolean) : [];
      return args === null ? [] : [{ line, args, before, shownOutput, exitCode }];
    });
  });
}
