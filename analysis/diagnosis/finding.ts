/** In tiers, the gravest first: lost work, then causes of a stop, then what follows from those, then notes, then the price of a change that went well. */
export const FINDING_TIERS = [
  ["skipped-records", "storm", "poison-record", "refused-member", "duplicate-instance-id", "failed-member"],
  ["unowned-partitions", "too-little-capacity"],
  [
    "crash",
    "static-not-back",
    "dead-leader",
    "long-pause",
    "cut-off",
    "blocked-application",
    "slow-batch",
    "unexplained-eviction",
    "missed-barrier",
    "slow-joiner",
    "slow-callback",
    "coordinator-outage",
    "late-partitions",
    "deploy-tax",
  ],
  [
    "zombie-overlap",
    "duplicates-on-revoke",
    "duplicates-across-groups",
    "repeated-records",
    "unconfirmed-records",
    "fenced-requests",
  ],
  ["near-miss", "skew", "idle-members", "slow-link", "ridden-out"],
  ["eager-rebalance"],
] as const;
export type FindingKind = (typeof FINDING_TIERS)[number][number];

export interface KafkaLog {
  broker: string[];
  client: string[];
}

/** One thing that went wrong, however often it did. docs/metrics.md lists the kinds. */
export interface Finding {
  kind: FindingKind;
  group: string;
  /** What happened, with this run's numbers. */
  message: string;
  advice: string;
  /** The settings that the advice would change. */
  settings: string[];
  /** What to search for in the logs of real Kafka and its Java client. */
  kafkaLog: KafkaLog;
  count: number;
  members: string[];
  startMs: number;
  endMs: number;
  /** Indexes into the timeline. */
  steps: number[];
}

/** The step or the slow batch behind a rebalance or an eviction. */
export interface Culprit {
  /** A step's `do`, or `slow-batch`. */
  kind: string;
  /** An index into the timeline; null for a slow batch that no step caused. */
  step: number | null;
  member: string;
  startMs: number;
  /** Null if it lasted. */
  endMs: number | null;
  /** A clause, such as `worker-1 was paused for 12 s`. */
  text: string;
}

export interface Timer {
  setting: string;
  valueMs: number;
}

export interface Cost {
  pausedPartitionSeconds: number;
  /** How far the group's lag rose; null if it was not sampled. */
  lag: number | null;
  /** Null for real clients that wrote no acks. */
  duplicates: number | null;
}
