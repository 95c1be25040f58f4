// The values that each modelled Kafka setting takes, with Kafka's bounds.
import * as z from "zod";
import { isKafkaName } from "../protocol/partitions.ts";
import {
  ASSIGNOR_NAMES,
  type BrokerSettings,
  type ConsumerSettings,
  SERVER_ASSIGNOR_NAMES,
} from "../protocol/settings.ts";
import { flag, milliseconds, name, nameList, oneOf, text, whole } from "./values.ts";
import { didYouMean } from "./wording.ts";

/** Some settings are Java longs, and people write Long.MAX_VALUE for "never". */
const longMilliseconds = milliseconds(0, 2 ** 63);

/** `org.apache.kafka.clients.consumer.CooperativeStickyAssignor` and `cooperative-sticky` are one name. */
export function assignorKey(typed: string): string {
  return typed.toLowerCase().replace(/^class |org\.apache\.kafka\.[a-z.]*\.|assignor$|-/g, "");
}

function assignors<Name extends string>(names: readonly Name[], otherwise = "") {
  return nameList.transform((list, context) => {
    const found = list.map((typed) => {
      const known = names.find((valid) => assignorKey(valid) === assignorKey(typed));
      if (known !== undefined) return known;
      const hint = didYouMean(assignorKey(typed), names);
      context.addIssue({ code: "custom", message: `must name assignors among ${names.join(", ")}${hint}${otherwise}` });
      return z.NEVER;
    });
    return [...new Set(found)];
  });
}

function strategy(userAssignors: string[]) {
  return assignors([...ASSIGNOR_NAMES, ...userAssignors], " (--assignor adds your own)");
}

/** The values of a consumer setting, given the names of the user's own assignors. */
export function consumerValue(key: keyof ConsumerSettings, userAssignors: string[]): z.ZodType<unknown> {
  return key === "partition.assignment.strategy" && userAssignors.length > 0
    ? strategy(userAssignors)
    : CONSUMER_VALUES[key];
}

type SchemasOf<Settings> = { [Key in keyof Settings]: z.ZodType<Settings[Key]> };

export const CONSUMER_VALUES: SchemasOf<ConsumerSettings> = {
  "group.id": name,
  "client.id": text.transform((id) => id || null),
  "group.instance.id": name.refine(
    (id) => isKafkaName(id.replaceAll("$member", "m")),
    "must hold only letters, digits, '.', '_', '-' and $member, 249 at most",
  ),
  "group.protocol": oneOf(["classic", "consumer"]),
  // Any name is accepted here, because it is the broker that refuses an unknown assignor.
  "group.remote.assignor": name,
  "partition.assignment.strategy": strategy([]),
  "session.timeout.ms": milliseconds(1),
  "heartbeat.interval.ms": milliseconds(1),
  "max.poll.interval.ms": milliseconds(1),
  "max.poll.records": whole(1),
  "rebalance.timeout.ms": milliseconds(1),
  "enable.auto.commit": flag,
  "auto.commit.interval.ms": milliseconds(0),
  "auto.offset.reset": oneOf(["latest", "earliest", "none"]),
  "metadata.max.age.ms": longMilliseconds,
  "request.timeout.ms": milliseconds(0),
  "default.api.timeout.ms": milliseconds(0),
  "retry.backoff.ms": longMilliseconds,
  "retry.backoff.max.ms": longMilliseconds,
  "reconnect.backoff.ms": longMilliseconds,
  "reconnect.backoff.max.ms": longMilliseconds,
  "fetch.max.wait.ms": milliseconds(0),
  "max.partition.fetch.bytes": whole(0),
};

export const BROKER_VALUES: SchemasOf<BrokerSettings> = {
  fencing: oneOf(["member-first", "generation-first"]),
  "group.initial.rebalance.delay.ms": milliseconds(0),
  "group.min.session.timeout.ms": milliseconds(0),
  "group.max.session.timeout.ms": milliseconds(0),
  "group.max.size": whole(1),
  "group.consumer.session.timeout.ms": milliseconds(1),
  "group.consumer.min.session.timeout.ms": milliseconds(1),
  "group.consumer.max.session.timeout.ms": milliseconds(1),
  "group.consumer.heartbeat.interval.ms": milliseconds(1),
  "group.consumer.min.heartbeat.interval.ms": milliseconds(1),
  "group.consumer.max.heartbeat.interval.ms": milliseconds(1),
  "group.consumer.assignment.interval.ms": milliseconds(0, 15_000),
  "group.consumer.max.size": whole(1),
  "group.consumer.assignors": assignors(SERVER_ASSIGNOR_NAMES),
  "group.consumer.migration.policy": oneOf(["bidirectional", "upgrade", "downgrade", "disabled"]),
  "group.consumer.regex.refresh.interval.ms": milliseconds(10_000),
};

export const CONSUMER_KEYS = Object.keys(CONSUMER_VALUES) as (keyof ConsumerSettings)[];
export const BROKER_KEYS = Object.keys(BROKER_VALUES) as (keyof BrokerSettings)[];

export function isConsumerKey(key: string): key is keyof ConsumerSettings {
  return Object.hasOwn(CONSUMER_VALUES, key);
}

export function isBrokerKey(key: string): key is keyof BrokerSettings {
  return Object.hasOwn(BROKER_VALUES, key);
}

export const UNMODELLED_FAMILIES =
  /^(ssl|sasl|security|metrics?|socket|config\.providers|schema\.registry|basic\.auth|bearer\.auth|spring|internal|share)(\.|$)/;

export const UNMODELLED_KEYS = [
  "allow.auto.create.topics",
  "bootstrap.servers",
  "check.crcs",
  "client.dns.lookup",
  "client.rack",
  "connections.max.idle.ms",
  "enable.auto.offset.store",
  "enable.metrics.push",
  "enable.partition.eof",
  "exclude.internal.topics",
  "fetch.max.bytes",
  "fetch.min.bytes",
  "interceptor.classes",
  "isolation.level",
  "key.deserializer",
  "metadata.broker.list",
  "metadata.recovery.rebootstrap.trigger.ms",
  "metadata.recovery.strategy",
  "queued.max.messages.kbytes",
  "queued.min.messages",
  "receive.buffer.bytes",
  "send.buffer.bytes",
  "specific.avro.reader",
  "statistics.interval.ms",
  "value.deserializer",
];

/** Whether this is a real consumer setting that the lab does not model. */
export function isUnmodelled(key: string): boolean {
  return UNMODELLED_KEYS.includes(key) || (UNMODELLED_FAMILIES.test(key) && /^[\w.-]+$/.test(key));
}
