import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openWatch } from "../report/watch/watch.ts";
import { Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());
const read = (path) => readFileSync(join(bench.folder, path), "utf8");

function storedRun(name, log) {
  mkdirSync(join(bench.folder, name));
  bench.write(`${name}/events.jsonl`, log);
  return name;
}

beforeAll(async () => {
  const file = bench.write(
    "odd.yaml",
    `duration: 20s
topics: { a: { partitions: 2, rate: 10 } }
members: { w: { count: 2, config: { group.id: "=1+1\\e[2J" } } }
timeline: [{ at: 10s, do: stop, target: w-1 }]`,
  );
  expect((await bench.run("run", file, "--sim", "--out", "whole")).code).toBe(0);
});

test("report rebuilds the same files, and exports names as text", async () => {
  const files = ["whole/summary.json", "whole/report.html"];
  const before = files.map(read);
  for (const file of files) rmSync(join(bench.folder, file));
  const { code, stdout } = await bench.run("report", "whole", "--csv");
  expect(code).toBe(0);
  expect(files.map(read)).toEqual(before);
  expect(stdout).not.toContain("\x1b");
  expect(read("whole/series.csv")).toMatch(/^sim,'=1\+1\\u001b\[2J,[\d.]+,lag,\d+$/m);
  expect(read("whole/rebalances.csv")).toMatch(/^sim,'=1\+1\\u001b\[2J,2,.*member-left,w-1/m);
});

test("a log with a torn last line is read, and not trusted", async () => {
  const log = read("whole/events.jsonl");
  const torn = storedRun("torn", log.slice(0, log.indexOf("\n", log.length / 2) - 5));
  const { code, stdout } = await bench.run("report", torn, "--json");
  expect(code).toBe(3);
  expect(JSON.parse(stdout).reasons).toEqual(["the log ends before the run did"]);
  expect(read("torn/report.html")).toContain("<!doctype html>");
});

test("stored results are never replaced, by worse ones or by any others", async () => {
  const log = read("whole/events.jsonl");
  const folder = storedRun("kept", log);
  await bench.run("report", folder, "--csv");
  const files = ["summary.json", "report.html", "series.csv"].map((file) => `kept/${file}`);
  const before = files.map(read);
  for (const [share, copy] of [
    [0.5, 2],
    [0.5, 2],
    [0.7, 3],
  ]) {
    bench.write("kept/events.jsonl", log.slice(0, log.length * share));
    const { stdout } = await bench.run("report", folder, "--csv");
    expect(stdout).toContain(`report.${copy}.html`);
    expect(JSON.parse(read(`kept/summary.${copy}.json`)).verdict).toBe("disturbed");
    expect(files.map(read)).toEqual(before);
  }
});

test.each([
  ["is no run's folder", () => "."],
  ["holds no event", () => storedRun("empty", "")],
  ["line 2 is no event", () => storedRun("damaged", read("whole/events.jsonl").replace("\n", "\nnull\n"))],
  ["from line 1 on", () => storedRun("senseless", read("whole/events.jsonl").replace('"coordinator":{', '"other":{'))],
  ["does not begin with run-started", () => storedRun("headless", read("whole/events.jsonl").replace(/.*\n/, ""))],
])("bad input: %s", async (message, folder) => {
  expect(await bench.run("report", folder())).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test("--watch needs a live run", async () => {
  expect(await bench.run("run", "tour", "--sim", "--watch")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--watch"),
  });
});

test("the live view answers only its own page, and ends with the run", async () => {
  const watch = await openWatch("odd", expect.unreachable);
  const status = (headers) =>
    new Promise((resolve, reject) =>
      request(watch.url, { headers }, (reply) => resolve(reply.resume().statusCode))
        .on("error", reject)
        .end(),
    );
  expect(await status({ origin: new URL(watch.url).origin })).toBe(200);
  expect(await status({ origin: "http://example.test" })).toBe(403);
  expect(await status({ origin: "null" })).toBe(403);
  expect(await status({ host: "localhost.example.test" })).toBe(403);
  const updates = await fetch(`${watch.url}updates`);
  for (const line of read("whole/events.jsonl").trimEnd().split("\n")) watch.event(JSON.parse(line));
  await watch.close();
  expect(await updates.text()).toContain("event: ended\ndata: ");
  await expect(status({})).rejects.toThrow("ECONNREFUSED");
});
