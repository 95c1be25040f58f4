import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { Workbench } from "../cli/testing.ts";
import { launchChromium, openReport } from "./browser/chromium.ts";
import { THOUSAND_MEMBERS } from "./browser/scenarios.ts";

const bench = new Workbench();
const PATIENT = { timeout: 20_000 };
let browser: Browser;
let page: Page;
let errors: string[];
let requests: string[];
let tour: string;

async function reportOf(name, ...args) {
  const { code, stderr } = await bench.run(...args, "--sim", "--out", name);
  expect(code, stderr).toBe(0);
  return join(bench.folder, name, "report.html");
}

beforeAll(async () => {
  [browser, tour] = await Promise.all([launchChromium(), reportOf("tour", "run", "tour")]);
});
afterAll(async () => {
  await browser?.close();
  bench.remove();
});
beforeEach(async () => {
  [errors, requests] = [[], []];
  page = await browser.newPage({ viewport: { width: 1280, height: 1000 } });
  page.on("console", (message) => errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("request", (request) => requests.push(request.url()));
});
afterEach(async () => {
  const own = page.url();
  await page.close();
  expect(errors).toEqual([]);
  expect(requests).toEqual(own.startsWith("file:") ? [own] : [own, `${own}updates`]);
});

const text = (selector) => page.locator(selector).first().innerText();
const pixels = (selector) =>
  page
    .locator(`${selector} canvas`)
    .first()
    .evaluate((canvas) => canvas.toDataURL());
const track = (title) => `.track:has([aria-label^="${title}"])`;

/** Where a share of the time axis lies on a track, `down` pixels below its top. */
async function pointOn(title, share, down = 8) {
  await page.locator(track(title)).first().scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator(track(title)).first().boundingBox();
  return [x + 124 + (width - 142) * share, y + down];
}

async function tipAt(title, share, down) {
  await page.mouse.move(...(await pointOn(title, share, down)));
  return text(".tip");
}

test("the verdict and findings come first, and the lanes say what happened", async () => {
  await openReport(page, tour);
  expect(await text(".verdict")).toMatch(/PASS.*8 of 8/s);
  expect(await page.locator("section h2").allInnerTexts()).toEqual([
    "Findings",
    "Timeline",
    "Latency",
    "Rebalances",
    "All figures",
  ]);
  expect(await text("#findings")).toContain("session.timeout.ms");
  expect(await tipAt("What each member", 8 / 45, 28)).toMatch(/worker-1.*paused.*Evicted at 6\.\d+ s/s);
  // The owner hears of the scale-out at 31 s with its next heartbeat, and the barrier times out 5 s after that step.
  expect(await tipAt("Who owned", 33 / 45, 11 * 14 + 5)).toMatch(
    /orders-11.*Paused for 4\.\d+ s, from 31\.\d+ s to 36 s/s,
  );
  const light = await pixels(track("Who owned"));
  await page.emulateMedia({ colorScheme: "dark" });
  await expect.poll(() => text("#theme"), PATIENT).toBe("Light");
  expect(await pixels(track("Who owned"))).not.toBe(light);
});

test("a drag or a key zooms every track", async () => {
  await openReport(page, tour);
  const drawn = () =>
    Promise.all(["Faults", "What each member", "Who owned", "Lag"].map((title) => pixels(track(title))));
  const whole = await drawn();
  await page.mouse.move(...(await pointOn("Who owned", 10 / 45)));
  await page.mouse.down();
  await page.mouse.move(...(await pointOn("Who owned", 20 / 45)));
  await page.mouse.up();
  expect(await text("#range")).toBe("10 s to 20 s");
  for (const [index, zoomed] of (await drawn()).entries()) expect(zoomed).not.toBe(whole[index]);
  for (const [key, range] of [
    ["ArrowRight", "12 s to 22 s"],
    ["+", "14.5 s to 19.5 s"],
    ["0", "0 s to 45 s"],
  ]) {
    await page.locator(".timeline").press(key);
    expect(await text("#range")).toBe(range);
  }
});

test("a rebalance opens by click or by key, with its fenced requests marked", async () => {
  await openReport(page, tour);
  await page.mouse.click(...(await pointOn("Rebalances", 33 / 45)));
  expect(await text("dialog h2")).toBe("Rebalance 5: member joined");
  expect(await page.locator("dialog .fenced").first().textContent()).toContain("fenced: ILLEGAL_GENERATION");
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Rebalance 1:" }).press("Enter");
  expect(await text("dialog[open] h2")).toBe("Rebalance 1: session timeout");
});

test("a comparison has one scale and a plot, and hostile names stay text", async () => {
  const hostile = "</script><img src=x onerror=console.error(1)>";
  const scenario = {
    description: hostile,
    duration: "20s",
    topics: { a: { partitions: 2, rate: 10 } },
    members: { w: { count: 2, config: { "group.id": hostile } }, other: { count: 1 } },
    timeline: [{ at: "7s", do: "kill", target: "w-1" }],
    variants: { [hostile]: { duration: "30s" } },
  };
  const file = bench.write("hostile.yaml", JSON.stringify(scenario));
  const grid = ["--variant", "base", "--variant", hostile, "--vary", "session.timeout.ms=6000,9000"];
  await openReport(page, await reportOf("hostile", "compare", file, ...grid));
  for (const place of [".top", "#comparison", "#sweep", "#findings", ".timeline summary", "#rebalances", "#figures"]) {
    expect(await text(place)).toContain(hostile);
  }
  expect(await page.locator("img").count()).toBe(0);
  const axes = await page
    .locator(".timeline > .track:first-child canvas")
    .evaluateAll((all) => all.map((each) => each.toDataURL()));
  expect([axes.length, new Set(axes).size, await text("#range")]).toEqual([4, 1, "0 s to 30 s"]);
  const before = await pixels("#sweep");
  await page.selectOption("#metric", "lag.max");
  await page.locator('[aria-label="Highest lag against session.timeout.ms"] canvas').waitFor();
  expect(await pixels("#sweep")).not.toBe(before);
});

test("among 1,000 members the troubled come first, and every lane can be reached", async () => {
  await openReport(page, await reportOf("large", "run", bench.write("large.yaml", THOUSAND_MEMBERS)));
  expect(await tipAt("What each member", 0.4)).toMatch(/worker-517.*down/s);
  await page.getByRole("button", { name: "Show each" }).click();
  await page.locator(`${track("Who owned")} .lanes`).press("End");
  await expect.poll(() => tipAt("Who owned", 0.4, 330), PATIENT).toMatch(/orders-9999.*Held by/s);
});

test("the live view follows a run to its verdict, and keeps the reader's zoom", async () => {
  const file = bench.write(
    "live.yaml",
    `duration: 5m
topics: { a: { partitions: 4, rate: 40 } }
coordinator: { group.initial.rebalance.delay.ms: 0 }
members: { w: { count: 2, config: { heartbeat.interval.ms: 1000 } } }
timeline: [{ at: 3s, do: stop, target: w-1 }]`,
  );
  const { child, finished } = bench.start("run", file, "--watch", "--network", "embedded");
  try {
    const url = await new Promise((resolve) =>
      child.stdout.once("data", (line) => resolve(/http:\S+/.exec(line)?.[0])),
    );
    await openReport(page, url);
    expect(await text(".verdict")).toContain("RUNNING");
    await page.click("#zoom-in");
    const [range, verdict] = [await text("#range"), await text(".verdict")];
    await expect.poll(() => text(".verdict"), PATIENT).not.toBe(verdict);
    await expect.poll(() => text("#rebalances"), PATIENT).toContain("member left");
    expect(await text("#range")).toBe(range);
  } finally {
    child.kill("SIGINT");
  }
  const { code, stdout } = await finished;
  expect([code, stdout.includes("\x1b"), stdout.includes("\r")]).toEqual([130, false, false]);
  await expect.poll(() => text("#notice"), PATIENT).toContain("The run has ended");
  expect(await text("#verdict")).toContain("the run was interrupted");
});
