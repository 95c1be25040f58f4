import { duration, number, roundedSeconds } from "../analysis/wording.ts";

/** The default metrics of a comparison, most important first, each with its label on the page and its heading in a terminal. */
export const METRIC_NAMES: Record<string, [label: string, heading: string]> = {
  "delayMs.max": ["Longest message delay", "delay\nmax"],
  "records.late": ["Late records", "late\nrecords"],
  rebalances: ["Rebalances", "rebal-\nances"],
  "evictions.sessionTimeout": ["Evicted by session", "evicted\nsession"],
  "evictions.maxPoll": ["Evicted by max.poll", "evicted\nmax.poll"],
  "evictions.rebalanceTimeout": ["Evicted at the barrier", "evicted\nbarrier"],
  failedMembers: ["Failed members", "failed\nmembers"],
  livenessKills: ["Liveness kills", "liveness\nkills"],
  "replicas.max": ["Most replicas", "replicas\nmax"],
  "detectionMs.max": ["Longest detection", "detection\nmax"],
  "rebalanceMs.max": ["Longest rebalance", "rebalance\nmax"],
  "recoveryMs.max": ["Longest recovery", "recovery\nmax"],
  pausedPartitionSeconds: ["Paused partition-seconds", "paused\npart-s"],
  callbackSeconds: ["Seconds in callbacks", "callbacks\ns"],
  "records.skipped": ["Skipped records", "skipped\nrecords"],
  "records.duplicated": ["Duplicate records", "duplicate\nrecords"],
  "heartbeatRttMs.p50": ["Median heartbeat RTT", "heartbeat\nRTT p50"],
  "delayMs.p99": ["Message delay, p99", "delay\np99"],
  "lag.max": ["Highest lag", "lag\nmax"],
  idleMembers: ["Idle members", "idle\nmembers"],
};

/** Any other metric is labelled with its path, and with its unit if that is a sum over partitions. */
export function labelOf(path: string): string {
  return METRIC_NAMES[path]?.[0] ?? (path.endsWith("overlapMs") ? `${path}, over all partitions` : path);
}

/** Writes this metric's values with their unit. */
export function formatOf(path: string): (value: number) => string {
  if (path.endsWith("overlapMs")) return (timeMs) => `${roundedSeconds(timeMs)} partition-s`;
  return isDuration(path) ? duration : number;
}

export function isDuration(path: string): boolean {
  return /Ms\.(min|mean|p\d+|max)$/.test(path);
}
