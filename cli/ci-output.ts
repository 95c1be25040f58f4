// The outputs of `run` and `compare` that are meant for CI.
import { mkdirSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { NamedRun } from "../report/junit.ts";
import { writeResult, writing } from "../runner/run-folder.ts";

export interface OutputFlags {
  json?: boolean;
  csv?: boolean;
  markdown?: boolean;
  junit?: string;
}

/** With a format for programs, standard output holds that alone, and the text for people goes to standard error. */
export function textStream({ json, csv, markdown }: OutputFlags): NodeJS.WriteStream {
  return json || csv || markdown ? process.stderr : process.stdout;
}

/** Callers also write it before they play, so that a bad path shows at once and a crash leaves no earlier pass there. */
export async function writeJunit({ junit }: OutputFlags, runs: NamedRun[]): Promise<void> {
  if (junit === undefined) return;
  const { junitXml } = await import("../report/junit.ts");
  writing(junit, () => mkdirSync(dirname(junit), { recursive: true }));
  writeResult(dirname(junit), basename(junit), junitXml(runs));
}
