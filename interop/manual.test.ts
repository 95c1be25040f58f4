// Runs the manual's commands as they are printed, and checks what its text says about their results.
import { appendFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { start } from "../cli/test-process.ts";
import { deservesRetry, Workbench } from "../cli/testing.ts";
import { blocksOf, commandsOf, PAGES, textOf } from "../docs/testing.ts";
import { packagePath } from "../util/package.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const squeezed = (text) => text.trim().replace(/ +/g, " ");

/** A folder in which the lab is installed, and in which the page's commands are typed. */
function readerOf(page) {
  const cwd = join(bench.folder, page);
  const bin = join(cwd, "node_modules", ".bin");
  mkdirSync(bin, { recursive: true });
  symlinkSync(packagePath("dist", "cli.js"), join(bin, "rebalance-lab"));
  symlinkSync(packagePath("examples"), join(cwd, "examples"));
  // npx must never fetch a package in place of this one.
  const npx = { npm_config_yes: "false", npm_config_offline: "true", npm_config_local_prefix: cwd };
  const env = { ...process.env, ...npx, PATH: [bin, process.env.PATH].join(delimiter) };
  const read = (...path) => readFileSync(join(cwd, ...path), "utf8");

  /** Also checks the output that the page shows for the command. */
  async function type({ line, shownOutput }) {
    const finished = await start("sh", ["-c", line], { cwd, env }).finished;
    for (const shown of shownOutput) expect(squeezed(finished.stdout)).toContain(squeezed(shown));
    const [, folder = ""] = /^Results.*: (\S+?)(?:\/report\.html)?$/m.exec(finished.output) ?? [];
    return { ...finished, folder, json: (name) => JSON.parse(read(folder, name)) };
  }

  /** Also checks the exit code. */
  async function typeAsPrinted(command) {
    const result = await type(command);
    expect(result.code, result.output).toBe(command.exitCode);
    return result;
  }

  return { cwd, commands: commandsOf(page), read, type, typeAsPrinted };
}

describe("the README", () => {
  const reader = readerOf("README.md");
  const [checkConfig, testService, replayIncident, ...others] = reader.commands;

  test("leaves no command untested: install.test.ts plays the tour", () => {
    expect(others).toEqual([]);
    expect(blocksOf(textOf("README.md"), "sh")).toContain("npm start\n");
    expect(JSON.parse(textOf("package.json")).scripts.start).toBe("node dist/cli.js run tour");
  });

  test("check my config, which is also the worked use of docs/advise.md", async () => {
    const [worked] = commandsOf("docs/advise.md");
    expect(worked.args).toEqual(checkConfig.args);
    expect(worked.shownOutput).toContain("max.poll.records=100");
    const { stdout, folder } = await reader.typeAsPrinted({ ...checkConfig, shownOutput: worked.shownOutput });
    expect(stdout).toMatch(/no eviction while records take 1 s +MISSED +met/);
    expect(existsSync(join(reader.cwd, folder, "deploy.yaml"))).toBe(true);
  });

  test("test my service, live", async () => {
    for (let attempt = 1; ; attempt++) {
      const { code, output, json } = await reader.type(testService);
      if (deservesRetry(json("summary.json"), attempt)) continue;
      expect(code, output).toBe(0);
      return expect(json("summary.json").metrics).toMatchObject({
        evictions: { sessionTimeout: 1 },
        records: { skipped: 0 },
      });
    }
  });

  test("replay my incident", async () => {
    const { json, folder } = await reader.typeAsPrinted(replayIncident);
    const { metrics, findings } = json("summary.json");
    expect(metrics.replicas.max).toBeGreaterThan(metrics.replicas.min);
    expect(metrics.livenessKills).toBeGreaterThan(0);
    expect(findings.map(({ kind }) => kind)).toContain("saturated-dependency");
    for (const name of ["events.jsonl", "report.html"]) expect(reader.read(folder, name)).not.toBe("");
  });
});

describe("the tutorial", () => {
  const reader = readerOf("docs/tutorial.md");
  const [tour, longerSession, comparison, ...ownScenario] = reader.commands;

  test("the tour goes as described, and a longer session removes an eviction but raises the delay", async () => {
    expect([tour, longerSession].map(({ shownOutput }) => shownOutput.length)).not.toContain(0);
    const first = await reader.typeAsPrinted(tour);
    const before = first.json("summary.json");
    expect(before.history.map(({ cause, startMs }) => [cause, Math.round(startMs / 500) / 2])).toEqual([
      ["session-timeout", 7],
      ["member-rejoined", 9.5],
      ["max-poll", 18],
      ["member-rejoined", 20.5],
      ["member-joined", 31],
      ["member-rejoined", 38.5],
    ]);
    expect(before.history[4].endMs).toBeCloseTo(36_000, -2);
    expect(before.metrics.errors.ILLEGAL_GENERATION).toBeGreaterThan(0);
    expect(before.findings.find(({ kind }) => kind === "long-pause").members).toEqual(["worker-1"]);
    expect(reader.read(first.folder, "report.html")).toContain("Show on timeline");

    const after = (await reader.typeAsPrinted(longerSession)).json("summary.json");
    expect(after.metrics.evictions.sessionTimeout).toBe(0);
    expect(after.metrics.delayMs.p99).toBeGreaterThan(before.metrics.delayMs.p99);
  });

  test("the row with the most rebalances ranks first, at the price of duplicates", async () => {
    expect(comparison.shownOutput).not.toEqual([]);
    const { cells } = (await reader.typeAsPrinted(comparison)).json("comparison.json");
    const medians = (path) => cells.map(({ metrics }) => metrics[path].median);
    const rebalances = medians("rebalances");
    expect(cells[rebalances.indexOf(Math.max(...rebalances))].rank).toBe(1);
    expect(cells[rebalances.indexOf(Math.min(...rebalances))].rank).toBe(4);
    const [eager, cooperative, eagerLonger, cooperativeLonger] = medians("records.duplicated");
    expect(Math.min(cooperative, cooperativeLonger)).toBeGreaterThan(Math.max(eager, eagerLonger));
  });

  test("a copy of a bundled scenario plays", async () => {
    expect(ownScenario).toHaveLength(2);
    for (const command of ownScenario) await reader.typeAsPrinted(command);
  });
});

test("the CI recipe passes, and fails once the config has a harmful line", async () => {
  const reader = readerOf("docs/ci.md");
  const [config, harmfulLine] = blocksOf(textOf("docs/ci.md"), "properties");
  writeFileSync(join(reader.cwd, "consumer.properties"), config);
  writeFileSync(join(reader.cwd, "deploy.yaml"), blocksOf(textOf("docs/ci.md"), "yaml")[0]);
  for (const command of reader.commands) await reader.typeAsPrinted(command);
  expect(reader.read("reports/deploy.xml")).not.toContain("<failure");
  expect(reader.read("deploy.md")).toContain("2 of 2 expectations met");
  expect(reader.read("advice.md")).toContain("max.poll.records");

  appendFileSync(join(reader.cwd, "consumer.properties"), harmfulLine);
  expect((await reader.type(reader.commands[0])).code).toBe(1);
  expect(reader.read("reports/deploy.xml")).toContain("<failure");
  expect(reader.read("deploy.md")).toContain("group.instance.id");
});

/** These comparisons each take several seconds. The tests in scenarios/ play every variant of their scenarios. */
const SLOW_TO_COMPARE = ["autoscaler-storm", "detection-latency", "gc-day", "protocol-shootout"];
const isSlow = ({ args }) => args[0] === "compare" && SLOW_TO_COMPARE.includes(args[1]);

describe("the simulations of the reference pages", () => {
  const pages = PAGES.filter((page) => !["README.md", "docs/tutorial.md", "docs/ci.md"].includes(page));
  const simulations = pages.flatMap((page) => {
    const reader = readerOf(page);
    return reader.commands
      .filter(({ args }) => args.includes("--sim") && !args[1].startsWith("runs/"))
      .filter((command) => !isSlow(command))
      .map((command) => [page, command.args.join(" "), reader, command]);
  });

  test.each(simulations)("%s: %s", async (_page, _args, reader, command) => {
    // A file that the reader is to save is the last scenario that the page has shown.
    const file = join(reader.cwd, command.args[1]);
    if (file.endsWith(".yaml") && dirname(file) === reader.cwd)
      writeFileSync(file, blocksOf(command.before, "yaml").at(-1));
    await reader.typeAsPrinted(command);
  });
});
