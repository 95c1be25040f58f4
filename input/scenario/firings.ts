// Reads the keys that make one step fire many times, or differently each time: `repeat`, `pick` and a varying `for`.
import type { Step } from "../../model/scenario.ts";
import { LIMITS } from "../limits.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { positiveDuration } from "../values.ts";
import { overLimit } from "../wording.ts";
import { readRecordTime } from "./consumer.ts";
import { present, read } from "./read.ts";
import type { WrittenStep } from "./schema.ts";

/** A fault's `for`, which is a duration or percentiles. */
export function readLength(step: Tree): { forMs: number | null; forVaries?: Step["forVaries"] } {
  const written = present(step, "for");
  if (written === undefined) return { forMs: null };
  if (!(written.value instanceof Map)) return { forMs: read(positiveDuration, written, "for") };
  const forVaries = readRecordTime(written, "for");
  if (forVaries.p50Ms === 0) refuse(at(written, "p50"), "p50 must be above 0");
  return { forMs: forVaries.p50Ms, forVaries };
}

/** Counts a timeline's firings against their limit. */
export class FiringCount {
  #total = 0;

  constructor(private readonly durationMs: number) {}

  /** Returns how often this step fires at most. */
  add(step: WrittenStep, written: Tree): number {
    const repeatMs = "repeat" in step ? step.repeat : undefined;
    if (repeatMs !== undefined && step.within > repeatMs)
      refuse(at(written, "within"), "within must be at most repeat, or the firings would overtake each other");
    const firings = repeatMs === undefined ? 1 : Math.ceil((this.durationMs - step.at) / repeatMs);
    this.#total += firings;
    if (this.#total > LIMITS.firings)
      refuse(at(written, "repeat"), `${overLimit("firings", LIMITS.firings)}; this step fires ${firings} times`);
    return firings;
  }
}
