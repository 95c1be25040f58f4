import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Workbench } from "../cli/testing.ts";
import { packagePath } from "../util/package.ts";
import { condaBinDir } from "./conda.ts";

const bench = new Workbench();
const clone = join(bench.folder, "clone");
const README = readFileSync(packagePath("README.md"), "utf8");
const FROM_GIT = /^```sh\n(npm config set allow-git.*?)^```/ms.exec(README)?.[1] ?? "false";

/** A shell in a new project, with these folders first on its PATH. */
function shellIn(name, ...binDirs) {
  const cwd = join(bench.folder, name);
  mkdirSync(cwd, { recursive: true });
  // The npm that runs these tests passes its settings and its own folders on.
  const inherited = Object.entries(process.env).filter(([key]) => !/^npm_(?!config_registry)/.test(key));
  const env = { ...Object.fromEntries(inherited), PATH: [...binDirs, process.env.PATH].join(delimiter) };
  return async (script) => (await promisify(execFile)("sh", ["-ec", script], { cwd, env })).stdout;
}

const projects = {};

// What is committed is what users get. Packing in a clone also leaves this checkout's dist/ alone.
beforeAll(async () => {
  const [node24, node26] = [await condaBinDir("nodejs=24", "node"), await condaBinDir("nodejs=26", "node")];
  await shellIn("npm-12", node24)("npm install --prefix . npm@12");
  const npm12 = join(bench.folder, "npm-12", "node_modules", ".bin");
  await promisify(execFile)("git", ["clone", packagePath(), clone]);
  await shellIn("clone", npm12, node26)("npm ci && npm pack --pack-destination ..");
  const tarball = readdirSync(bench.folder).find((file) => file.endsWith(".tgz"));

  projects.packed = shellIn("packed");
  projects.npm12 = shellIn("git-npm-12", npm12, node24);
  projects.npm11 = shellIn("git-npm-11", node26);
  const fromGit = `npm init --yes\n${FROM_GIT.replace(/git\+\S+/, `git+${pathToFileURL(clone)}`)}`;
  await Promise.all([
    projects.packed(`npm init --yes && npm install ../${tarball}`),
    // The user's own CI installs again, from the lock file.
    projects.npm12(`${fromGit}\nnpm ci`),
    projects.npm11(fromGit),
  ]);
});
afterAll(() => bench.remove());

test("the projects have the versions of Node and npm that they stand for", async () => {
  expect(await projects.npm12("node --version; npm --version")).toMatch(/^v24\..*\n12\./);
  expect(await projects.npm11("node --version; npm --version")).toMatch(/^v26\..*\n11\./);
});

test("a seed gives the same figures on every version of Node", async () => {
  const simulate = "npx --no rebalance-lab run rolling-deploy --sim --json";
  const [first, ...others] = await Promise.all(
    Object.values(projects).map(async (shell) => JSON.parse(await shell(simulate)).metrics),
  );
  expect(first.rebalances).toBeGreaterThan(0);
  expect(others).toEqual([first, first]);
});

test.concurrent.each(["packed", "npm12", "npm11"])("`rebalance-lab run tour` works in the project %s", async (name) => {
  const stdout = await projects[name]("npx --no rebalance-lab run tour");
  expect(stdout).toMatch(/session timeout.*max\.poll.*Slow link.*ILLEGAL_GENERATION.*PASS.*Results: runs/s);
});
