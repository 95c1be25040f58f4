import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { readLog } from "../analysis/observations/run.ts";
import { summarize } from "../analysis/summary.ts";
import { Workbench } from "../cli/testing.ts";
import { launchChromium, openReport } from "../interop/browser/chromium.ts";
import { THOUSAND_MEMBERS } from "../interop/browser/scenarios.ts";
import { renderPage } from "../report/html.ts";
import { viewOf } from "../report/view.ts";
import { FILES } from "../runner/run-folder.ts";
import { type Figure, median, timeMs } from "./figure.ts";

/** From the navigation until the canvases are drawn, each time in a new tab with nothing cached. */
async function drawSeconds(browser: Browser, path: string): Promise<number> {
  const samples: number[] = [];
  while (samples.length < 3) {
    const page = await browser.newPage();
    const startMs = performance.now();
    await openReport(page, path);
    samples.push((performance.now() - startMs) / 1000);
    await page.close();
  }
  return median(samples);
}

/** Once and cold, as `run` does it. */
function buildMs(logPath: string): number {
  const lines = readFileSync(logPath, "utf8").trimEnd().split("\n");
  const observed = readLog(lines.map((line) => JSON.parse(line)));
  const summary = summarize(observed, null);
  return timeMs(() => renderPage({ title: "", runs: [{ label: "", view: viewOf(observed, summary) }] }), 1, 0);
}

export async function run(): Promise<Figure[]> {
  const bench = new Workbench();
  const browser = await launchChromium();
  const cases = [
    { name: "the storm", scenario: "rebalance-storm", mebibytes: 2, seconds: 1, ms: 100 },
    { name: "1,000 members", scenario: bench.write("large.yaml", THOUSAND_MEMBERS), mebibytes: 10, seconds: 3 },
  ];
  const figures: Figure[] = [];
  try {
    for (const { name, scenario, mebibytes, seconds, ms } of cases) {
      const folder = join(bench.folder, name);
      const { code, stderr } = await bench.run("run", scenario, "--sim", "--out", folder);
      if (code !== 0) throw new Error(`${scenario} exited with ${code}: ${stderr}`);
      const path = join(folder, FILES.report);
      figures.push(
        { name: `${name}, built in`, value: buildMs(join(folder, FILES.events)), unit: "ms", atMost: ms },
        { name: `${name}, size`, value: statSync(path).size / 2 ** 20, unit: "MiB", atMost: mebibytes },
        { name: `${name}, drawn in`, value: await drawSeconds(browser, path), unit: "s", atMost: seconds },
      );
    }
  } finally {
    await browser.close();
    bench.remove();
  }
  return figures;
}
