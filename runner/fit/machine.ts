import { spawnSync } from "node:child_process";
import { totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";
import { MIB } from "./needs.ts";

/** The heap's limit counts the young generation, in which nothing stays. Node 24 made it four times as large. */
const YOUNG_BYTES = (Number.parseInt(process.versions.node, 10) < 24 ? 48 : 192) * MIB;

export const RAISE_THE_HEAP = "raise Node's heap with NODE_OPTIONS=--max-old-space-size=<MiB>";

export function size(bytes: number): string {
  return bytes < 1024 * MIB ? `${Math.round(bytes / MIB)} MiB` : `${(bytes / 1024 / MIB).toFixed(1)} GiB`;
}

/** The container's, if that is less. What is free just now would be no measure: macOS keeps nearly none. */
export function memoryBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

let openFiles: number | undefined;

/** A child inherits the limit, which Node has raised as far as it may. One that Ctrl-C ends gives no answer. */
export function openFilesLimit(): number {
  openFiles ??= Number(spawnSync("/bin/sh", ["-c", "ulimit -n"], { encoding: "utf8" }).stdout) || Infinity;
  return openFiles;
}

/** What a run and its log may fill. The other half is for the analysis and the report. */
export function heapBudgetBytes(): number {
  return Math.min(getHeapStatistics().heap_size_limit - YOUNG_BYTES, memoryBytes()) / 2;
}
