import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { packagePath } from "../util/package.ts";
import { effectOn } from "./faults.ts";

test("a new kind of fault does not compile until it is in the table", () => {
  const cwd = mkdtempSync(join(tmpdir(), "rebalance-lab-faults-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const name of ["model", "protocol", "util", "package.json"])
    cpSync(packagePath(name), join(cwd, name), { recursive: true });
  symlinkSync(packagePath("node_modules"), join(cwd, "node_modules"));
  const config = { extends: packagePath("tsconfig.json"), include: [], files: ["model/faults.ts"] };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify(config));
  const compile = () => spawnSync(packagePath("node_modules", ".bin", "tsc"), { cwd, encoding: "utf8" });
  expect(compile()).toMatchObject({ status: 0, stdout: "" });

  const scenario = join(cwd, "model", "scenario.ts");
  writeFileSync(scenario, readFileSync(scenario, "utf8").replace('{ do: "pause" }', '$& | { do: "overheat" }'));
  expect(compile().stdout).toMatch(/^model\/faults\.ts.*Property 'overheat' is missing/);
}, 60_000);

test.each([
  ["coordinator", ["stops", "none", "none"]],
  ["data", ["none", "none", "stops"]],
  ["all", ["stops", "none", "stops"]],
])("isolating the link %s stops only what uses it", (link, effects) => {
  const fault = { do: "isolate", link, direction: "both" };
  expect(["heartbeats", "polling", "fetching"].map((activity) => effectOn(activity, fault))).toEqual(effects);
});
