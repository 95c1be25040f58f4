import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { Workbench } from "./testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

const SCENARIO = `duration: 20s
topics: { orders: { partitions: 2, rate: 10 } }
members: { worker: { count: 2 } }
timeline: [{ at: 10s, do: stop, target: worker-1 }]
expect: { rebalances: 1, failedMembers: 0 }
variants: { strict: { expect: { rebalances: 0 } } }
`;
const read = (file: string): string => readFileSync(join(bench.folder, file), "utf8");

test("run prints only Markdown, and writes a JUnit case for each expectation", async () => {
  const file = bench.write("a<b.yaml", SCENARIO);
  const flags = ["--sim", "--variant", "strict", "--markdown", "--junit", "reports/run.xml"];
  const { code, stdout } = await bench.run("run", file, ...flags);
  expect(code).toBe(1);
  expect(stdout).toMatch(/^### a\\<b \(strict\): simulated.*\n\n❌ \*\*Fail\.\*\* 1 of 2 expectations met\./);
  expect(stdout).toContain("| Message delay | p50 ");
  expect(read("reports/run.xml")).toContain('<testsuite name="a&lt;b (strict)" tests="3" failures="1" errors="0">');
  expect(read("reports/run.xml")).toMatch(/name="expect rebalances">\s+<failure message=/);
});

test("compare has a suite for each row and seed, and says in Markdown which failed", async () => {
  const flags = ["--sim", "--seeds", "2", "--markdown", "--junit", "compare.xml"];
  const { code, stdout } = await bench.run("compare", bench.write("two.yaml", SCENARIO), ...flags);
  expect(code).toBe(1);
  expect(stdout).toMatch(/2 of 4 runs passed\.[\s\S]*FAIL: strict, seed 1[\s\S]*\| base \| sim \| 2 pass \|/);
  const suites = Array.from(read("compare.xml").matchAll(/suite name="(.+?)".*failures="(\d)"/g), (match) =>
    match.slice(1),
  );
  expect(suites).toEqual([
    ["two: base, seed 1", "0"],
    ["two: strict, seed 1", "1"],
    ["two: base, seed 2", "0"],
    ["two: strict, seed 2", "1"],
  ]);
});

test("a JUnit path that cannot be written is refused before the run", async () => {
  const { code, stdout, stderr } = await bench.run("run", "tour", "--junit", `${bench.write("plain", "")}/run.xml`);
  expect([code, stdout, stderr]).toEqual([3, "", expect.stringContaining("plain/run.xml")]);
});
