import type { OffsetRange } from "./events.ts";

export function countRecords(ranges: OffsetRange[]): number {
  let count = 0;
  for (const { from, to } of ranges) count += to - from;
  return count;
}

/** The first `count` records, and the rest. */
export function splitRanges(ranges: OffsetRange[], count: number): [OffsetRange[], OffsetRange[]] {
  if (count >= countRecords(ranges)) return [ranges, []];
  const head: OffsetRange[] = [];
  const tail: OffsetRange[] = [];
  let room = count;
  for (const range of ranges) {
    const cut = Math.min(range.to, range.from + room);
    if (cut > range.from) head.push({ ...range, to: cut });
    if (cut < range.to) tail.push({ ...range, from: cut });
    room -= cut - range.from;
  }
  return [head, tail];
}
