// Makes the README's picture from a real report of the tour.
import { join } from "node:path";
import { Workbench } from "../cli/testing.ts";
import { launchChromium, openReport } from "../interop/browser/chromium.ts";
import { packagePath } from "../util/package.ts";

const WIDTH = 1200;

const browser = await launchChromium();
const bench = new Workbench();
try {
  const { code, stderr } = await bench.run("run", "tour", "--sim", "--out", "tour");
  if (code !== 0) throw new Error(`The tour exited with ${code}: ${stderr}`);
  const page = await browser.newPage({ viewport: { width: WIDTH, height: 900 } });
  await openReport(page, join(bench.folder, "tour", "report.html"));
  const timeline = await page.locator("#timeline").boundingBox();
  if (!timeline) throw new Error("The report has no timeline.");
  const clip = { x: 0, y: 0, width: WIDTH, height: timeline.y + timeline.height + 16 };
  await page.screenshot({ path: packagePath("docs", "report.png"), fullPage: true, clip });
} finally {
  await browser.close();
  bench.remove();
}
