import { execFileSync } from "node:child_process";
import { type Browser, chromium } from "playwright-core";

/** The Chromium that CHROMIUM names, or else the one on PATH. */
export function launchChromium(): Promise<Browser> {
  const find = 'command -v chromium || { echo "Install Chromium, or set CHROMIUM to its path." >&2; exit 1; }';
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", find], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
