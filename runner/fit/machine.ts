import { spawnSync } from "node:child_process";
import { totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";
import { MIB } from "./needs.ts";

/**
 * The heap limit includes V8's young generation, which cannot hold long-lived objects. Node 24 made it four times as
 * large.
 */
const YOUNG_BYTES = (Number.parseInt(process.versions.node, 10) < 24 ? 48 : 192) * MIB;

export const RAISE_THE_HEAP = "raise Node's heap with NODE_OPTIONS=--max-old-space-size=<MiB>";

export function size(bytes: number): string {
  return bytes < 1024 * MIB ? `${Math.round(bytes / MIB)} MiB` : `${(bytes / 1024 / MIB).toFixed(1)} GiB`;
}

/**
 * The machine's total memory, or the container's limit if that is lower. Free memory is not used, because macOS keeps
 * almost none free.
 */
export function memoryBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

let openFiles: number | undefined;

/**
 * Asks a shell, which inherits the limit that Node has raised to the maximum. If Ctrl-C ends the shell first, the
 * result is Infinity.
 */
export function openFilesLimit(): number {
  openFiles ??= Number(spawnSync("/bin/sh", ["-c", "ulimit -n"], { encoding: "utf8" }).stdout) || Infinity;
  return openFiles;
}

/** What a run and its log may fill. The other half is for the analysis and the report. */
export function heapBudgetBytes(): number {
  return Math.min(getHeapStatistics().heap_size_limit - YOUNG_BYTES, memoryBytes()) / 2;
}
