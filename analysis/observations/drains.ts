import type { MemberProcess } from "./processes.ts";

/** A member's wait for its workers, in a revoke callback or before it closed. */
export interface Drain {
  proc: MemberProcess;
  startMs: number;
  /** Infinity if the process or the run ended first. */
  endMs: number;
  /** How many records it began to wait for. */
  records: number;
  /** How many were unfinished when it stopped waiting. Null if it never did. */
  left: number | null;
  isShutdown: boolean;
}

export function drainsOf(proc: MemberProcess): Drain[] {
  const drains: Drain[] = [];
  for (const event of proc.events) {
    if (event.type === "drain-started") {
      const { atMs: startMs, records, isShutdown } = event;
      drains.push({ proc, startMs, endMs: Infinity, records, left: null, isShutdown });
    } else if (event.type === "drain-ended") {
      Object.assign(drains.at(-1) ?? {}, { endMs: event.atMs, left: event.left });
    }
  }
  return drains;
}
