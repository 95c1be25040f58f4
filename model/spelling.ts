// How each client spells a consumer setting. Findings and printed configs both take their names and values from here.
import { assignorClass, type ConsumerSettings } from "../protocol/settings.ts";
import type { ClientName } from "./scenario.ts";

export type SettingKey = keyof ConsumerSettings;

/** Settings to change, by the Java client's names. Null removes a setting. */
export type ConfigChanges = { [Key in SettingKey]?: ConsumerSettings[Key] | null };

/** Confluent's .NET client runs librdkafka, but has properties and enums of its own. */
export type Dialect = ClientName | "dotnet";

export type SpelledValue = string | number | boolean | string[];

/** Where a client's name differs from Java's. */
export const OWN_NAMES: Record<"librdkafka" | "kafkajs", Partial<Record<SettingKey, string>>> = {
  librdkafka: {
    "fetch.max.wait.ms": "fetch.wait.max.ms",
    // It has these two Java names as well, but they mean something else there.
    "request.timeout.ms": "socket.timeout.ms",
    "metadata.max.age.ms": "topic.metadata.refresh.interval.ms",
  },
  kafkajs: {
    "group.id": "groupId",
    "client.id": "clientId",
    "partition.assignment.strategy": "partitionAssigners",
    "session.timeout.ms": "sessionTimeout",
    "heartbeat.interval.ms": "heartbeatInterval",
    "rebalance.timeout.ms": "rebalanceTimeout",
    "enable.auto.commit": "autoCommit",
    "auto.commit.interval.ms": "autoCommitInterval",
    "auto.offset.reset": "fromBeginning",
    "metadata.max.age.ms": "metadataMaxAge",
    "request.timeout.ms": "requestTimeout",
    "retry.backoff.ms": "retry.initialRetryTime",
    "retry.backoff.max.ms": "retry.maxRetryTime",
    "fetch.max.wait.ms": "maxWaitTimeInMs",
    "max.partition.fetch.bytes": "maxBytesPerPartition",
  },
};

/** The settings whose values are enums in .NET. Each enum's type has the name of its property. */
export const DOTNET_ENUMS: readonly SettingKey[] = [
  "partition.assignment.strategy",
  "auto.offset.reset",
  "group.protocol",
];

function pascalCase(name: string): string {
  return name.replace(/(?:^|[.-])(\w)/g, (_, letter: string) => letter.toUpperCase());
}

export function settingName(key: SettingKey, dialect: Dialect): string {
  if (dialect === "dotnet") return pascalCase(settingName(key, "librdkafka"));
  return dialect === "java" || dialect === "app" ? key : (OWN_NAMES[dialect][key] ?? key);
}

function settingValue(key: SettingKey, value: NonNullable<ConfigChanges[SettingKey]>, dialect: Dialect): SpelledValue {
  if (dialect === "dotnet" && DOTNET_ENUMS.includes(key)) {
    return pascalCase(String(settingValue(key, value, "librdkafka")).replace("roundrobin", "round-robin"));
  }
  if (Array.isArray(value)) {
    if (dialect === "kafkajs") return value;
    return value.map((name) => (dialect === "librdkafka" ? name : assignorClass(name))).join(",");
  }
  if (key !== "auto.offset.reset") return value;
  if (dialect === "kafkajs") return value === "earliest";
  return dialect === "librdkafka" && value === "none" ? "error" : value;
}

/** The name and the value that this client takes. A user's own program, `app`, gets the Java client's. */
export function spellSetting(
  key: SettingKey,
  value: NonNullable<ConfigChanges[SettingKey]>,
  dialect: Dialect,
): { name: string; value: SpelledValue } {
  return { name: settingName(key, dialect), value: settingValue(key, value, dialect) };
}

/** The changes on one line, for use in a sentence. */
export function describeChanges(changes: ConfigChanges, dialect: Dialect): string {
  return (Object.keys(changes) as SettingKey[])
    .flatMap((key) => {
      const change = changes[key];
      if (change === undefined) return [];
      if (change === null) return `remove ${settingName(key, dialect)}`;
      const { name, value } = spellSetting(key, change, dialect);
      return `${name}=${String(value).replaceAll("$member", "<a name unique to each consumer>")}`;
    })
    .join(", ");
}
