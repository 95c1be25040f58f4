// Loads and calls the module of a user's assignor. Both are synchronous, because the core holds no promises.
import { createRequire } from "node:module";
import { runInNewContext } from "node:vm";
import { type AssignorInput, BadAssignment } from "../protocol/assignors/user.ts";

const TIMEOUT_MS = 10_000;

/** The error's first line, and the line of the user's file at which it was thrown. */
function describeThrown(thrown: unknown, path: string): string {
  const frame = (thrown as Error | null)?.stack?.split("\n").find((line) => line.includes(`${path}:`));
  const line = frame && /:(\d+)(:\d+\)?)?$/.exec(frame)?.[1];
  return `${String(thrown).split("\n")[0]}${line ? ` (line ${line})` : ""}`;
}

/** `path` is absolute. This and the returned function throw only `BadAssignment`. */
export function loadAssignor(path: string, timeoutMs = TIMEOUT_MS): (group: AssignorInput) => unknown {
  let exported: { default?: unknown } | null;
  try {
    exported = createRequire(path)(path);
  } catch (error) {
    const awaits = (error as NodeJS.ErrnoException | null)?.code === "ERR_REQUIRE_ASYNC_MODULE";
    throw new BadAssignment(`cannot be loaded: ${awaits ? "it has a top-level await" : describeThrown(error, path)}`);
  }
  const assign = typeof exported === "function" ? exported : exported?.default;
  if (typeof assign !== "function") throw new BadAssignment("has no function as its default export");
  return (group) => {
    try {
      return runInNewContext("assign(group)", { assign, group }, { timeout: timeoutMs, displayErrors: false });
    } catch (error) {
      if ((error as NodeJS.ErrnoException | null)?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT")
        throw new BadAssignment(`did not return within ${timeoutMs / 1000} s`);
      throw new BadAssignment(`threw ${describeThrown(error, path)}`);
    }
  };
}
