export const ASSIGNOR_NAMES = ["range", "roundrobin", "sticky", "cooperative-sticky"] as const;
export type AssignorName = (typeof ASSIGNOR_NAMES)[number];

const ASSIGNOR_CLASSES: Record<AssignorName, string> = {
  range: "RangeAssignor",
  roundrobin: "RoundRobinAssignor",
  sticky: "StickyAssignor",
  "cooperative-sticky": "CooperativeStickyAssignor",
};

/** What the Java client's settings call an assignor. */
export function isKafkaAssignor(name: string): name is AssignorName {
  return Object.hasOwn(ASSIGNOR_CLASSES, name);
}

/** A user's own assignor keeps its name. */
export function assignorClass(name: string): string {
  return isKafkaAssignor(name) ? `org.apache.kafka.clients.consumer.${ASSIGNOR_CLASSES[name]}` : name;
}

export const SERVER_ASSIGNOR_NAMES = ["uniform", "range"] as const;
export type ServerAssignorName = (typeof SERVER_ASSIGNOR_NAMES)[number];

/** The consumer settings that the lab models, with the Java client's defaults. */
export const CONSUMER_DEFAULTS = {
  "group.id": "lab",
  "client.id": null as string | null,
  "group.instance.id": null as string | null,
  "group.protocol": "classic" as "classic" | "consumer",
  "group.remote.assignor": null as string | null,
  "partition.assignment.strategy": ["range", "cooperative-sticky"] as string[],
  "session.timeout.ms": 45_000,
  "heartbeat.interval.ms": 3_000,
  "max.poll.interval.ms": 300_000,
  "max.poll.records": 500,
  /** KafkaJS only. Other clients send `max.poll.interval.ms` in its place. */
  "rebalance.timeout.ms": null as number | null,
  "enable.auto.commit": true as boolean,
  "auto.commit.interval.ms": 5_000,
  "auto.offset.reset": "latest" as "latest" | "earliest" | "none",
  "metadata.max.age.ms": 300_000,
  "request.timeout.ms": 30_000,
  "default.api.timeout.ms": 60_000,
  "retry.backoff.ms": 100,
  "retry.backoff.max.ms": 1_000,
  "reconnect.backoff.ms": 50,
  "reconnect.backoff.max.ms": 1_000,
  "fetch.max.wait.ms": 500,
  "max.partition.fetch.bytes": 1_048_576,
};
export type ConsumerSettings = typeof CONSUMER_DEFAULTS;

/** The Java client refuses these under `group.protocol=consumer`. */
export const CLASSIC_ONLY_SETTINGS = [
  "session.timeout.ms",
  "heartbeat.interval.ms",
  "partition.assignment.strategy",
] as const satisfies (keyof ConsumerSettings)[];

/** The broker settings that the lab models, with Kafka's defaults. `fencing` is the lab's own. */
export const BROKER_DEFAULTS = {
  fencing: "member-first" as "member-first" | "generation-first",
  "group.initial.rebalance.delay.ms": 3_000,
  "group.min.session.timeout.ms": 6_000,
  "group.max.session.timeout.ms": 1_800_000,
  "group.max.size": 2_147_483_647,
  "group.consumer.session.timeout.ms": 45_000,
  "group.consumer.min.session.timeout.ms": 45_000,
  "group.consumer.max.session.timeout.ms": 60_000,
  "group.consumer.heartbeat.interval.ms": 5_000,
  "group.consumer.min.heartbeat.interval.ms": 5_000,
  "group.consumer.max.heartbeat.interval.ms": 15_000,
  "group.consumer.assignment.interval.ms": 1_000,
  "group.consumer.max.size": 2_147_483_647,
  "group.consumer.assignors": ["uniform", "range"] as ServerAssignorName[],
  "group.consumer.migration.policy": "bidirectional" as "bidirectional" | "upgrade" | "downgrade" | "disabled",
  "group.consumer.regex.refresh.interval.ms": 600_000,
};
export type BrokerSettings = typeof BROKER_DEFAULTS;
