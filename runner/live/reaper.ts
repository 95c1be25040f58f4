// Outlives the agent that started it, to remove what that one could not: a stopped child cannot notice a dead parent.
// Each line on standard input adds a process group, or with a minus sign takes one off. The argument is a scratch folder.
import { rmSync } from "node:fs";
import { createInterface } from "node:readline";
import { signalGroup } from "./signal-group.ts";

const groups = new Set<number>();

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const pid = Number(line);
    if (pid > 0) groups.add(pid);
    else groups.delete(-pid);
  })
  .on("close", () => {
    for (const pid of groups) signalGroup(pid, "SIGKILL");
    rmSync(process.argv[2] as string, { recursive: true, force: true, maxRetries: 3 });
  });
