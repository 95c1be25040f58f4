// When records reached the log, in as few pieces as the accuracy of their delays allows.
import type { Producer } from "../../model/producer.ts";
import type { Span } from "../../model/ranges.ts";

/**
 * Once the time between two batches is less than this share of their age, records are counted as if they had arrived
 * evenly, which is much quicker. With the 0.8% of the counter's bins, that keeps percentiles within 1%.
 */
const SAME_AGE = 0.002;
const JUST_BEFORE_MS = 0.01;

/** The records up to `to`, which arrived evenly from `firstMs` to `lastMs`. */
export interface Arrivals {
  firstMs: number;
  lastMs: number;
  to: number;
}

/** The age from which a record's batch no longer needs to be told from the next. */
export function evenFromAgeMs({ batchEveryMs }: Producer): number {
  return batchEveryMs / SAME_AGE;
}

/**
 * The first piece of a span: one batch, or many that are old enough at `nowMs`. It reaches across none of `edgesMs`.
 * Null if its first record is never produced.
 */
export function firstArrivals(
  producer: Producer,
  partition: number,
  { from, to }: Span,
  nowMs: number,
  edgesMs: number[],
): Arrivals | null {
  const batch = producer.batchOf(partition, from);
  if (!batch) return null;
  const firstMs = batch.arrivalMs;
  let untilMs = nowMs - evenFromAgeMs(producer);
  // The batch at time 0 holds the backlog, so it is not like the others.
  if (firstMs <= 0 || firstMs >= untilMs) return { firstMs, lastMs: firstMs, to: Math.min(to, batch.to) };
  for (const edgeMs of edgesMs) if (edgeMs > firstMs && edgeMs < untilMs) untilMs = edgeMs;
  for (const changeMs of producer.rateChangesMs) {
    // A batch that straddles a change of rate is counted by itself.
    const edgeMs = changeMs > firstMs ? changeMs : changeMs + producer.batchEveryMs;
    if (edgeMs > firstMs && edgeMs < untilMs) untilMs = edgeMs;
  }
  const next = Math.min(to, Math.max(batch.to, producer.arrivedBy(partition, untilMs - JUST_BEFORE_MS)));
  return { firstMs, lastMs: producer.batchOf(partition, next - 1)?.arrivalMs ?? firstMs, to: next };
}
