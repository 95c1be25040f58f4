import { duration, plural } from "../analysis/wording.ts";
import type { Step } from "../model/scenario.ts";

export function describeStep(step: Step, who: string): string {
  const lasting = "forMs" in step && step.forMs !== null ? ` for ${duration(step.forMs)}` : "";
  const link =
    "link" in step
      ? `${step.link === "all" ? "links" : `${step.link} link`}${step.direction === "both" ? "" : ` (${step.direction})`}`
      : "";
  switch (step.do) {
    case "pause":
      return `GC pause: all of ${who} stops${lasting}`;
    case "stall":
      return `Stall: the application thread of ${who} blocks${lasting}, while its heartbeats go on`;
    case "slow":
      return `Slow dependency: ${who} takes ${duration(step.record.p50Ms)} a record${lasting}`;
    case "isolate":
      return `Network partition: nothing passes the ${link} of ${who}${lasting}`;
    case "latency":
      return `Slow link: ${duration(step.delayMs)} of delay on the ${link} of ${who}${lasting}`;
    case "bandwidth":
      return `Thin link: ${step.bytesPerSecond} bytes a second on the ${link} of ${who}${lasting}`;
    case "reset":
      return `Reset: the ${link} of ${who} closed${lasting}`;
    case "drop":
      return `Drop: ${who} will lose ${step.count} ${step.api} ${step.lose}`;
    case "scale":
      return `Scale: ${who} to ${plural(step.to, "replica")}`;
    case "partitions":
      return `Topic ${who} grows to ${plural(step.to, "partition")}`;
    case "rate":
      return `Topic ${who} gets ${plural(step.to, "record")} a second`;
    default:
      return `${step.do[0]?.toUpperCase()}${step.do.slice(1)}: ${who}`;
  }
}
