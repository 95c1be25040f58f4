import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

test("restartAfter: 0 does not answer the teardown with a process that keeps the run alive", async () => {
  const folder = mkdtempSync(join(tmpdir(), "teardown-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "scenario.yaml");
  writeFileSync(file, "duration: 1500ms\ntopics: { a: { partitions: 1 } }\nmembers: { w: { restartAfter: 0 } }\n");
  const args = ["dist/cli.js", "run", file, "--json", "--out", join(folder, "run")];
  const outcome = await new Promise((resolve) => {
    execFile(process.execPath, args, { timeout: 25_000, killSignal: "SIGKILL" }, (error, stdout) =>
      resolve({ hung: error?.killed ?? false, summarized: stdout.includes('"verdict"') }),
    );
  });
  expect(outcome).toEqual({ hung: false, summarized: true });
}, 30_000);
