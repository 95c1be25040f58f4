// A large log of `serve`, made in seconds: a short recording of members that come and go is repeated.
import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Workbench } from "../cli/testing.ts";
import { churn, startServe } from "./churn.ts";

const RECORDING_MS = 8_000;
/** More than one recording reaches. */
const GENERATIONS_IN_EACH_COPY = 100;
const ONCE_AT_THE_START = /"type":"(run-started|coordinator-started)"/;
/** A late timer during the recording would make the whole log's verdict `disturbed`. */
const LEFT_OUT = /"type":"timer-late"/;
const ONCE_AT_THE_END = /"type":"(offsets-final|delays-counted|run-ended)"/;

/** The same events at a later time, from other clients and in later generations. */
function copyOf(text: string, copy: number, lengthMs: number): string {
  const plus = (amount: number) => (_: string, key: string, value: string) => `${key}${Number(value) + amount}`;
  return text
    .replace(/("(?:at|received|lastContact|start|due)Ms":)([\d.]+)/g, plus(copy * lengthMs))
    .replace(/("(?:generation|epoch)":)([1-9]\d*)/g, plus(copy * GENERATIONS_IN_EACH_COPY))
    .replace(/(?<="[\da-f]{8}-)[\da-f]{4}/g, copy.toString(16).padStart(4, "0"));
}

/** Makes a run's folder in the workbench that holds only what `serve` has written when it is stopped. */
export async function writeLargeLog(bench: Workbench, folder: string, mib: number): Promise<void> {
  const { child, finished, address } = await startServe(bench);
  await churn(address, RECORDING_MS);
  child.kill("SIGINT");
  await finished;
  const lines = readFileSync(join(bench.folder, "out", "events.jsonl"), "utf8").split(/(?<=\n)/);
  const repeated = lines
    .filter((line) => ![ONCE_AT_THE_START, LEFT_OUT, ONCE_AT_THE_END].some((types) => types.test(line)))
    .join("");
  const lengthMs = Math.ceil(JSON.parse(lines.at(-1) ?? "").atMs);
  const copies = Math.ceil((mib * 2 ** 20) / repeated.length);

  cpSync(join(bench.folder, "out", "scenario.yaml"), join(bench.folder, folder, "scenario.yaml"));
  const log = join(bench.folder, folder, "events.jsonl");
  writeFileSync(log, lines.filter((line) => ONCE_AT_THE_START.test(line)).join(""));
  for (let copy = 0; copy < copies; copy++) appendFileSync(log, copyOf(repeated, copy, lengthMs));
  appendFileSync(log, copyOf(lines.filter((line) => ONCE_AT_THE_END.test(line)).join(""), copies - 1, lengthMs));
}
