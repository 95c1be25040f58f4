// Lints a scratch tree with the project's own configuration, one offence to a file.
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { packagePath } from "../util/package.ts";

const scratch = mkdtempSync(join(tmpdir(), "rebalance-lab-lint-"));
afterAll(() => rmSync(scratch, { recursive: true }));

/** Runs the command of `npm run lint` without the formatter. Returns its exit code, and the files with errors. */
function lint(files: Record<string, string>) {
  const cwd = mkdtempSync(join(scratch, "tree-"));
  for (const file of ["biome.json", ".gitignore", "scripts/pure-core.grit", "scripts/no-faults-in-symptoms.grit"])
    cpSync(packagePath(file), join(cwd, file));
  for (const [file, code] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), `${code}\n`);
  }
  const [, ...args] = JSON.parse(readFileSync(packagePath("package.json"), "utf8")).scripts.lint.split(" ");
  const flags = ["--formatter-enabled=false", "--reporter=github", "--max-diagnostics=none"];
  const { status, stdout } = spawnSync(packagePath("node_modules", ".bin", "biome"), [...args, ...flags], {
    cwd,
    encoding: "utf8",
  });
  const named = Array.from(stdout.matchAll(/,file=([^,]+),/g), ([, path]) => path.replace(/^.*\/tree-\w+\//, ""));
  return { status, faulted: [...new Set(named)].sort() };
}

function expectFaulted(forbidden: Record<string, string>, allowed: Record<string, string>): void {
  expect(lint({ ...forbidden, ...allowed })).toEqual({ status: 1, faulted: Object.keys(forbidden).sort() });
}

test("imports keep to the directions of docs/architecture.md", () => {
  const shared = ["util", "protocol", "ports", "model"];
  const mayImport = {
    util: [],
    protocol: ["util"],
    ports: ["util", "protocol"],
    model: ["util", "protocol"],
    ipc: shared,
    coordinator: [...shared, "ipc"],
    gateway: [...shared, "ipc", "coordinator"],
    member: [...shared, "ipc"],
    netsim: [...shared, "ipc"],
    input: shared,
    analysis: shared,
    report: [...shared, "analysis"],
    runner: [...shared, "ipc", "coordinator", "gateway", "member", "netsim", "input", "analysis"],
    search: [...shared, "input", "analysis", "report", "runner"],
    advise: [...shared, "input", "analysis", "runner"],
    library: [...shared, "ipc", "netsim", "input", "analysis", "report", "runner"],
    cli: [...shared, "input", "analysis", "report", "runner", "advise", "library"],
  };
  const [forbidden, allowed] = [{}, {}];
  for (const [from, may] of Object.entries(mayImport)) {
    for (const to of [...Object.keys(mayImport), "bench", "interop"]) {
      const files = to === from || may.includes(to) ? allowed : forbidden;
      files[`${from}/${to}.ts`] = `import "../${to}/x.ts";`;
      files[`${from}/deep/${to}.ts`] = `export type { X } from "../../${to}/deep/x.ts";`;
      files[`${from}/lazy-${to}.ts`] = `await import("../${to}/x.ts");`;
    }
    for (const file of ["x.test.ts", "testing.ts"]) allowed[`${from}/${file}`] = 'import "../bench/x.ts";';
  }
  expectFaulted(forbidden, allowed);
});

test("the core has no wall clock and no Math.random", () => {
  const offences = [
    "Date.now();",
    "export const now = new Date();",
    "performance.now();",
    "process.hrtime.bigint();",
    "setTimeout(() => {}, 1);",
    "setInterval(() => {}, 1);",
    "globalThis.setTimeout(() => {}, 1);",
    "export const random = Math.random;",
    'import { setTimeout as sleep } from "node:timers/promises";\n\nawait sleep(1);',
  ];
  const core = ["coordinator", "member/app", "analysis", "protocol", "model", "runner/play", "runner/sim", "netsim"];
  const outside = ["coordinator/main.ts", "ports/live-clock.ts", "runner/live/x.ts", "member/x.test.ts"];
  expectFaulted(
    Object.fromEntries(core.flatMap((folder) => offences.map((code, index) => [`${folder}/x${index}.ts`, code]))),
    Object.fromEntries(outside.map((file) => [file, "Date.now();\nMath.random();"])),
  );
});

test("symptoms cannot reach the injected faults, the timeline or the later layers", () => {
  const offences = [
    'import "../attribution/x.ts";',
    'export type { X } from "../findings/x.ts";',
    'import "../metrics/x.ts";',
    'import "../../model/faults.ts";',
    'await import("../attribution/x.ts");',
    'export const x = (processes: Index) => processes.faultsOn("worker-0");',
    "export const x = (proc: Process) => proc?.signals;",
    "export const x = ({ timeline }: Scenario) => timeline.length;",
    "export const x = ({ step: cause }: Process) => cause;",
    'export const x = (event: Event) => event.type === "fault-started";',
  ];
  const inFolder = (folder) => offences.map((code, index) => [`analysis/${folder}/x${index}.ts`, code]);
  expectFaulted(Object.fromEntries([...inFolder("symptoms"), ["analysis/symptoms/clock.ts", "Math.random();"]]), {
    ...Object.fromEntries(inFolder("attribution")),
    "analysis/symptoms/allowed.ts": 'import "../observations/x.ts";',
  });
});

test("a warning fails the lint", () => {
  expectFaulted({ "cli/unused.ts": 'import { join } from "node:path";' }, {});
});
