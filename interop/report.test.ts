import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { Workbench } from "../cli/testing.ts";
import { WatchServer } from "../report/watch/server.ts";
import { play } from "../runner/testing.ts";
import { packagePath } from "../util/package.ts";
import { launchChromium, openReport } from "./browser/chromium.ts";
import { Reader } from "./browser/reading.ts";
import {
  LONG_NAMES,
  ONE_MEMBER,
  RANDOM_PAUSES,
  SHORT_PAUSES,
  SLOW_REBALANCE,
  SLOW_START,
  THOUSAND_MEMBERS,
} from "./browser/scenarios.ts";

const bench = new Workbench();
const WIDE = { viewport: { width: 1280, height: 1000 } };
const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };
const HOSTILE = "</script><img src=x onerror=console.error(1)>&run=#";
const HOSTILE_SCENARIO = {
  description: HOSTILE,
  duration: "20s",
  topics: { a: { partitions: 2, rate: 10 } },
  members: { w: { count: 2, config: { "group.id": HOSTILE } }, other: { count: 1 } },
  timeline: [{ at: "7s", do: "kill", target: "w-1" }],
  variants: { [HOSTILE]: { duration: "30s", members: { other: { config: { "group.id": `${HOSTILE}2` } } } } },
};
const RECORD_TIMES = Array.from({ length: 14 }, (_, index) => `${index + 1}ms`);

/** The command behind each page. A page is made once, by the first test that opens it. */
const COMMANDS = {
  tour: ["run", "tour"],
  storm: ["run", "rebalance-storm"],
  deploy: ["run", "rolling-deploy"],
  groupSize: ["run", "group-size"],
  longNames: ["run", bench.write("long.yaml", LONG_NAMES)],
  slowStart: ["run", bench.write("slow-start.yaml", SLOW_START)],
  shortPauses: ["run", bench.write("short-pauses.yaml", SHORT_PAUSES)],
  hot: ["run", "hot-partition"],
  manySeeds: ["compare", bench.write("one-member.yaml", ONE_MEMBER), "--seeds", "501"],
  liveness: ["run", "liveness-loop"],
  large: ["run", bench.write("large.yaml", THOUSAND_MEMBERS)],
  variants: ["compare", "crash", "--set", "duration=14s", "--set", "expect=null", "--seeds", "3"],
  failing: ["compare", "crash", "--seeds", "5", "--variant", "base", "--set", "expect.detectionMs.max={atLeast: 5900}"],
  sweep: ["compare", "crash", "--seeds", "5", "--vary", "session.timeout.ms=6000,10000,45000"],
  pauses: ["compare", bench.write("pauses.yaml", RANDOM_PAUSES), "--seeds", "8"],
  manyRows: ["compare", "crash", "--vary", `members.worker.app.record=${RECORD_TIMES}`],
  hostile: [
    ...["compare", bench.write("hostile.yaml", JSON.stringify(HOSTILE_SCENARIO))],
    ...["--variant", "base", "--variant", HOSTILE, "--vary", "session.timeout.ms=6000,9000"],
  ],
};
const made = new Set();
const contexts = new Map();
let browser: Browser;
let page: Page;
let reader: Reader;
let errors: string[];
let requests: Set<string>;

