import { spawn } from "node:child_process";
import { once } from "node:events";

export interface Outcome {
  code: number | null;
  stdout: string;
  /** Both streams. */
  output: string;
}

export interface Running {
  ended: Promise<Outcome>;
  /** Rejects if the command ends without printing this. */
  printed(pattern: RegExp): Promise<void>;
}

export interface Place {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

export function start(program: string, args: string[], place: Place = {}): Running {
  const child = spawn(program, args, { ...place, stdio: ["ignore", "pipe", "pipe"] });
  const seen = { stdout: "", output: "" };
  const streams = [child.stdout.setEncoding("utf8"), child.stderr.setEncoding("utf8")];
  child.stdout.on("data", (text: string) => {
    seen.stdout += text;
  });
  for (const stream of streams)
    stream.on("data", (text: string) => {
      seen.output += text;
    });
  const ended = once(child, "close").then(
    ([code]) => ({ code, ...seen }),
    (error: Error) => ({ code: null, stdout: "", output: error.message }),
  );
  const printed = (pattern: RegExp): Promise<void> =>
    new Promise((resolve, reject) => {
      const look = (): void => void (pattern.test(seen.output) && resolve());
      for (const stream of streams) stream.on("data", look);
      look();
      void ended.then(({ output }) => reject(new Error(`${program} ended before it printed ${pattern}:\n${output}`)));
    });
  return { ended, printed };
}

/** Resolves to its standard output, if it succeeds. */
export async function succeed(program: string, args: string[], place: Place = {}): Promise<string> {
  const { code, stdout, output } = await start(program, args, place).ended;
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} failed:\n${output}`);
  return stdout.trim();
}
