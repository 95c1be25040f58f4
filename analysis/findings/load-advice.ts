// Advice about what made records slow: retries, a CPU limit, or the queue for a dependency.
import type { FaultSpan } from "../observations/processes.ts";
import { isMostlyRetries, isMostlySlotWait, type SlowBatch } from "../symptoms/activity.ts";
import type { MemberLoad } from "./overloads.ts";
import type { Advice } from "./rule.ts";

const RETRY_ELSEWHERE: Advice = [
  "Do not sleep between attempts at a record: send it to a retry topic, or pause its partition and keep polling.",
];
const RAISE_CPU_LIMIT: Advice = ["Raise or remove the CPU limit."];

/** Names the CPU limit or the retries, if the member would keep up with this rate without them. */
export function ownSlowdowns({ recordMs, workers, throttle, retryMs }: MemberLoad, rate: number): Advice[] {
  const excessMs = recordMs - (1000 * workers) / rate;
  return [
    ...(throttle && throttle.addedMs > excessMs ? [RAISE_CPU_LIMIT] : []),
    ...(retryMs > 0 && retryMs > excessMs ? [RETRY_ELSEWHERE] : []),
  ];
}

/** Null if the batch was slow for none of these reasons. `span` is the fault that was active. */
export function quickerBatch(batch: SlowBatch | null, span: FaultSpan | null): Advice | null {
  if (batch && isMostlyRetries(batch)) return RETRY_ELSEWHERE;
  if (span?.fault.do === "throttle") return RAISE_CPU_LIMIT;
  if (!batch || !isMostlySlotWait(batch)) return null;
  return ["Each member that shares the dependency makes the others' batches longer, so do not add members."];
}
