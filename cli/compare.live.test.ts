import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import type { Comparison } from "../analysis/metrics/comparison.ts";
import { openScenario } from "../input/scenario/load.ts";
import { play } from "../runner/testing.ts";
import { Workbench } from "./testing.ts";

/** Ctrl-C is pressed once standard error holds `interruptAt`. */
async function compare(args: string, interruptAt?: string) {
  const bench = new Workbench();
  onTestFinished(() => bench.remove());
  const { child, finished } = bench.start("compare", ...args.split(" "), "--out", "out");
  child.stderr?.on("data", (text) => interruptAt && text.includes(interruptAt) && child.kill("SIGINT"));
  return { ...(await finished), out: join(bench.folder, "out") };
}

it("leaves a folder for which report points to the runs inside", async () => {
  const bench = new Workbench();
  onTestFinished(() => bench.remove());
  await bench.run("compare", "crash", "--sim", "--variant", "base", "--out", "out");
  expect(await bench.run("report", "out")).toMatchObject({ code: 2, stderr: expect.stringContaining("a comparison") });
});

it("gives on several threads what each run gives alone", async () => {
  const { stdout, code, out } = await compare(
    "detection-latency --sim --json --seeds 3 --set duration=30m --set topics.orders.rate=1 --vary session.timeout.ms=6000,9000",
  );
  const { cells }: Comparison = JSON.parse(stdout);
  expect([code, existsSync(join(out, "report.html"))]).toEqual([0, true]);
  expect(cells.map(({ runs }) => runs.map(({ summary }) => summary.seed).join())).toEqual(["1,2,3", "1,2,3"]);
  for (const { values, runs } of cells) {
    for (const { folder, summary, samples } of runs) {
      const set = ["duration=30m", "topics.orders.rate=1", `session.timeout.ms=${values["session.timeout.ms"]}`];
      const { metrics } = play(openScenario("detection-latency").text, { set, seed: summary.seed }).summary;
      expect(summary.metrics).toEqual(metrics);
      expect(samples.detectionMs).toEqual([[metrics.detectionMs.max, 1]]);
      expect(JSON.parse(readFileSync(join(out, folder, "summary.json"), "utf8"))).toEqual(summary);
    }
  }
});

it("exits with 1 when a run fails, and prints a CSV row for each", async () => {
  const { stdout, stderr, code } = await compare(
    "gc-pause --variant base --variant patient --sim --csv --set session.timeout.ms=20000",
  );
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /^scenario,variant,seed,mode,.*\ngc-pause,base,1,sim,virtual,fail,.*\n.*patient,1,sim,virtual,pass/,
  );
  expect(stderr).toContain("FAIL: base, seed 1");
});

it("plays nothing when its last cell is bad", async () => {
  const { code, out } = await compare("gc-pause --vary heartbeat.interval.ms=1000,7000");
  expect([code, existsSync(out)]).toEqual([2, false]);
});

it("says how long a live comparison takes, and keeps the runs before a Ctrl-C", async () => {
  const small = "--network embedded --set timeline=null --set members.worker.count=1";
  const { stdout, stderr, code, out } = await compare(`crash ${small} --vary duration=1s,10m`, "[2/2]");
  expect(stderr).toMatch(/^Playing 2 runs live, one at a time, will take about 10 min/);
  expect(code).toBe(130);
  expect(stdout).toMatch(/^1s +live +1 /m);
  const { cells }: Comparison = JSON.parse(readFileSync(join(out, "comparison.json"), "utf8"));
  expect(cells[0]?.runs[0]?.summary.durationMs).toBeGreaterThanOrEqual(1000);
});
