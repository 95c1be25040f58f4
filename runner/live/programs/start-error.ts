import { existsSync } from "node:fs";
import { quote } from "../../../input/wording.ts";
import { BadInput } from "../../../util/failures.ts";

function whyMissing(program: string): string {
  if (existsSync(program))
    return program.includes("/")
      ? "the interpreter that it names is missing; see its #! line"
      : `it is not on the PATH; write ./${program}`;
  if (/^\w+=/.test(program)) return "there is no shell to set a variable; put env in front of it";
  if (/\s/.test(program)) return "there is no such program, and no shell to split it into words; leave out the quotes";
  return "there is no such program";
}

/**
 * The error for a program that is missing or not executable. Null for any other failure to start it, which is not the
 * user's mistake.
 */
export function startError(program: string, code: string | undefined): BadInput | null {
  const missing = code === "ENOENT" || code === "ENOTDIR";
  if (!missing && code !== "EACCES" && code !== "ENOEXEC") return null;
  return new BadInput(`Cannot start ${quote(program)}: ${missing ? whyMissing(program) : "it is not executable"}.`);
}
