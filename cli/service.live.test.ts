// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These are the placeholders of a records file.
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test, vi } from "vitest";
import { openScenario } from "../input/scenario/load.ts";
import { packagePath } from "../util/package.ts";
import { livingProcesses, Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const service = [process.execPath, packagePath("cli", "test-service.mjs")];
const feed = `"${service.join('" "')}" feed`;
const ORDERS =
  '{"key":"${id}","value":{"amount":1}}\n{"key":"${id}","value":{"amount":2}}\n{"key":"${id}","value":"poison"}';
const KILL = { at: "1s", when: "stable", do: "kill", target: "worker-1" };
bench.write("orders.jsonl", ORDERS);

function scenario(name: string, worker: object, changes: object = {}): string {
  const config = { "session.timeout.ms": 2_000, "heartbeat.interval.ms": 1_500 };
  const file = {
    duration: "1s",
    drain: "60s",
    warmup: 0,
    topics: {
      orders: { partitions: 2, backlog: 120, records: "orders.jsonl" },
      invoices: { partitions: 1 },
      "orders-dlt": { partitions: 1 },
    },
    coordinator: { "group.initial.rebalance.delay.ms": 0, "group.min.session.timeout.ms": 1_000 },
    members: { worker: { config, subscribe: "orders", ...worker } },
  };
  return bench.write(`${name}.yaml`, JSON.stringify({ ...file, ...changes }));
}

function linesOf(...path: string[]): string[] {
  return existsSync(join(...path)) ? (readFileSync(join(...path), "utf8").match(/.+/g) ?? []) : [];
}

/** The ids in the programs' own `done` lines. */
function printedIds(folder: string): string[] {
  const logs = readdirSync(join(folder, "members")).filter((file) => file.endsWith(".log"));
  const lines = logs.flatMap((file) => linesOf(folder, "members", file));
  return lines.flatMap((line) => /^done (\S+)$/.exec(line)?.[1] ?? []);
}

describe.concurrent("a service that knows nothing of the lab", () => {
  test("dead letters are done, and three consumers in a killed process are told apart", async () => {
    const done = { topics: ["invoices", "orders-dlt"], output: "^done" };
    const topics = {
      orders: { partitions: 6, backlog: 900, records: bench.write("moved.jsonl", ORDERS) },
      invoices: { partitions: 1 },
      "orders-dlt": { partitions: 1 },
    };
    const coordinator = { "group.initial.rebalance.delay.ms": 1_500, "group.min.session.timeout.ms": 1_000 };
    const timeline = [{ ...KILL, at: "4500ms" }];
    const file = scenario("good", { count: 2, done }, { duration: "5s", topics, coordinator, timeline });
    const { summary, folder } = await bench.play(file, "--", ...service, "produce", "three-consumers");
    expect(summary.metrics.records).toMatchObject({ skipped: 0, undecided: 0 });
    const printed = printedIds(folder);
    expect(summary.done).toMatchObject([
      { topic: "invoices", records: 600 },
      { topic: "orders-dlt", records: 300 },
      { kind: "output", records: 900, duplicates: printed.length - 900 },
    ]);
    expect(Object.keys(summary.assignment).sort()).toEqual(["worker-0/0", "worker-0/1", "worker-0/2"]);
    expect(summary.findings.filter(({ kind }) => kind === "crash").map(({ count }) => count)).not.toContain(3);

    rmSync(join(bench.folder, "moved.jsonl"));
    const [replayed] = openScenario(join(folder, "scenario.yaml")).resolve().scenario.topics;
    expect(replayed.records.map(({ value }) => value)).toEqual(['{"amount":1}', '{"amount":2}', "poison"]);
  });

  test("with --verify alone, the lost ids are those that the database lacks", async () => {
    const database = join(bench.folder, "database");
    const file = scenario("lossy", {});
    // The program drops every tenth record between its commit and its database.
    const verify = `awk 'NR % 10 != 1' ${database}`;
    const { summary, folder, code } = await bench.play(
      ...[file, "--verify", verify, "--", "env", `DATABASE=${database}`, ...service, "database"],
    );
    const missing = linesOf(folder, "members", "worker-0.log").flatMap((line) => /^done (\S+)/.exec(line)?.[1] ?? []);
    const verified = new Set(linesOf(folder, "verify.log"));
    const lost = linesOf(folder, "lost.jsonl").map((line) => JSON.parse(line).id);
    expect(lost.sort()).toEqual(missing.filter((id) => !verified.has(id)).sort());
    expect([code, summary.metrics]).toMatchObject([1, { delayMs: null, records: { duplicated: null, skipped: 12 } }]);
  });

  test("a feed's records are judged by their keys, and a key that identifies nothing is undecided", async () => {
    const topics = { orders: { partitions: 1, id: "key" } };
    const file = scenario("fed", { done: { output: "^done" } }, { topics, duration: "6s" });
    const { summary, folder } = await bench.play(file, "--feed", feed, "--", ...service);
    expect(summary.metrics.records).toMatchObject({ processed: 300, duplicated: 0, skipped: 0, undecided: 1 });
    expect(JSON.parse(linesOf(folder, "undecided.jsonl")[0])).toMatchObject({ offset: 300, reason: "unusable-key" });
  });

  test("a program that ignores the scenario's session timeout fails every row of a comparison that sets one", async () => {
    const variants = {
      own: { members: { worker: { config: { "session.timeout.ms": null, "max.poll.records": 5 } } } },
    };
    const file = scenario("ignoring", {}, { variants });
    const { stdout } = await bench.run("compare", file, "--", ...service, "own-settings");
    expect(stdout).toMatch(/FAIL: base.*session.timeout.ms was 20000, not 2000.*--env 'NAME=\{session.timeout.ms\}'/);
    expect(stdout).not.toContain("FAIL: own");
    expect(stdout).toMatch(/own: classic protocol.* session 20 s.*; unverified: .*max.poll.records/);
  });

  test("a pool that only produces is pointed to --feed, and the other pool's records are still judged", async () => {
    const members = {
      worker: { done: { output: "^done" } },
      producer: { config: { "group.id": "other" } },
    };
    const topics = { orders: { partitions: 1, id: "key" } };
    const file = scenario("producing", {}, { topics, members, duration: "5s", drain: 0 });
    const { summary } = await bench.play(file, "--", ...service);
    expect(summary.reasons[0]).toMatch(/producer-0 never joined .* only produced to orders.*--feed/);
    expect(summary.metrics.records).toMatchObject({ processed: expect.any(Number), skipped: 0 });
  });
});

describe.concurrent("--feed and --verify", () => {
  const idle = scenario("idle", { count: 0 }, { duration: "100ms", drain: 0 });
  const marker = `600.${process.pid}`;

  test("a feed that fails ends the run with one line", async () => {
    const args = ["--set", "duration=10m", "--feed", `sleep ${marker}1 & echo no schema >&2; exit 3`];
    const { code, summary } = await bench.play(idle, ...args, "--", "true");
    expect([code, summary.reasons[0]]).toEqual([
      1,
      "--feed ended with exit code 3. The last line in feed.log: no schema",
    ]);
    expect(livingProcesses().filter(({ command }) => command.includes(`${marker}1`))).toEqual([]);
  });

  test("Ctrl-C during --verify interrupts the run, and does not fail it", async () => {
    const run = bench.start("run", idle, "--json", "--verify", "touch verifying; sleep 600", "--", "true");
    await vi.waitFor(() => expect(existsSync(join(bench.folder, "verifying"))).toBe(true), 60_000);
    run.child.kill("SIGINT");
    const { code, stdout } = await run.finished;
    const { verdict, reasons } = JSON.parse(stdout);
    expect([code, verdict, reasons[0]]).toEqual([130, "disturbed", "--verify was interrupted."]);
  });

  test("a --verify that hangs is killed, and so is a feed that ignores SIGTERM", async () => {
    const args = ["--feed", `trap '' TERM; sleep ${marker}2`, "--verify", `sleep ${marker}2; true`];
    const { code, summary } = await bench.play(idle, ...args, "--verify-timeout", "200ms", "--", "true");
    expect([code, summary.reasons[0]]).toEqual([
      1,
      "--verify had not finished after 0.2 s, and was killed. --verify-timeout allows longer.",
    ]);
    expect(livingProcesses().filter(({ command }) => command.includes(`${marker}2`))).toEqual([]);
  });
});
