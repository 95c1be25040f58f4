import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, describe, expect, test, vi } from "vitest";
import { childrenOf, livingProcesses, Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const EMBEDDED = ["--network", "embedded"];

function scenario(name, duration, timeline, rest = "") {
  return bench.write(
    `${name}.yaml`,
    `duration: ${duration}
topics: { a: { partitions: 4, rate: 40 } }
coordinator: { group.initial.rebalance.delay.ms: 300, group.min.session.timeout.ms: 1000 }
members:
  w:
    count: 2
    config: { session.timeout.ms: 3000, heartbeat.interval.ms: 1000 }
    app: { record: 2ms, commit: sync }
timeline: [${timeline}]
${rest}`,
  );
}

async function allEnd(processes) {
  const pids = processes.map(({ pid }) => pid);
  await vi.waitFor(() => expect(livingProcesses().filter(({ pid }) => pids.includes(pid))).toEqual([]), 20_000);
}

// On a busy machine a group can take three seconds to form, and a fault must not meet that.
describe.concurrent("live runs, side by side", () => {
  test("heartbeats go on while the main thread is blocked, and stop in a pause", async () => {
    const file = scenario(
      "threads",
      "12s",
      "{ at: 5s, do: stall, target: w-0, for: 5s }, { at: 5s, do: pause, target: w-1, for: 5s }",
    );
    const { code, summary, events } = await bench.play(file, ...EMBEDDED);
    expect([code, summary.mode, summary.network]).toEqual([0, "live", "embedded"]);
    expect(events.filter(({ type }) => type === "member-removed")).toMatchObject([
      { member: "w-1", reason: "session-timeout" },
    ]);
    const busy = events.filter((event) => event.member === "w-0" && event.atMs > 5_500 && event.atMs < 9_900);
    expect(new Set(busy.map((event) => event.api ?? event.type))).toEqual(new Set(["Heartbeat"]));
  });

  test("a short partition heals with no reconnect and no rebalance", async () => {
    const file = scenario("brief", "9s", "{ at: 5s, do: isolate, target: w-0, for: 1500ms }");
    const { metrics } = (await bench.play(file, ...EMBEDDED)).summary;
    expect([metrics.rebalances, metrics.disconnects]).toEqual([0, 0]);
    expect(metrics.heartbeatRttMs.max).toBeGreaterThan(400);
  });

  test("no acknowledged commit is lost when the coordinator is killed", async () => {
    const timeline =
      "{ at: 2s, do: stop, target: w }, { at: 3s, do: restart, target: coordinator, signal: kill }, { at: 4s, do: start, target: w }";
    const { summary } = await bench.play(scenario("durable", "5s", timeline, "drain: 20s"), ...EMBEDDED);
    expect([
      summary.verdict,
      summary.metrics.records.duplicated,
      summary.metrics.records.skipped,
      summary.metrics.lag.final,
    ]).toEqual(["pass", 0, 0, 0]);
  });
});

describe.concurrent("however a run ends, no process is left", () => {
  async function startPaused(out) {
    const run = bench.start(
      "run",
      scenario(out, "60s", "{ at: 1s, do: pause, target: w-0 }"),
      "--out",
      out,
      ...EMBEDDED,
    );
    await run.printed("GC pause");
    await vi.waitFor(() => expect(childrenOf(run.child).some(({ state }) => state.startsWith("T"))).toBe(true), 10_000);
    return { ...run, children: childrenOf(run.child) };
  }
  const summaryIn = (out) => JSON.parse(readFileSync(join(bench.folder, out, "summary.json"), "utf8"));

  test("Ctrl-C also writes the results so far", async () => {
    const { child, children, finished } = await startPaused("interrupted");
    child.kill("SIGINT");
    expect((await finished).code).toBe(130);
    expect(summaryIn("interrupted")).toMatchObject({
      verdict: "disturbed",
      reasons: expect.arrayContaining([expect.stringContaining("interrupted at")]),
    });
    expect(summaryIn("interrupted").durationMs).toBeGreaterThan(1_000);
    expect(readFileSync(join(bench.folder, "interrupted", "events.jsonl"), "utf8")).toMatch(
      /fault-started.*offsets-final.*run-ended/s,
    );
    await allEnd(children);
  });

  test("SIGKILL of the runner, while a member is paused", async () => {
    const { child, children } = await startPaused("killed");
    child.kill("SIGKILL");
    expect(children).toHaveLength(4);
    await allEnd(children);
  });

  test("a coordinator that dies unexpectedly is the lab's failure", async () => {
    const { children, finished } = await startPaused("orphaned");
    process.kill(children.find(({ command }) => command.includes("coordinator.cjs")).pid, "SIGKILL");
    expect((await finished).code).toBe(3);
    expect(summaryIn("orphaned").reasons[0]).toBe("The process of the coordinator ended unexpectedly: SIGKILL");
    await allEnd(children);
  });
});

describe("the command line", () => {
  test("a bad scenario exits 2 before anything starts", async () => {
    const file = scenario("typo", "9s", "{ at: 2s, do: kill, target: v-0 }");
    const { code, stderr } = await bench.run("run", file, "--out", "never");
    expect([code, existsSync(join(bench.folder, "never"))]).toEqual([2, false]);
    expect(stderr).toMatch(/^typo\.yaml:9: .*"v-0".*"w-0".*\n$/);
  });

  test("a missed expectation exits 1", async () => {
    const { code, summary } = await bench.play("crash", "--sim", "--set", "session.timeout.ms=7000");
    expect([code, summary.verdict]).toEqual([1, "fail"]);
  });

  test("an address that is no Toxiproxy is one clear line", async () => {
    const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    await once(server, "listening");
    const url = `http://127.0.0.1:${server.address().port}`;
    const { code, stderr } = await bench.run("run", "crash", "--toxiproxy", url);
    server.close();
    expect([code, stderr.trimEnd().split("\n")]).toEqual([3, [expect.stringContaining(url)]]);
  });

  test("results are never overwritten", async () => {
    const codes = await Promise.all([1, 2].map(async () => (await bench.run("run", "range-skew", "--sim")).code));
    const folders = readdirSync(join(bench.folder, "runs")).filter((name) => name.startsWith("range-skew"));
    expect([codes, folders.length]).toEqual([[0, 0], 2]);
    expect((await bench.run("run", "crash", "--sim", "--out", join("runs", folders[0]))).code).toBe(2);
  });

  test("`list` names the scenarios, and `show` prints one that can be played", async () => {
    expect((await bench.run("list")).stdout).toMatch(/^gc-pause +A pause/m);
    const copy = bench.write("mine.yaml", (await bench.run("show", "crash")).stdout);
    expect((await bench.play(copy, "--sim")).code).toBe(0);
  });

  test("a closed pipe ends the output, and not the run", async () => {
    const { child, finished } = bench.start("run", "crash", "--sim");
    child.stdout.destroy();
    expect(await finished).toMatchObject({
      code: 0,
      stderr: "Standard output was closed, so the rest is not shown.\n",
    });
  });
});
