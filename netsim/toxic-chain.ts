import type { Shape } from "./link-faults.ts";

/** Outlasts any run. */
const HOLD_MS = 30 * 24 * 3600 * 1000;

export interface ChainToxic {
  role: "close" | "delay" | "throttle" | "hold";
  type: "slow_close" | "latency" | "bandwidth";
  /** 0 switches it off. */
  toxicity: 0 | 1;
  attributes: Record<string, number>;
}

function toxic(role: ChainToxic["role"], type: ChainToxic["type"], attributes: ChainToxic["attributes"] | null) {
  return { role, type, toxicity: attributes ? 1 : 0, attributes: attributes ?? {} } satisfies ChainToxic;
}

/**
 * The toxics of one direction, in the order in which data passes them. The whole chain is created at a direction's
 * first fault and only updated after that. Adding or removing a toxic makes its neighbour release the data that it
 * holds, whereas an update affects only that toxic. The hold comes last, so that it stops whatever the others release.
 */
export function toxicChain(shape: Shape | null): ChainToxic[] {
  // Toxiproxy counts in whole milliseconds and whole kilobytes a second.
  const latency = Math.ceil(shape?.delayMs ?? 0);
  const jitter = Math.round(shape?.jitterMs ?? 0);
  const rate = shape?.bytesPerSecond ? Math.max(1, Math.round(shape.bytesPerSecond / 1000)) : 0;
  const closeDelay = shape?.held ? HOLD_MS : latency;
  return [
    // A latency toxic lets a close pass at once unless data waits before it.
    toxic("close", "slow_close", closeDelay > 0 ? { delay: closeDelay } : null),
    toxic("delay", "latency", latency + jitter > 0 ? { latency, jitter } : null),
    toxic("throttle", "bandwidth", rate > 0 ? { rate } : null),
    // The `timeout` toxic would discard the bytes, and close the connection on healing.
    toxic("hold", "latency", shape?.held ? { latency: HOLD_MS, jitter: 0 } : null),
  ];
}
