import { execFile } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Workbench } from "../cli/testing.ts";
import { packagePath } from "../util/package.ts";

const bench = new Workbench();
const clone = join(bench.folder, "clone");
const exec = (cwd, command, ...args) => promisify(execFile)(command, args, { cwd });

async function install(name, source) {
  const project = join(bench.folder, name);
  mkdirSync(project);
  await exec(project, "npm", "init", "--yes");
  await exec(project, "npm", "install", source);
}

// What is committed is what users get. Packing in a clone also leaves this checkout's dist/ alone.
beforeAll(async () => {
  await exec(bench.folder, "git", "clone", packagePath(), clone);
  await exec(clone, "npm", "ci");
  await exec(clone, "npm", "pack", "--pack-destination", bench.folder);
  await install(
    "packed",
    join(
      bench.folder,
      readdirSync(bench.folder).find((file) => file.endsWith(".tgz")),
    ),
  );
  await install("git", `git+${pathToFileURL(clone)}`);
});
afterAll(() => bench.remove());

describe.concurrent("installed outside the checkout, `rebalance-lab run tour` works", () => {
  test.each(["packed", "git"])("from a %s source", async (name) => {
    const { stdout } = await exec(join(bench.folder, name), "npx", "--no", "rebalance-lab", "run", "tour");
    expect(stdout).toMatch(/session timeout.*max\.poll.*Slow link.*ILLEGAL_GENERATION.*PASS.*Results: runs/s);
  });
});
