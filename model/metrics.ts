import { ERROR_NAMES, type ErrorName } from "../protocol/errors.ts";

export const CAUSES = [
  "member-joined",
  "member-left",
  "session-timeout",
  "max-poll",
  "rebalance-timeout",
  "cooperative-follow-up",
  "subscription-changed",
  "partitions-added",
  "topic-deleted",
  "member-rejoined",
  "coordinator-restarted",
  /** Only on a real broker, which does not say why it rebalances. */
  "unknown",
] as const;
export type Cause = (typeof CAUSES)[number];

/** Where an outage's time goes. The parts of one outage add up to its length. */
export const RECOVERY_PARTS = [
  "detectionMs",
  "notificationMs",
  "barrierMs",
  "syncMs",
  "callbacksMs",
  "restMs",
] as const;
export type RecoveryPart = (typeof RECOVERY_PARTS)[number];

/** Without samples every figure but the count is null. */
export interface Distribution {
  count: number;
  min: number | null;
  p50: number | null;
  p99: number | null;
  max: number | null;
}

/** From when a record reached the log until it was first processed. Without records every figure but the count is null. */
export interface Delay extends Distribution {
  mean: number | null;
  p999: number | null;
}

/** The metrics that repeat under `topics.<name>`. */
export interface TopicMetrics {
  delayMs: Delay | null;
  records: { late: number | null };
}

/** Null stands for what cannot be known. docs/metrics.md defines each figure. */
export interface Metrics {
  delayMs: Delay | null;
  rebalances: number | null;
  causes: Record<Cause, number | null>;
  evictions: Record<"sessionTimeout" | "maxPoll" | "rebalanceTimeout", number | null>;
  errors: Record<Exclude<ErrorName, "NONE">, number | null>;
  commits: { accepted: number; fenced: number; failedLocally: number | null };
  detectionMs: Distribution;
  rebalanceMs: Distribution;
  recoveryMs: Distribution;
  recoveryParts: Record<RecoveryPart, Distribution>;
  unrecovered: number | null;
  pausedPartitionSeconds: number | null;
  overlapMs: number | null;
  heartbeatRttMs: Distribution;
  heartbeatsUnanswered: number | null;
  commitRttMs: Distribution;
  timerLatenessMs: Distribution;
  disconnects: number | null;
  partitionsMoved: number | null;
  callbackSeconds: number | null;
  partitionsRevoked: number | null;
  records: Record<"processed" | "duplicated" | "skipped" | "undecided" | "redelivered" | "late", number | null>;
  lag: { max: number | null; final: number | null };
  partitionsPerMember: { min: number | null; max: number | null };
  idleMembers: number | null;
  unownedPartitions: number | null;
  failedMembers: number;
  livenessKills: number;
  replicas: { min: number | null; max: number | null; final: number | null };
}

const DISTRIBUTION = ["count", "min", "p50", "p99", "max"];

const FIELDS: Record<keyof Metrics, readonly string[]> = {
  delayMs: ["count", "min", "mean", "p50", "p99", "p999", "max"],
  rebalances: [],
  causes: CAUSES,
  evictions: ["sessionTimeout", "maxPoll", "rebalanceTimeout"],
  errors: ERROR_NAMES.filter((name) => name !== "NONE"),
  commits: ["accepted", "fenced", "failedLocally"],
  detectionMs: DISTRIBUTION,
  rebalanceMs: DISTRIBUTION,
  recoveryMs: DISTRIBUTION,
  recoveryParts: RECOVERY_PARTS.flatMap((part) => DISTRIBUTION.map((field) => `${part}.${field}`)),
  unrecovered: [],
  pausedPartitionSeconds: [],
  overlapMs: [],
  heartbeatRttMs: DISTRIBUTION,
  heartbeatsUnanswered: [],
  commitRttMs: DISTRIBUTION,
  timerLatenessMs: DISTRIBUTION,
  disconnects: [],
  callbackSeconds: [],
  partitionsMoved: [],
  partitionsRevoked: [],
  records: ["processed", "duplicated", "skipped", "undecided", "redelivered", "late"],
  lag: ["max", "final"],
  partitionsPerMember: ["min", "max"],
  idleMembers: [],
  unownedPartitions: [],
  failedMembers: [],
  livenessKills: [],
  replicas: ["min", "max", "final"],
};

/** Every path that `expect` may name, also after `groups.<id>.` */
export const METRIC_PATHS: readonly string[] = Object.entries(FIELDS).flatMap(([name, fields]) =>
  fields.length > 0 ? fields.map((field) => `${name}.${field}`) : [name],
);

/** The paths that `expect` may name after `topics.<name>.` */
export const TOPIC_METRIC_PATHS = METRIC_PATHS.filter((path) => path.startsWith("delayMs.") || path === "records.late");

/** A metric's path, taken apart. */
export interface MetricPath {
  /** Null for a total over the run. */
  scope: { section: "groups" | "topics"; name: string } | null;
  metric: string;
}

/** Null if the path ends in no metric. A group id or a topic name may contain dots. */
export function parseMetricPath(path: string): MetricPath | null {
  if (METRIC_PATHS.includes(path)) return { scope: null, metric: path };
  const [section, ...parts] = path.split(".");
  if (section !== "groups" && section !== "topics") return null;
  const metrics = section === "groups" ? METRIC_PATHS : TOPIC_METRIC_PATHS;
  // The longest metric wins, because `recoveryParts.detectionMs.max` ends in another one.
  const split = parts.findIndex((_, index) => index > 0 && metrics.includes(parts.slice(index).join(".")));
  if (split < 0) return null;
  return { scope: { section, name: parts.slice(0, split).join(".") }, metric: parts.slice(split).join(".") };
}
