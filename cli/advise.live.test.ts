import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const LOAD = "--replicas 2 --partitions 2 --rate 4 --record p50=8ms,p99=40ms,max=1s --names fresh".split(" ");
const CONFIG = "KAFKA_GROUP_ID=orders\nKAFKA_MAX_POLL_RECORDS=500\n";

it("fails --check for a group that lacks capacity, and names the size that it needs", async () => {
  const load = "--replicas 3 --partitions 40 --rate 200 --record 80ms --check --json".split(" ");
  const { code, stdout } = await bench.run("advise", bench.write("c.env", CONFIG), ...load);
  expect([code, JSON.parse(stdout).needs]).toEqual([1, { replicas: 20, partitions: 40 }]);
});

it.each([
  ["--record 8", '--record is "8", but must be a duration with its unit'],
  ["--record p50=9ms,p99=2ms", "--record: p99 must be at least p50"],
  ["--replicas 0", "--replicas is 0"],
  ["--per-week deploys=2", 'did you mean "deploy"?'],
  ["--per-week deploy=0,crash=0,scale-out=0,slowdown=0", "leaves nothing to weigh"],
  ["--pool worker", "--pool is for a scenario"],
])("refuses %s", async (flag, message) => {
  const { code, stderr } = await bench.run("advise", bench.write("c.env", CONFIG), ...LOAD, ...flag.split(" "));
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});

it("shows the time left, and keeps what it has found on Ctrl-C", async () => {
  const load = "--replicas 60 --partitions 240 --rate 3000 --record 7ms --names stable --restart 5m".split(" ");
  const file = bench.write("big.properties", "group.id=orders\n");
  const { child, finished } = bench.start("advise", file, ...load, "--json", "--out", "interrupted");
  child.stderr?.on("data", (text) => / to go\. Ctrl-C/.test(text) && child.kill("SIGINT"));
  const { code, stdout } = await finished;
  expect(code).toBe(130);
  expect(JSON.parse(stdout)).toMatchObject({ verdict: "interrupted", soFar: [{ names: "stable" }] });
  expect(readdirSync(join(bench.folder, "interrupted"))).toEqual(["advice.json", "report.html"]);
});
