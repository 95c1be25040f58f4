import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { type Browser, chromium, type Page } from "playwright-core";

/** The Chromium that CHROMIUM names, or else the one on PATH. */
export function launchChromium(): Promise<Browser> {
  const find = 'command -v chromium || { echo "Install Chromium, or set CHROMIUM to its path." >&2; exit 1; }';
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", find], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-lcd-text", "--disable-quic"] });
}

/** Opens a report's file or address, and waits until it is drawn. */
export async function openReport(page: Page, pathOrUrl: string, hash = ""): Promise<void> {
  const url = pathOrUrl.startsWith("http:") ? new URL(pathOrUrl) : pathToFileURL(pathOrUrl);
  url.hash = hash;
  await page.goto(url.href);
  await page.waitForSelector("body.drawn");
}
