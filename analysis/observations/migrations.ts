// Logs that an earlier release wrote are brought up to date here, so that the rest of the analysis knows only one form.
import type { Scenario } from "../../model/scenario.ts";
import { type FaultSpan, mostTaken } from "./processes.ts";

/**
 * In release 0.1.0 a `drop` ended when the coordinator went down, and could then drop no more. Today it never ends,
 * so such a step is read as if its `count` had been the number of messages that it did drop.
 */
export function withEndedDropsShortened(scenario: Scenario, faults: FaultSpan[]): Scenario {
  const timeline = scenario.timeline.map((step, index) => {
    if (step.do !== "drop") return step;
    const spans = faults.filter((span) => span.step === index);
    return spans.some(({ endMs }) => endMs < Infinity) ? { ...step, count: mostTaken(spans) } : step;
  });
  return { ...scenario, timeline };
}
