import { firstFrom } from "../util/search.ts";
import type { OffsetRange } from "./events.ts";

export function countRecords(ranges: OffsetRange[]): number {
  let count = 0;
  for (const { from, to } of ranges) count += to - from;
  return count;
}

/** The first `count` records, and the rest. */
export function splitRanges(ranges: OffsetRange[], count: number): { head: OffsetRange[]; tail: OffsetRange[] } {
  const head: OffsetRange[] = [];
  const tail: OffsetRange[] = [];
  let room = count;
  for (const { topic, partition, from, to } of ranges) {
    const cut = Math.min(to, from + room);
    if (cut > from) head.push({ topic, partition, from, to: cut });
    if (cut < to) tail.push({ topic, partition, from: cut, to });
    room -= cut - from;
  }
  return { head, tail };
}

/** Offsets of one partition. `to` is exclusive. */
export type Span = Pick<OffsetRange, "from" | "to">;

/** Adds `run` to the sorted, disjoint spans in `covered`. Returns how many of its records were already there. */
export function cover<Kind extends Span>(covered: Kind[], run: Kind): number {
  const { from, to } = run;
  const first = firstEndingFrom(covered, from);
  let last = first;
  while (last < covered.length && (covered[last] as Kind).from <= to) last++;
  const touched = covered.slice(first, last);
  covered.splice(first, last - first, {
    ...run,
    from: Math.min(from, touched[0]?.from ?? from),
    to: Math.max(to, touched.at(-1)?.to ?? to),
  });
  return touched.reduce((sum, range) => sum + Math.min(to, range.to) - Math.max(from, range.from), 0);
}

/** The parts of `run` that are not in the sorted, disjoint spans of `covered`. */
export function uncovered<Kind extends Span>(covered: Span[], run: Kind): Kind[] {
  const gaps: Kind[] = [];
  for (let index = firstEndingFrom(covered, run.from), { from } = run; from < run.to; index++) {
    const next = covered[index] ?? { from: Infinity, to: Infinity };
    if (next.from > from) gaps.push({ ...run, from, to: Math.min(next.from, run.to) });
    from = next.to;
  }
  return gaps;
}

function firstEndingFrom(covered: Span[], offset: number): number {
  return firstFrom(covered, ({ to }) => to >= offset);
}
