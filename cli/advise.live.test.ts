import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const LOAD = "--replicas 2 --partitions 2 --rate 4 --record 8ms --names fresh".split(" ");
const CONFIG = `\uFEFFKAFKA_GROUP_ID=orders\r
KAFKA_SESSION_TIMEOUT_MS="30000"\r
KAFKA_SASL_JAAS_CONFIG='PlainLoginModule required password="hunter2";'\r
`;

it("advises on a pasted config in its own format, and keeps its secret", async () => {
  const { child, finished } = bench.start("advise", "-", ...LOAD, "--out", "out");
  child.stdin?.end(CONFIG);
  const { code, stdout, stderr } = await finished;
  expect(code).toBe(0);
  expect(stdout).toMatch(/session.timeout.ms +30000 +given\n +heartbeat.interval.ms +3000 +default/);
  expect(stdout).toContain("Ignored: KAFKA_SASL_JAAS_CONFIG");
  expect(stdout).toContain("\nKAFKA_MAX_POLL_RECORDS=100\n");

  const files = readdirSync(join(bench.folder, "out"));
  const read = (file: string): string => readFileSync(join(bench.folder, "out", file), "utf8");
  expect(files).toEqual(expect.arrayContaining(["report.html", "deploy.yaml", "limit-pause.yaml", "rollout.yaml"]));
  expect([stdout, stderr, ...files.map(read)].join()).not.toContain("hunter2");
  expect(JSON.parse(read("advice.json")).breakingPoints).toMatchObject({ pauseMs: 26_900, restartMs: 0 });
});

it.each([
  ["--record 8", '--record is "8", but must be a duration with its unit'],
  ["--replicas 0", "--replicas is 0"],
  ["--rate fast", '--rate is "fast"'],
])("refuses %s", async (flag, message) => {
  const { code, stderr } = await bench.run("advise", bench.write("c.env", CONFIG), ...LOAD, ...flag.split(" "));
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
