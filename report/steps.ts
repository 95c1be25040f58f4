import { duration, number, percent, plural } from "../analysis/wording.ts";
import type { Decision } from "../model/controllers.ts";
import type { Step } from "../model/scenario.ts";

function describeDecision(step: Step, by: Decision, who: string): string {
  if (by.controller === "autoscaler") {
    const to = "to" in step ? step.to : by.from;
    return `Autoscaler: at a lag of ${number(by.lag)}, ${who} goes from ${by.from} to ${plural(to, "replica")}`;
  }
  const lack = `${by.needs === "polling" ? "not polled" : "had no partition"} for ${duration(step.atMs - by.sinceMs)}`;
  const backoff = "downMs" in step && step.downMs > 0 ? ` after a CrashLoopBackOff of ${duration(step.downMs)}` : "";
  return `Liveness probe: ${by.member} has ${lack}, so it is stopped, and restarted${backoff}`;
}

/** `drawnMs` is the length of this firing, if the step draws one each time. */
export function describeStep(step: Step, who: string, drawnMs?: number): string {
  if (step.by) return describeDecision(step, step.by, who);
  const lasting = "forMs" in step && step.forMs !== null ? ` for ${duration(drawnMs ?? step.forMs)}` : "";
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
    case "throttle":
      return `CPU limit: ${percent(step.cpu)} of the usual speed on ${who}${lasting}`;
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
    case "failover": {
      const how = step.signal === "kill" ? `is killed, which is noticed after ${duration(step.detectionMs)}` : "stops";
      return `Failover: the coordinator's broker ${how}, and another loads the groups in ${duration(step.loadingMs)}`;
    }
    case "refuse":
      return `Refuse: ${who} will get ${step.error} for ${plural(step.count, `${step.api} request`)}`;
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
