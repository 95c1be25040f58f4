// Whole searches through the command line. They take too much CPU time for `npm test`.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { Workbench } from "../cli/testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const LOAD = "--replicas 2 --partitions 2 --rate 4 --record p50=8ms,p99=40ms,max=1s --names fresh".split(" ");
const CONFIG = `\uFEFFKAFKA_GROUP_ID=orders\r
KAFKA_MAX_POLL_RECORDS="500"\r
KAFKA_SASL_JAAS_CONFIG='PlainLoginModule required password="hunter2";'\r
`;

it("advises on a pasted config in its own format, fails --check on a missed goal, and keeps its secret", async () => {
  const flags = ["--per-week", "deploy=3,crash=0", "--check", "--out", "out"];
  const { child, finished } = bench.start("advise", "-", ...LOAD, ...flags);
  child.stdin?.end(CONFIG);
  const { code, stdout, stderr } = await finished;
  expect(code).toBe(1);
  expect(stdout).toMatch(/heartbeat.interval.ms +3000 +default\n.*\n +max.poll.records +500 +given/);
  expect(stdout).toContain("Ignored: KAFKA_SASL_JAAS_CONFIG");
  expect(stdout).toContain("\nKAFKA_MAX_POLL_RECORDS=100\n");
  expect(stdout).toMatch(/deploy +3 +every replica is replaced.*\n +scale-out +2 /);

  const files = readdirSync(join(bench.folder, "out"));
  const read = (file: string): string => readFileSync(join(bench.folder, "out", file), "utf8");
  expect(files).toEqual(expect.arrayContaining(["report.html", "deploy.yaml", "limit-pause.yaml", "rollout.yaml"]));
  expect([stdout, stderr, ...files.map(read)].join()).not.toContain("hunter2");
  expect(JSON.parse(read("advice.json")).plans[0].missed).toEqual(["no eviction while records take 1 s"]);
});

it("takes the group and the timeline from a scenario, and prints Markdown", async () => {
  const scenario = `duration: 40s
topics: { orders: { partitions: 2, rate: 4 } }
members: { worker: { count: 2, client: librdkafka, startup: 3s, app: { record: { p50: 5ms, p99: 50ms } } } }
timeline: [{ at: 10s, do: restart, target: worker-0 }]
`;
  const flags = ["--per-week", "deploy=0,scale-out=0,slowdown=0", "--check", "--markdown"];
  const { code, stdout } = await bench.run("advise", bench.write("mine.yaml", scenario), ...flags);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^### Advice on mine\.yaml\n\n.*Today's config meets every goal/);
  expect(stdout).toContain("| timeline: longest delay |");
  expect(stdout).toMatch(/```\ngroup.instance.id=\$\{HOSTNAME\}\n```/);
});

it("deploys as the scenario's rollout does, and warns of a group that is almost at its limit", async () => {
  const scenario = `duration: 40s
topics: { orders: { partitions: 2, rate: 2 } }
members: { worker: { count: 2, client: kafkajs, startup: 1s, app: { record: { p50: 899ms, p99: 901ms } } } }
timeline: [{ at: 10s, do: rollout, target: worker, maxUnavailable: 2, grace: 5s }]
`;
  const flags = ["--per-week", "crash=0,scale-out=0,slowdown=0,timeline=0", "--markdown"];
  const { stdout } = await bench.run("advise", bench.write("full.yaml", scenario), ...flags);
  expect(stdout).toMatch(/a StatefulSet, 2 at a time.*has 5 s to stop/s);
  expect(stdout).toMatch(/The busiest member uses (89|90|91)% of its capacity/);
});
