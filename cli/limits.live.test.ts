// A machine that runs short. A limit on file size stands in for a full disk: it needs no root, and macOS has it too.

import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, describe, expect, test, vi } from "vitest";
import { childrenOf, Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const read = (...path: string[]) => readFileSync(join(bench.folder, ...path), "utf8");
const under = (setup: string, args: string) => bench.startAfter(setup, ...args.split(" ")).finished;
const oneLine = (pattern: RegExp) => expect.stringMatching(new RegExp(`^${pattern.source}[^\\n]*\\n$`));
/** Progress lines come when the machine is slow. */
const complaints = ({ code, stderr }) => [code, stderr.replace(/^Simulating .*\n/gm, "")];

function scenario(name: string, duration: string, pool: string, topic = "partitions: 2, rate: 1000"): string {
  return bench.write(
    `${name}.yaml`,
    `duration: ${duration}
topics: { t: { ${topic} } }
coordinator: { group.initial.rebalance.delay.ms: 0 }
members: { w: { ${pool} } }`,
  );
}
const SHORT = scenario("short", "1s", "count: 1");
const LONG = scenario("long", "100h", "count: 1");

/** Enough of its API for a run without faults: each proxy's address is its upstream's. */
async function standInToxiproxy() {
  const server = createServer(async (request, response) => {
    const proxy = request.method === "POST" ? await json(request) : null;
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify(proxy ? { ...proxy, listen: proxy.upstream, toxics: [] } : { version: "2.12.0" }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

describe.concurrent("a full disk", () => {
  test("ends a simulation, whose figures reach the screen and whose log can be read", async () => {
    const run = await under("ulimit -f 30", "run crash --sim --out full");
    expect(complaints(run)).toEqual([3, oneLine(/Cannot write full\/[\w.]+: file too large/)]);
    expect(run.stdout).toContain("Cannot write full/events.jsonl");
    expect((await bench.run("report", "full")).stdout).toContain("the log ends before the run did");
  });

  test("ends a live run", async () => {
    const run = await under(
      "ulimit -f 8",
      `run ${LONG} --network embedded --set topics.t.rate=0 --set members.w.count=3 --out live`,
    );
    expect(complaints(run)).toEqual([3, oneLine(/Cannot write live\/[\w.]+: file too large/)]);
    expect(run.stdout).toContain("Cannot write live/events.jsonl");
  });

  test("that is full from the start keeps a live run from beginning", async () => {
    const run = await under("ulimit -f 0", `run ${SHORT} --network embedded --out never`);
    expect(complaints(run)).toEqual([3, "Cannot write never/scenario.yaml: file too large\n"]);
    expect(readdirSync(join(bench.folder, "never"))).toEqual([]);
  });

  test("leaves a comparison its table and the runs that fitted", async () => {
    const run = await under("ulimit -f 200", `compare ${SHORT} --sim --vary duration=1s,20m --out grid`);
    expect([run.code, run.stdout]).toEqual([3, expect.stringMatching(/Cannot write grid\/2-.*: file too large/)]);
    expect(read("grid", "comparison.csv")).toContain(",pass,");
  });

  test("does not cost `report` the earlier report", async () => {
    await bench.run("run", SHORT, "--sim", "--out", "kept");
    // A page that is already the same would not be written again.
    bench.write("kept/report.html", "The page of an earlier release.");
    const files = () => readdirSync(join(bench.folder, "kept")).map((file) => [file, read("kept", file)]);
    const before = files();
    const run = await under("ulimit -f 30", "report kept");
    expect(complaints(run)).toEqual([3, oneLine(/Cannot write kept\/report.2.html: file too large/)]);
    const earlier = files().filter(([file]) => file !== "summary.2.json");
    expect([run.stdout.includes("PASS"), earlier]).toEqual([true, before]);
  });

  test("under standard output is the lab's failure", async () => {
    const run = await under("ulimit -f 1; exec >list.txt", "list");
    expect(complaints(run)).toEqual([3, oneLine(/Cannot write to standard output: EFBIG/)]);
  });

  test("under the coordinator's store ends the run, and names the folder", async () => {
    // Each commit stores 200 offsets, so the store is full long before the log, however slow the machine.
    const file = scenario(
      "commits",
      "10m",
      "count: 1, config: { max.poll.records: 1 }, app: { commit: sync }",
      "partitions: 200, backlog: 10000000",
    );
    const run = await under("ulimit -f 100", `run ${file} --network embedded --out store`);
    expect(run.code).toBe(3);
    expect(JSON.parse(read("store", "summary.json")).reasons[0]).toMatch(/cannot write its store .*EFBIG.*TMPDIR/);
  });
});

describe.concurrent.each(["run", "compare"])("%s", (command) => {
  test("refuses an --out that is a file, or lies below one", async () => {
    for (const out of [SHORT, `${SHORT}/below`]) {
      const run = await bench.run(command, SHORT, "--sim", "--out", out);
      expect(complaints(run)).toEqual([2, oneLine(/short\.yaml.* a file is in the way/)]);
    }
  });

  test("refuses an empty --out", async () => {
    expect(complaints(await bench.run(command, SHORT, "--sim", "--out", ""))).toEqual([2, oneLine(/--out is empty/)]);
  });

  // Root writes anywhere.
  test.skipIf(process.getuid?.() === 0)("refuses a read-only --out", async () => {
    const out = `${command}-read-only`;
    mkdirSync(join(bench.folder, out));
    chmodSync(join(bench.folder, out), 0o555);
    const run = await bench.run(command, SHORT, "--sim", "--out", out);
    expect(complaints(run)).toEqual([3, `Cannot write ${out}: permission denied\n`]);
  });

  test("refuses a live run that would run out of files", async () => {
    const run = await under(
      "ulimit -n 100",
      `${command} ${SHORT} --set members.w.count=20 --network embedded --out no`,
    );
    expect(complaints(run)).toEqual([
      2,
      oneLine(/.* 220 open files in the runner, and the limit is 100.*ulimit -n 440.*--sim/),
    ]);
    expect(existsSync(join(bench.folder, "no"))).toBe(false);
  });

  test("keeps the results when Toxiproxy dies unexpectedly", async () => {
    const toxiproxy = await standInToxiproxy();
    const url = `http://127.0.0.1:${toxiproxy.address().port}`;
    const out = `${command}-unproxied`;
    const { finished } = bench.start(command, LONG, "--toxiproxy", url, "--out", out);
    const log = command === "run" ? [out, "events.jsonl"] : [out, "1-base-seed-1", "events.jsonl"];
    await vi.waitFor(() => expect(read(...log)).not.toBe(""), 60_000);
    toxiproxy.close().closeAllConnections();
    const { code, stdout } = await finished;
    expect([code, stdout]).toEqual([3, expect.stringContaining(`Toxiproxy at ${url} stopped answering`)]);
    expect(read(out, "report.html")).toContain("</html>");
  });

  test("keeps a simulation's results at Ctrl-C", async () => {
    const out = `${command}-interrupted`;
    const { child, finished } = bench.start(command, LONG, "--sim", "--set", "members.w.count=50", "--out", out);
    const files = () => readdirSync(join(bench.folder, out), { recursive: true }).join();
    await vi.waitFor(() => expect(files()).toContain("events.jsonl"), 60_000);
    child.kill("SIGINT");
    const { code, stdout } = await finished;
    expect([code, stdout.includes("the run was interrupted at"), files().includes("report.html")]).toEqual([
      130,
      true,
      true,
    ]);
  });
});

describe.concurrent("other ends", () => {
  test("a closed pipe costs `compare` and `report` only their output", async () => {
    for (const args of [`compare ${SHORT} --sim --out piped`, "report piped/1-base-seed-1"]) {
      const { child, finished } = bench.start(...args.split(" "));
      child.stdout.destroy();
      expect(complaints(await finished)).toEqual([0, oneLine(/Standard output was closed/)]);
    }
    expect(read("piped", "1-base-seed-1", "report.html")).toContain("</html>");
  });

  test("a scratch folder that cannot be made is named", async () => {
    const run = await under("export TMPDIR=missing", `run ${SHORT} --network embedded`);
    expect(complaints(run)).toEqual([3, oneLine(/Cannot write in missing \(TMPDIR\)/)]);
  });

  test("a coordinator that dies unexpectedly costs `compare` one run", async () => {
    const args = `compare ${SHORT} --vary duration=10m,1s --network embedded --out orphaned`;
    const { child, finished } = bench.start(...args.split(" "));
    await vi.waitFor(() => expect(read("orphaned", "1-duration=10m-seed-1", "events.jsonl")).not.toBe(""), 60_000);
    process.kill(childrenOf(child).find(({ command }) => command.includes("coordinator.cjs")).pid, "SIGKILL");
    const { code, stdout } = await finished;
    expect([code, stdout]).toEqual([3, expect.stringContaining("the coordinator ended unexpectedly")]);
    expect(read("orphaned", "comparison.csv").trimEnd().split("\n")).toHaveLength(3);
  });

  test("a simulation that outgrows the heap ends with its results, and `report` says so too", async () => {
    const stormy = "count: 2, config: { max.poll.interval.ms: 1000 }, app: { onAssign: 3s }";
    const file = scenario("storm", "100h", stormy, "partitions: 5000, rate: 0");
    const heap = (mib: number) => `export NODE_OPTIONS=--max-old-space-size=${mib}`;
    const run = await under(heap(100), `run ${file} --sim --out storm`);
    expect(complaints(run)).toEqual([3, ""]);
    expect(JSON.parse(read("storm", "summary.json")).reasons[0]).toMatch(/^The simulation outgrew the 50 MiB/);
    expect(complaints(await under(heap(40), "report storm"))).toEqual([3, oneLine(/storm\/events.jsonl outgrew/)]);
  });
});
