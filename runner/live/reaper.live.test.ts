import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { Reaper } from "./reaper.ts";

test("it kills the groups that it still holds, spares those released, and removes its folder", async () => {
  const reaper = new Reaper();
  const children = Array.from({ length: 5 }, () => spawn("sleep", ["30"], { detached: true }));
  const signals = Promise.all(children.map(async (child) => (await once(child, "exit"))[1]));
  for (const { pid } of children) reaper.adopt(pid);
  for (const index of [0, 2, 2, 4]) reaper.release(children[index].pid);
  reaper.release(undefined);
  // The largest live run, ending last first. No process has such a number.
  const crowd = Array.from({ length: 5_000 }, (_, index) => 2 ** 30 + index);
  for (const pid of crowd) reaper.adopt(pid);
  for (const pid of crowd.reverse()) reaper.release(pid);
  await reaper.close();
  for (const child of children) child.kill("SIGTERM");
  expect(await signals).toEqual(["SIGTERM", "SIGKILL", "SIGTERM", "SIGKILL", "SIGTERM"]);
  expect(existsSync(reaper.scratch)).toBe(false);
});
