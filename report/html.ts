import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { packagePath } from "../util/package.ts";
import type { Page, RunView } from "./view/types.ts";

export type { Page };

/** Users' text reaches the page only in this encoded form, so it is never parsed as HTML. */
export function pack(data: Page | RunView): string {
  return gzipSync(JSON.stringify(data), { level: 3 }).toString("base64");
}

function hashOf(source: string): string {
  return `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
}

/** A packed text, and the id of the element that holds it. The id is never a user's text. */
export interface Stored {
  id: string;
  packed: string;
}

function html(stored: Stored[], connect: string): string {
  const script = readFileSync(packagePath("dist", "page.js"), "utf8");
  const style = readFileSync(packagePath("dist", "page.css"), "utf8");
  const policy = `default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(style)}; img-src data:; connect-src ${connect}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rebalance-lab</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>
<noscript>This report needs JavaScript. Its figures are also in the JSON file beside it.</noscript>
${stored.map(({ id, packed }) => `<script id="data-${id}" type="text/plain">${packed}</script>`).join("\n")}
<script type="module">${script}</script>
</body>
</html>
`;
}

/** One file that works offline: one run, the advice, or a comparison with its `runs`. It needs the built dist/page.js. */
export function renderPage(page: Page, runs: Stored[] = []): string {
  return html([{ id: "page", packed: pack(page) }, ...runs], "'none'");
}

/** The same page without data, which it then takes from its server's `/updates`. */
export function renderLivePage(): string {
  return html([], "'self'");
}
