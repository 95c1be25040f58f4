// Draws a document, such as the advice.
import type { Block, Document, Tone } from "../document.ts";
import { button, type Child, el } from "./dom.ts";
import { section } from "./frame.ts";
import { textTable } from "./table.ts";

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
      return textTable(id, block.columns, block.rows, block.numbersFrom);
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
    ...sections.map(({ title, blocks }, position) => {
      const content = blocks.map((block, index) => draw(block, `block-${position}-${index}`));
      return section(`section-${position}`, title, el("div", { class: "card document" }, content));
    }),
  ];
}
