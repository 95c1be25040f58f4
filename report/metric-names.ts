/** The usual figures of a comparison, in the order of their claim to the room: a page's name, and a terminal's two lines. */
export const METRIC_NAMES: Record<string, [label: string, heading: string]> = {
  rebalances: ["Rebalances", "rebal-\nances"],
  "evictions.sessionTimeout": ["Evicted by session", "evicted\nsession"],
  "evictions.maxPoll": ["Evicted by max.poll", "evicted\nmax.poll"],
  "evictions.rebalanceTimeout": ["Evicted at the barrier", "evicted\nbarrier"],
  failedMembers: ["Failed members", "failed\nmembers"],
  "detectionMs.max": ["Longest detection", "detection\nmax"],
  "rebalanceMs.max": ["Longest rebalance", "rebalance\nmax"],
  "recoveryMs.max": ["Longest recovery", "recovery\nmax"],
  pausedPartitionSeconds: ["Paused partition-seconds", "paused\npart-s"],
  "records.skipped": ["Skipped records", "skipped\nrecords"],
  "records.duplicated": ["Duplicate records", "duplicate\nrecords"],
  "heartbeatRttMs.p50": ["Median heartbeat RTT", "heartbeat\nRTT p50"],
  "lag.max": ["Highest lag", "lag\nmax"],
  idleMembers: ["Idle members", "idle\nmembers"],
};

/** Any other metric was asked for by its path, and goes by that. */
export function labelOf(path: string): string {
  return METRIC_NAMES[path]?.[0] ?? path;
}