async function newTab(options) {
  await page?.close();
  if (!contexts.has(options)) contexts.set(options, await browser.newContext(options));
  page = await contexts.get(options).newPage();
  reader = await Reader.of(page);
  page.on("console", (message) => errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("request", (request) => requests.add(request.url().split("#")[0]));
}

async function open(name, address = "") {
  if (!made.has(name)) {
    const { code, stderr } = await bench.run(...COMMANDS[name], "--sim", "--out", name);
    expect(code, stderr).toBe(name === "failing" ? 1 : 0);
    made.add(name);
  }
  await openReport(page, join(bench.folder, name, "report.html"), address);
}

const resultOf = (name, file = "summary.json") => JSON.parse(readFileSync(join(bench.folder, name, file), "utf8"));
const text = (selector) => reader.text(selector);
const soon = (read) => expect.poll(read, { timeout: 20_000 });
const click = (name, role = "button") => page.getByRole(role, { name }).first().click();
const column = (table, number) => reader.texts(`${table} tbody td:nth-child(${number})`);

beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(async () => {
  await browser?.close();
  bench.remove();
});
beforeEach(async () => {
  [errors, requests] = [[], new Set()];
  await newTab(WIDE);
});
afterEach(() => {
  expect(errors).toEqual([]);
  const isOwn = /^file:.*\/report[.\d]*\.html$|^http:\/\/127\.0\.0\.1:\d+\/(updates)?$/;
  expect([...requests].filter((url) => !isOwn.test(url))).toEqual([]);
});

describe("a run", () => {
  test("the outcome and findings come first, and the lanes say what happened", async () => {
    await open("tour");
    expect(await page.locator("section h2").allInnerTexts()).toEqual([
      "Findings",
      "Timeline",
      "Worst partitions and members",
      "Latency",
      "Rebalances",
      "All figures",
    ]);
    expect(await text("#findings")).toContain("session.timeout.ms");
    expect(await reader.tipAt("What each member", 8 / 45, 28)).toMatch(/worker-1.*paused.*Evicted at 6\.\d+ s/s);
    // The owner hears of the scale-out at 31 s with its next heartbeat, and the barrier times out 5 s after that step.
    expect(await reader.tipAt("Who owned", 33 / 45, 11 * 14 + 5)).toMatch(
      /orders-11.*Paused for 4\.\d+ s, from 31\.\d+ s to 36 s/s,
    );
    const light = await reader.pixels("Who owned");
    await page.emulateMedia({ colorScheme: "dark" });
    await soon(() => text("#theme")).toBe("Light");
    expect(await reader.pixels("Who owned")).not.toBe(light);
  });

  test("the storm is headed by its delay and not by a pass, and its diagram begins with the awaited member", async () => {
    await open("storm");
    expect(await text("#verdict > :first-child")).toMatch(/^Messages waited up to 3\d(\.\d)? min/);
    expect(await text("#verdict")).not.toMatch(/pass/i);
    expect(await text(".expectations")).toBe("✓ 5 of the scenario's 5 expectations met.");
    await click("Rebalance 1:");
    const [, awaited] = /barrier waited .*? for (worker-\d+)/.exec(await text("#rebalance-explanation"));
    expect((await reader.texts("dialog .head title")).slice(0, 2)).toEqual(["coordinator", awaited]);
  });

  test("a scenario without expectations has no line for them, and the scales leave out the warm-up", async () => {
    await open("slowStart");
    expect(await text("#verdict")).not.toMatch(/expect|pass/i);
    expect(await text(".warm-up")).toContain("leave out the warm-up, which ends at 24 s.");
    const peak = resultOf("slowStart").metrics.lag.max;
    expect(peak).toBeLessThan(600);
    const scales = await page.locator(".series .chart").evaluateAll((all) => all.map((each) => each.ariaLabel));
    expect(scales.slice(0, 2)).toEqual([`Lag, on a scale up to ${peak}`, "Paused partitions, on a scale up to 2"]);
  });

  test("the table of rebalances blames nobody in a healthy deploy, and sorts all its rows", async () => {
    await open("deploy");
    expect(await text("#rebalances thead")).not.toMatch(/held up|waited/i);
    expect((await reader.texts("#rebalances td")).filter((cell) => /^worker-\d+$/.test(cell))).toEqual([]);
    const lengthsMs = resultOf("deploy").history.map(({ startMs, endMs }) => endMs - startMs);
    for (const extreme of [Math.max, Math.min]) {
      await click("Took");
      const [first] = await column("#rebalances", 1);
      expect(lengthsMs[first - 1]).toBeCloseTo(extreme(...lengthsMs), 1);
    }
    expect(await text("#rebalances [aria-sort=ascending] :focus")).toBe("Took");
    await click("Show 23 more rows");
    expect(await column("#rebalances", 1)).toHaveLength(48);
  });

  test("a member that is blamed for a slow batch is busy, and is named among the worst", async () => {
    await open("groupSize", "highlight=1");
    const [{ heldUpBy, startMs, endMs }] = resultOf("groupSize").history;
    expect(await reader.tipAt("What each member", (startMs + endMs) / 2 / 90_000)).toMatch(
      new RegExp(`^${heldUpBy}\\s.*busy: .*does not poll`, "s"),
    );
    expect((await column("#rebalances", 5))[0]).toBe(heldUpBy);
    expect((await column("#worst-members-0-table", 1)).slice(0, 2)).toContain(heldUpBy);
  });

  test("the worst partitions are named, with their longest outage", async () => {
    await open("tour");
    expect(await text("#worst-partitions-0-table tbody tr")).toMatch(/orders-3\s+10\.\d s\s+\d\s+13 s to 18\.\d s/);
  });

  test("a hot partition is the first of those that are behind", async () => {
    await open("hot");
    expect(await text("#behind-partitions-0-table tbody tr")).toMatch(/^orders-0\s+[\d,]{3,}\s+\d\d(\.\d)? s$/);
  });

  test("short outages that fill a lane come with their true share of the run", async () => {
    await open("shortPauses");
    expect(await text(".crowded")).toMatch(/drawn wider than they were.* paused for 2\.\d+% of the run/);
    await open("tour");
    expect(await reader.texts(".crowded")).toEqual([]);
  });

  test("a finding gives its period, and Show on timeline frames it and takes the focus there", async () => {
    await open("tour");
    expect(await text("#finding-0-missed-barrier header")).toContain("31 s to 36 s");
    await page.locator("#finding-0-missed-barrier-show").press("Enter");
    await soon(() => reader.focusedId()).toBe("timeline-0");
    expect(await text(".highlight-caption span")).toBe("Missed barrier, 31 s to 36 s");
    // The zoom adds a quarter of the period on each side.
    const [[fromX], [toX]] = [await reader.pointOn("Who owned", 1 / 6), await reader.pointOn("Who owned", 5 / 6)];
    const { x, width } = await page.locator(".highlight").boundingBox();
    expect(Math.max(Math.abs(x - fromX), Math.abs(x + width - toX))).toBeLessThan(2);
    await page.keyboard.press("0");
    expect(await text("#range")).toBe("0 s to 45 s");
  });

  test("a drag or a key zooms every track", async () => {
    await open("tour");
    const drawn = () =>
      Promise.all(["Faults", "What each member", "Who owned", "Lag"].map((each) => reader.pixels(each)));
    const whole = await drawn();
    await page.mouse.move(...(await reader.pointOn("Who owned", 10 / 45)));
    await page.mouse.down();
    await page.mouse.move(...(await reader.pointOn("Who owned", 20 / 45)));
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
    await open("tour");
    await page.mouse.click(...(await reader.pointOn("Rebalances", 33 / 45)));
    expect(await text("dialog h2")).toBe("Rebalance 5: member joined");
    expect((await reader.texts("dialog .fenced"))[0]).toContain("fenced: ILLEGAL_GENERATION");
    await page.keyboard.press("Escape");
    await soon(() => reader.address).toBe("");
    await page.getByRole("button", { name: "Rebalance 1:" }).press("Enter");
    expect(await text("dialog[open] h2")).toBe("Rebalance 1: session timeout");
    await page.keyboard.press("Enter");
    await soon(() => reader.focusedId()).toBe("rebalances-0-1");
  });

  test("among 1,000 members the troubled come first, and every lane can be reached", async () => {
    await open("large");
    expect(await reader.tipAt("What each member", 0.4)).toMatch(/worker-517.*down/s);
    await click("Show each");
    await reader.track("Who owned").locator(".lanes").press("End");
    await soon(() => reader.tipAt("Who owned", 0.4, 330)).toMatch(/orders-9999.*Held by/s);
  });

  test("many steps share one lane for each kind, and a tooltip tells those that overlap apart", async () => {
    await open("liveness");
    const kills = resultOf("liveness").metrics.livenessKills;
    expect(await reader.writtenOn("Faults")).toEqual(expect.arrayContaining(["slow", `liveness ×${kills}`]));
    expect(await reader.tipAt("Faults", 16 / 20, 28)).toMatch(/^liveness ×4(.*Liveness probe: pod-\d){4}/s);
  });

  test("a folder of the first release still draws", async () => {
    cpSync(packagePath("fixtures", "format-1"), join(bench.folder, "old"), { recursive: true });
    const { stdout } = await bench.run("report", "old");
    await openReport(page, join(bench.folder, "old", /report[.\d]*\.html/.exec(stdout)[0]), "rebalance=1");
    expect(await text("#verdict")).toMatch(
      /^Partitions went unread for up to .*How long messages waited is not known/s,
    );
    expect(await text("dialog h2")).toContain("Rebalance 1");
    expect(await reader.writtenOn("Rebalances")).toContain("Group state");
  });
});

describe("addresses", () => {
  test("Reload and Back keep the run, the zoom and the open rebalance", async () => {
    const shown = async () => [...(await reader.texts("h1, #range, dialog h2"))];
    await open("sweep");
    await click("session.timeout.ms=10000", "link");
    await page.click("#zoom-in");
    await click("Rebalance 1:");
    const [title, rebalance] = ["crash: session.timeout.ms=10000, seed 1", "Rebalance 1: session timeout"];
    await soon(() => reader.address).toBe("run=row2-seed1&zoom=3.5-10.5&rebalance=1");
    await reader.reload();
    expect(await shown()).toEqual([title, "3.5 s to 10.5 s", rebalance]);
    for (const before of [[title, "3.5 s to 10.5 s"], [title, "0 s to 14 s"], ["crash"]]) {
      await page.goBack();
      await soon(shown).toEqual(before);
    }
  });

  test("a malformed or stale address opens the default view", async () => {
    await open("sweep", "run=row9-seed1");
    const run = "run=row1-seed1";
    const stale = [`${run}&rebalance=7`, `${run}&rebalance=2~1`, `${run}&highlight=storm`, `${run}&zoom=90-95`];
    const malformed = ["zoom=1-2", `${run}&zoom=5-2`, `${run}&zoom=NaN-1e9`, `${run}&${run}&${run}`, "run=%E0%A4%A"];
    const strange = ["run=page", "metric=__proto__", `run=${encodeURIComponent(HOSTILE)}`];
    for (const address of [...stale, ...malformed, ...strange]) {
      await page.evaluate((hash) => location.assign(`#${hash}`), address);
      await soon(() => reader.address).toBe("");
      expect(await reader.texts("h1, dialog, .timeline"), address).toEqual(["crash"]);
    }
  });
});

describe("a comparison", () => {
  test("it opens as a ranked table that says what each row sets, marks the best, and sorts", async () => {
    await open("variants");
    expect((await reader.texts("h2"))[0]).toBe("Comparison");
    expect(await text(".headline")).toBe("The total message delay is lowest with clean-leave.");
    expect((await column("#comparison", 4))[0]).toBe("1");
    expect(await reader.texts("tr:has(.best) .name")).toEqual(["clean-leave"]);
    expect(await text("#comparison tbody tr")).toContain("step 1: { at: 3s, do: stop, target: worker-1 }");
    expect(await text("tr:has-text('kip848') .sets")).toContain("group.protocol=consumer");
    await click("Row");
    expect(await reader.texts("#comparison .name")).toEqual(["base", "clean-leave", "kip848"]);
  });

  test("a failing seed and its reason come first, and lead to that run", async () => {
    await open("failing");
    const { seed, reasons } = resultOf("failing", "comparison.json")
      .cells[0].runs.map(({ summary }) => summary)
      .find(({ verdict }) => verdict === "fail");
    expect(seed).toBeGreaterThan(1);
    expect(await text("#verdict")).toMatch(/^✕ FAIL/);
    expect(await text("#verdict li")).toBe(`base, seed ${seed}: ${reasons[0]}`);
    await page.click("#verdict a");
    await soon(() => text("h1")).toBe(`crash: base, seed ${seed}`);
    expect(await text("#verdict")).toMatch(new RegExp(`^✕ FAIL\\s+${reasons[0]}`));
  });

  test("the chart has a true scale, units, spread and hover, and marks an outage that never ended", async () => {
    await open("sweep");
    expect(await reader.texts(".sweep .value")).toEqual(["6 s", "10 s", "45 s"]);
    expect(await reader.texts(".sweep .tick")).toEqual(["0", "5 s", "10 s", "15 s"]);
    const [a, b, c] = await page
      .locator(".sweep .value")
      .evaluateAll((all) => all.map((each) => each.x.baseVal[0].value));
    expect((c - b) / (b - a)).toBeCloseTo(35 / 4);
    expect(await page.locator(".point").evaluateAll((all) => all.map((each) => each.lastChild.classList[0]))).toEqual([
      "median",
      "median",
      "open",
    ]);
    expect(await page.locator(".point .seed").count()).toBe(15);
    expect(await reader.texts("tr:has(.open-outage) .name")).toEqual(["session.timeout.ms=45000"]);
    expect(await column("#comparison", 3)).toEqual(["1", "2", "3"]);
    await page.hover(".point .median");
    expect(await text(".tip")).toMatch(/timeout.ms: 6 s.*delay: [\d.]+ s.*From [\d.]+ s to [\d.]+ s over 5 seeds/s);
    await page.selectOption("#metric", "recoveryMs.max");
    await reader.reload();
    await page.hover(".point .open");
    expect(await text(".tip")).toMatch(/Longest recovery: unknown.*never ended in 5 of 5 runs/s);
  });

  test("a count that differs between seeds has its mean, and the share of runs in which it happened", async () => {
    await open("pauses");
    const { mean, shareAboveZero } = resultOf("pauses", "comparison.json").cells[0].metrics["evictions.sessionTimeout"];
    expect(shareAboveZero > 0 && shareAboveZero < 1).toBe(true);
    const position = (await reader.texts("#means th")).indexOf("Evicted by session, mean") + 1;
    expect(await column("#means", position)).toEqual([
      `${Number(mean.toPrecision(3))}(${Math.round(100 * shareAboveZero)}%)`,
    ]);
  });

  test("a row beyond the twelfth leads to its run and back to that row", async () => {
    await open("manyRows");
    await click("record=14ms", "link");
    await soon(() => text("h1")).toBe("crash: members.worker.app.record=14ms, seed 1");
    expect(await reader.writtenOn("What each member")).toContain("worker-2");
    await click("Comparison", "link");
    await soon(() => reader.focusedId()).toBe("row-row14-seed1");
  });

  test("of more than 500 runs it holds the first seed, and names a folder from which another's page is made", async () => {
    await open("manySeeds");
    expect(await reader.texts("#comparison .seeds a")).toEqual(["1"]);
    const [, folder] = /no room for 500 runs\. .*rebalance-lab report (\S+)/.exec(await text("#comparison"));
    expect((await bench.run("report", join("manySeeds", folder))).code).toBe(0);
  });

  test("any two runs stand side by side, and Show on timeline goes to the finding's own run", async () => {
    await page.setViewportSize({ width: 900, height: 700 });
    await open("sweep");
    await page.selectOption("#choose-first", "row3-seed4");
    await page.selectOption("#choose-second", "row1-seed5");
    await click("Show side by side");
    await soon(() => reader.texts("#timeline h3")).toEqual([
      "session.timeout.ms=45000, seed 4",
      "session.timeout.ms=6000, seed 5",
    ]);
    await page.click("#finding-1-crash-show");
    await soon(() => reader.focusedId()).toBe("timeline-1");
    expect(await page.locator("#timeline-1 .highlight, #timeline-0 .highlight").count()).toBe(1);
    const { y } = await page.locator("#timeline-1 .highlight").boundingBox();
    expect(y > 0 && y < 250).toBe(true);
  });

  test("runs side by side have one scale, and users' names stay text and out of the address", async () => {
    await open("hostile");
    for (const place of [".top", "#comparison .sets", "#comparison tbody", "#sweep", "#choose-first"])
      expect((await reader.texts(place)).join()).toContain(HOSTILE);
    await page.selectOption("#choose-first", "row1-seed1");
    await page.selectOption("#choose-second", "row4-seed1");
    await click("Show side by side");
    await page.click("#finding-1-crash-show");
    for (const place of ["#findings", ".timeline summary", "#worst", "#rebalances", "#figures"])
      expect(await text(place)).toContain(HOSTILE);
    expect(await page.locator("img").count()).toBe(0);
    expect(reader.address).toMatch(/^run=row1-seed1&run=row4-seed1&zoom=[\d.-]+&highlight=2~crash$/);
    await page.click("#zoom-reset");
    const axes = await page
      .locator(".timeline > .track:first-child canvas")
      .evaluateAll((all) => all.map((each) => each.toDataURL()));
    expect([axes.length, new Set(axes).size, await text("#range")]).toEqual([2, 1, "0 s to 30 s"]);
  });
});

describe("on paper", () => {
  /** The width of A4 within the page's margins, in pixels. */
  const PRINTABLE_WIDTH = 718;

  /** Prints to PDF, and describes the page as it was while it was printed. */
  async function print() {
    await page.evaluate(() =>
      addEventListener("beforeprint", () => {
        const all = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
        const inks = all("h1, p, td, th, h4, .badge").map((each) => getComputedStyle(each).color.match(/\d+/g));
        window.printed = {
          right: Math.max(...all("canvas, table, svg, .finding").map((each) => each.getBoundingClientRect().right)),
          lightestInk: Math.max(...inks.map(([red, green, blue]) => (+red + +green + +blue) / 3)),
          written: all("canvas").flatMap((canvas) => canvas.texts ?? []),
          members: all('canvas[aria-label^="What each member"]').flatMap((canvas) => canvas.texts),
          headings: all("th").map((each) => each.textContent),
          findings: all(".finding").length,
          messages: all(".messages li").length,
        };
      }),
    );
    await page.pdf({ format: "A4" });
    const printed = await page.evaluate(() => window.printed);
    expect(printed.right).toBeLessThanOrEqual(PRINTABLE_WIDTH);
    expect(printed.lightestInk).toBeLessThan(128);
    return printed;
  }

  test("a run has its whole timeline and every finding, in dark ink, and the screen is as it was afterwards", async () => {
    await page.emulateMedia({ colorScheme: "dark" });
    await open("tour", "zoom=10-20&rebalance=5");
    const { written, findings, messages, headings } = await print();
    expect(written).toEqual(expect.arrayContaining(["0 s", "45 s"]));
    expect(findings).toBe(resultOf("tour").findings.length);
    expect([findings > 4, messages > 10, headings.includes("Duplicates")]).toEqual([true, true, true]);
    expect(await reader.texts("#theme, #range, dialog[open] h2")).toEqual([
      "Light",
      "10 s to 20 s",
      "Rebalance 5: member joined",
    ]);
  });

  test("lanes that scroll on the screen are all there", async () => {
    await open("longNames");
    const { members } = await print();
    expect(new Set(members.filter((each) => /(west|east).*-\d+$/.test(each))).size).toBe(30);
  });

  test("a comparison has every column", async () => {
    await open("variants");
    const onScreen = await reader.texts("th");
    expect(onScreen.length).toBeGreaterThan(12);
    expect(new Set((await print()).headings)).toEqual(new Set(onScreen));
  });
});

describe("on a phone", () => {
  beforeEach(() => newTab(PHONE));

  async function expectInView(selector) {
    const edges = await page
      .locator(selector)
      .evaluateAll((all) =>
        all.map((each) => each.getBoundingClientRect()).flatMap(({ left, right }) => [left, right]),
      );
    expect([edges.length > 0, Math.min(...edges) >= 0, Math.max(...edges) <= 390]).toEqual([true, true, true]);
  }

  test("the names of a table's rows stay in view", async () => {
    await open("sweep");
    expect((await reader.texts("#comparison th")).slice(0, 2)).toEqual(["Row", "Rank"]);
    const scrolled = await page.locator("#comparison-table").evaluate((table) => {
      table.scrollTo({ left: 5000 });
      return table.scrollLeft;
    });
    expect(scrolled).toBeGreaterThan(300);
    await expectInView("main, #comparison .name, #comparison td:last-child");
  });

  test("long names stay distinguishable, a tap shows a tooltip, and the messages show their labels", async () => {
    await open("longNames");
    const labels = (await reader.writtenOn("What each member")).filter((each) => /^…?(west|east)…-\d+$/.test(each));
    expect(new Set(labels).size).toBe(24);
    await page.touchscreen.tap(...(await reader.pointOn("What each member", 0.8)));
    expect(await text(".tip")).toMatch(/^payments-settlement-east-ledger-consumer-1\s.*down/s);
    await expectInView("main, .tip");
    await expectInView("#rebalances .why");
    await page.getByRole("button", { name: "Rebalance 1:" }).tap();
    expect(await text("dialog")).toContain("REBALANCE_IN_PROGRESS");
    await expectInView("dialog .label, dialog .parties, dialog button");
  });
});

describe("the live view", () => {
  test("it shows a fault in progress, and an update keeps what the reader is doing and refreshes a dialog", async () => {
    const events = play(SLOW_REBALANCE).events;
    const server = new WatchServer("live");
    const feed = (untilMs) =>
      server.add(
        events.splice(
          0,
          events.findIndex(({ atMs }) => atMs > untilMs),
        ),
      );
    const advance = async (untilMs) => {
      const before = await text(".verdict");
      feed(untilMs);
      await soon(() => text(".verdict")).not.toBe(before);
    };
    const doing = () =>
      page.evaluate(() => ({
        selected: getSelection().toString(),
        focused: document.activeElement.id,
        timelineTop: Math.round(document.getElementById("timeline").getBoundingClientRect().top),
        lanesTop: document.querySelector(".lanes").scrollTop,
        tip: document.querySelector(".tip:not([hidden]) b")?.textContent,
      }));
    try {
      feed(15_000);
      await openReport(page, await server.listen());
      expect(await text(".finding")).toMatch(/^FAULT IN PROGRESS\s+since 12 s.*w-3 was paused/s);
      expect(await text("main")).not.toMatch(/ridden out|run ended/i);

      await page.locator("#timeline-0").focus();
      await page.evaluate(() => {
        scrollTo({ top: 400 });
        document.querySelector(".lanes").scrollTop = 70;
        getSelection().selectAllChildren(document.querySelector(".advice"));
      });
      await reader.tipAt("Who owned", 0.2);
      const before = await doing();
      expect(before).toMatchObject({
        selected: expect.stringMatching(/^There is no advice yet/),
        focused: "timeline-0",
        lanesTop: 70,
        tip: "a-0",
      });
      await advance(17_000);
      expect(await doing()).toEqual(before);

      await click("Rebalance 1:");
      await page.locator("#next").focus();
      expect(await text("dialog .chips")).toContain("unfinished");
      await advance(25_000);
      expect(await text("dialog")).toMatch(/took [\d.]+ s.*removed: session timeout/s);
      expect(await reader.focusedId()).toBe("next");
    } finally {
      await server.close();
    }
  });

  test("it follows a real run to its verdict, and keeps the reader's zoom", async () => {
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
      await soon(() => text(".verdict")).not.toBe(verdict);
      await soon(() => text("#rebalances")).toContain("member left");
      expect(await text("#range")).toBe(range);
    } finally {
      child.kill("SIGINT");
    }
    const { code, stdout } = await finished;
    expect([code, stdout.includes("\x1b"), stdout.includes("\r")]).toEqual([130, false, false]);
    await soon(() => text("#notice")).toContain("The run has ended");
    expect(await text("#verdict")).toContain("the run was interrupted");
  });
});
