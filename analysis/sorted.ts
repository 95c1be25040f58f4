import { firstFrom } from "../util/search.ts";

/** The resolution of the log's times, which are rounded to a microsecond. */
export const TICK_MS = 0.001;

/** How many items of a list that is sorted by time lie before `timeMs`. */
export function countBefore<Item>(items: Item[], timeMs: number, timeOf: (item: Item) => number): number {
  return firstFrom(items, (item) => timeOf(item) >= timeMs);
}

/** How many lie at or before `timeMs`. */
export function countUpTo<Item>(items: Item[], timeMs: number, timeOf: (item: Item) => number): number {
  return countBefore(items, timeMs + TICK_MS / 2, timeOf);
}

export function timeOfEvent({ atMs }: { atMs: number }): number {
  return atMs;
}

/** Both ends are included. */
export function between<Item extends { atMs: number }>(events: Item[], fromMs: number, toMs: number): Item[] {
  return events.slice(countBefore(events, fromMs, timeOfEvent), countUpTo(events, toMs, timeOfEvent));
}

/** The spans that overlap or touch the given one. They must be sorted, and must not overlap each other. */
export function touching<Span extends { startMs: number; endMs: number | null }>(
  spans: Span[],
  { startMs, endMs }: { startMs: number; endMs: number },
): Span[] {
  return spans.slice(
    countBefore(spans, startMs, (span) => span.endMs ?? Infinity),
    countUpTo(spans, endMs, (span) => span.startMs),
  );
}
