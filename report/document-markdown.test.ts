import { expect, test } from "vitest";
import { documentMarkdown } from "./document-markdown.ts";

function markdownOf(...blocks) {
  const verdict = { label: "Good", text: "All is well.", tone: "good" };
  return documentMarkdown({ title: "Advice", verdict, sections: [{ title: "Figures", blocks }] }).join("\n");
}

test("users' text becomes no markup, link or mention", () => {
  const text = markdownOf({ kind: "table", columns: ["a|b"], rows: [["<img src=x> [x](http://h) @team #12 `c`"]] });
  expect(text).toContain("| a\\|b |");
  expect(text).not.toMatch(/(?<!\\)[<[`]|@team|#12|http:\/\//);
});

test("a block to copy cannot end its own fence", () => {
  expect(markdownOf({ kind: "code", text: "a: ```\n" })).toContain("````\na: ```\n````");
});

test("a long document is cut to what a comment may hold", () => {
  const text = markdownOf({ kind: "text", text: "x".repeat(70_000) });
  expect(text).toMatch(/All is well\.\n\nThe rest is in report\.html\.$/);
});
