// For tests: starts a program, collects its output and waits for it.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
  /** Both streams, in the order in which they came. */
  output: string;
}

export interface Started {
  child: ChildProcess;
  /** Resolves to the standard output so far, once either stream has shown this. Rejects if the program ends first. */
  printed(wanted: string | RegExp): Promise<string>;
  finished: Promise<Finished>;
}

export interface Place {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

export function start(
  program: string,
  args: string[],
  place: Place = {},
  stdin: "pipe" | "ignore" = "ignore",
): Started {
  const child = spawn(program, args, { ...place, stdio: [stdin, "pipe", "pipe"] });
  const seen = { stdout: "", stderr: "", output: "" };
  const waiting = new Set<() => void>();
  for (const name of ["stdout", "stderr"] as const) {
    child[name]?.setEncoding("utf8").on("data", (text: string) => {
      seen[name] += text;
      seen.output += text;
      for (const look of waiting) look();
    });
  }
  const finished = once(child, "close").then(
    ([code]) => ({ code, ...seen }),
    ({ message }: Error) => ({ code: null, stdout: "", stderr: message, output: message }),
  );
  const printed = (wanted: string | RegExp): Promise<string> =>
    new Promise((resolve, reject) => {
      const look = (): void => {
        if (!(typeof wanted === "string" ? seen.output.includes(wanted) : wanted.test(seen.output))) return;
        waiting.delete(look);
        resolve(seen.stdout);
      };
      waiting.add(look);
      look();
      void finished.then(({ output }) => reject(new Error(`${program} ended before it printed ${wanted}:\n${output}`)));
    });
  return { child, printed, finished };
}

/** Resolves to its standard output, if it succeeds. */
export async function succeed(program: string, args: string[], place: Place = {}): Promise<string> {
  const { code, stdout, output } = await start(program, args, place).finished;
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} failed:\n${output}`);
  return stdout.trim();
}
