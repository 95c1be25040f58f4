import "./page.css";
import type { Page } from "../view/types.ts";
import { el, row, table } from "./dom.ts";

async function unpack(packed: string): Promise<Page> {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const page = await unpack(document.getElementById("data")?.textContent ?? "");
document.body.append(el("h1", {}, page.title));
for (const { label, view } of page.runs) {
  document.body.append(
    el("h2", {}, `${label}: ${view.verdict}`),
    el(
      "ul",
      {},
      view.findings.map(({ message }) => el("li", {}, message)),
    ),
    table(["Figure", "Value"], view.figures.map(row), () => false),
  );
}
