import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Kafka, logLevel } from "kafkajs";
import { afterAll, describe, expect, test, vi } from "vitest";
import { BadInput, runScenario, startLab } from "../library/index.ts";
import { packagePath } from "../util/package.ts";
import { Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

async function consume(bootstrap: string, clientId: string) {
  const kafka = new Kafka({ brokers: [bootstrap], clientId, logLevel: logLevel.NOTHING });
  const consumer = kafka.consumer({
    groupId: "g",
    sessionTimeout: 6_000,
    heartbeatInterval: 200,
    maxWaitTimeInMs: 100,
  });
  await consumer.subscribe({ topics: ["orders"] });
  await consumer.run({ eachMessage: async () => {} });
  return consumer;
}

describe.concurrent("a standing lab", () => {
  test("serve records a client, refuses a second lab its port, and writes its results on Ctrl-C", async () => {
    const flags = ["--topic", "orders:3:50", "--set", "group.initial.rebalance.delay.ms=0", "--out", "served"];
    const { child, printed, finished } = bench.start("serve", "--port", "0", "--watch", ...flags);
    try {
      const [, port = ""] = /Kafka clients: 127.0.0.1:(\d+)/.exec(await printed("Ctrl-C")) ?? [];
      const reading = printed("mine reads orders 0, 1, 2");
      const consumer = await consume(`127.0.0.1:${port}`, "mine");
      await reading;
      const second = await bench.run("serve", "--port", port);
      expect(second).toMatchObject({
        code: 2,
        stderr: `Cannot listen for Kafka clients on 127.0.0.1:${port}: the port is taken.\n`,
      });
      expect(readdirSync(join(bench.folder, "runs"))).toEqual([]);
      await consumer.disconnect();
    } finally {
      child.kill("SIGINT");
    }
    const { stdout } = await finished;
    expect(stdout).toMatch(/Rebalances +2 \(member-joined 1, member-left 1\)/);
    expect(stdout).not.toContain("interrupted");
    expect(existsSync(join(bench.folder, "served", "report.html"))).toBe(true);
  });

  test("a named client keeps its address through a restart of the coordinator", async () => {
    const coordinator = { "group.initial.rebalance.delay.ms": 0 };
    const lab = await startLab({ topics: { orders: { partitions: 2, rate: 20 } }, coordinator, network: "embedded" });
    try {
      const first = await consume(await lab.bootstrapFor("a"), "same");
      await vi.waitFor(async () => expect((await lab.summary()).metrics.commits.accepted).toBeGreaterThan(0), 30_000);
      await lab.inject({ do: "restart", target: "coordinator", signal: "kill" });
      const recovered = { unrecovered: 0, recoveryMs: { min: expect.any(Number) } };
      await vi.waitFor(async () => expect((await lab.summary()).metrics).toMatchObject(recovered), 30_000);
      const second = await consume(await lab.bootstrapFor("b"), "same");
      expect(Object.keys((await lab.stable("g", { members: 2 })).assignment).sort()).toEqual(["a", "b"]);
      await Promise.all([first.disconnect(), second.disconnect()]);
    } finally {
      await lab.close();
    }
  });

  test("the library says what is wrong", async () => {
    await expect(startLab({ topics: { orders: { partitions: 0 } } })).rejects.toThrow(/^topics: partitions/);
    await expect(startLab({ port: 70_000 })).rejects.toThrow(BadInput);
    await expect(startLab({ port: -1 })).rejects.toThrow("a port is a whole number up to 65535.");
    const lab = await startLab({ network: "embedded" });
    await expect(lab.inject({ do: "isolate", target: "a" })).rejects.toThrow('unknown client "a"');
    await expect(lab.inject({ do: "kill", target: "a" })).rejects.toThrow("the lab did not start");
    await expect(lab.stable("g", { timeoutMs: 10 })).rejects.toThrow("it has no members");
    const waiting = expect(lab.stable("g")).rejects.toThrow("The lab is closed.");
    expect(await lab.close()).toBe(await lab.close());
    await waiting;
  });
});

test("a scenario runs from code", async () => {
  expect(await runScenario("crash", { sim: true })).toMatchObject({ verdict: "pass", mode: "sim" });
  await expect(runScenario("crash", { sim: true, set: { duration: "5s" } })).rejects.toThrow(BadInput);
});

test("the library's types need no other package", () => {
  for (const part of ["package.json", "dist/types"])
    cpSync(packagePath(part), join(bench.folder, "node_modules", "rebalance-lab", part), { recursive: true });
  const use = `import { startLab } from "rebalance-lab";
    const lab = await startLab({ topics: { orders: { partitions: 1 } } });
    export const skipped: number | null = (await lab.close()).metrics.records.skipped;
    // @ts-expect-error
    await lab.inject({ do: "latency", target: "a" });`;
  const flags = ["--noEmit", "--strict", "--module", "nodenext", bench.write("use.mts", use)];
  const tsc = packagePath("node_modules", "typescript", "bin", "tsc");
  expect(execFileSync(process.execPath, [tsc, ...flags], { cwd: bench.folder, encoding: "utf8" })).toBe("");
});
