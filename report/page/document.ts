// Draws a document, such as the advice.
import type { Block, Document, Tone } from "../document.ts";
import { button, type Child, el, row, table } from "./dom.ts";

const VERDICT_CLASSES: Record<Tone, string> = { good: "pass", warning: "disturbed", bad: "fail" };

function codeBlock(id: string, text: string): HTMLElement {
  const code = el("pre", { tabindex: "0" }, text.trimEnd());
  const copy = button(id, "Copy", async () => {
    // The selection lets the reader copy by hand if the browser refuses.
    getSelection()?.selectAllChildren(code);
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  });
  return el("div", { class: "copyable" }, code, copy);
}

function draw(block: Block, id: string): HTMLElement {
  switch (block.kind) {
    case "text":
      return el("p", block.tone ? { class: block.tone } : {}, block.text);
    case "entry": {
      const lines = block.lines.flatMap(([label, text]) => [el("dt", {}, label), el("dd", {}, text)]);
      return el("div", {}, el("h3", {}, block.title), el("dl", {}, lines));
    }
    case "table":
      return table(block.columns, block.rows.map(row), (column) => column >= (block.numbersFrom ?? Infinity));
    case "code":
      return codeBlock(id, block.text);
  }
}

export function documentParts({ verdict, sections }: Document): Child[] {
  return [
    el(
      "p",
      { id: "verdict", class: "verdict" },
      el("strong", { class: VERDICT_CLASSES[verdict.tone] }, verdict.label),
      verdict.text,
    ),
    ...sections.map(({ title, blocks }, section) =>
      el(
        "section",
        {},
        el("header", {}, el("h2", {}, title)),
        el(
          "div",
          { class: "card document" },
          blocks.map((block, index) => draw(block, `copy-${section}-${index}`)),
        ),
      ),
    ),
  ];
}
