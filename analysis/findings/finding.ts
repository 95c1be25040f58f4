import type { ConfigChanges } from "../../model/spelling.ts";
import type { BrokerSettings } from "../../protocol/settings.ts";
import type { Cost } from "../symptoms/symptoms.ts";

/**
 * Findings are listed by tier, in this order: a program that got nothing done; lost records and failed members; a fault in progress, and partitions that are not kept up with;
 * causes of a pause; consequences of those; notes; and the cost of a change that went well.
 */
export const FINDING_TIERS = [
  ["no-progress"],
  [
    "skipped-records",
    "commit-ahead-of-work",
    "ignored-settings",
    "restart-loop",
    "storm",
    "poison-record",
    "slow-retries",
    "refused-member",
    "duplicate-instance-id",
    "failed-member",
  ],
  [
    "fault-in-progress",
    "flapping-autoscaler",
    "useless-scale-out",
    "unowned-partitions",
    "saturated-dependency",
    "hot-partition",
    "too-little-capacity",
  ],
  [
    "liveness-kill",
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
    "slow-drain",
    "coordinator-outage",
    "coordinator-failover",
    "injected-error",
    "late-partitions",
    "deploy-tax",
    "broker-away",
  ],
  [
    "zombie-overlap",
    "duplicates-on-revoke",
    "duplicates-across-groups",
    "repeated-records",
    "unconfirmed-records",
    "fenced-requests",
  ],
  ["near-miss", "skew", "idle-members", "slow-link", "late-feed", "ridden-out"],
  ["eager-rebalance"],
] as const;
export type FindingKind = (typeof FINDING_TIERS)[number][number];

export interface KafkaLog {
  broker: string[];
  client: string[];
}

/** One problem, however many times it happened. docs/metrics.md lists the kinds. */
export interface Finding {
  kind: FindingKind;
  group: string;
  /** What happened, with this run's numbers. */
  message: string;
  advice: string;
  /** The settings that the advice would change, as the client spells them. */
  settings: string[];
  /** The values that the advice gives, by the names that a scenario uses. No two findings of a group disagree. */
  changes: ConfigChanges;
  brokerChanges: Partial<BrokerSettings>;
  /** The advice's changes to the scenario's other keys, by the paths that `--set` takes. Null removes a key. */
  scenarioChanges: Record<string, string | number | null>;
  /** What to search for in the logs of real Kafka and of the member's client. */
  kafkaLog: KafkaLog;
  /** The cost that the message gives, if it gives one. */
  cost: Omit<Cost, "untilMs" | "outages"> | null;
  count: number;
  members: string[];
  /** From its first occurrence until the last of the rebalances and outages in its cost has ended. */
  startMs: number;
  endMs: number;
  /** Indexes into the timeline. */
  steps: number[];
}
