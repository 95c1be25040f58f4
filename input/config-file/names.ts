// What the clients call the modelled settings, and how a key in a file is recognised as one of them.
import type { ClientName } from "../../model/scenario.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import type { Entry } from "./formats.ts";

export type SettingKey = keyof ConsumerSettings;
export type Names = Partial<Record<SettingKey, string>>;

/** Where a client's name differs from Java's. */
export const OWN_NAMES: Record<ClientName, Names> = {
  java: {},
  app: {},
  librdkafka: {
    "fetch.max.wait.ms": "fetch.wait.max.ms",
    // It has these two Java names as well, but they mean something else there.
    "request.timeout.ms": "socket.timeout.ms",
    "metadata.max.age.ms": "topic.metadata.refresh.interval.ms",
  },
  kafkajs: {
    "group.id": "groupId",
    "client.id": "clientId",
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

export function namesIn(names: Names): [SettingKey, string][] {
  return Object.entries(names) as [SettingKey, string][];
}

const WORD = /[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+/g;

/** `max.poll.records`, `MAX_POLL_RECORDS` and `maxPollRecords` have the same words. */
export function wordsOf(key: string): string[] {
  return (key.match(WORD) ?? []).map((word) => word.toLowerCase());
}

export interface Match {
  entry: Entry;
  setting: SettingKey;
  /** The client whose name for the setting this is. */
  dialect: ClientName;
  /** Where in the key the name starts. */
  nameStart: number;
  /** What the prefix says about which consumer is meant; empty when it says nothing. */
  scope: string;
}

type Spelling = Pick<Match, "setting" | "dialect">;

const SPELLINGS = new Map<string, Spelling>();
function spell(name: string, setting: SettingKey, dialect: ClientName): void {
  SPELLINGS.set(wordsOf(name).join("."), { setting, dialect });
}
for (const dialect of ["kafkajs", "librdkafka"] as const) {
  for (const [setting, name] of namesIn(OWN_NAMES[dialect])) spell(name, setting, dialect);
}
spell("fetch.message.max.bytes", "max.partition.fetch.bytes", "librdkafka");
for (const setting of CONSUMER_KEYS) spell(setting, setting, "java");

const LONGEST_NAME_WORDS = 5;

/** Only a Kafka consumer has these, whatever stands before them. */
const UNMISTAKABLE = /^(max\.poll\.|partition\.assignment|group\.instance|auto\.offset|enable\.auto)/;
const NEUTRAL_WORD =
  /^(kafka|kafkajs|js|rdkafka|librdkafka|consumers?|client|conf|config|configuration|properties|props|settings|options|override|default|global|topic|run|subscribe)$/;
const FOREIGN_WORD = /^(producers?|admin|sasl|ssl|oauth|oauthbearer|auth|security|schema|registry|zookeeper)$/;

function matchName(entry: Entry): Match | undefined {
  const words = [...entry.key.matchAll(WORD)];
  for (const { index: nameStart } of words.slice(-LONGEST_NAME_WORDS)) {
    const spelling = SPELLINGS.get(wordsOf(entry.key.slice(nameStart)).join("."));
    if (spelling === undefined) continue;
    const prefix = wordsOf(entry.key.slice(0, nameStart));
    if (prefix.some((word) => FOREIGN_WORD.test(word))) return undefined;
    return { entry, ...spelling, nameStart, scope: prefix.filter((word) => !NEUTRAL_WORD.test(word)).join(".") };
  }
  return undefined;
}

/** The entries that set a consumer's setting, under any prefix but one of another client or of a web session. */
export function matchSettings(entries: Entry[]): Match[] {
  const matches = entries.flatMap((entry) => matchName(entry) ?? []);
  const tuned = new Set(matches.filter(({ setting }) => !setting.endsWith(".id")).map((match) => match.scope));
  const isCertain = ({ entry, setting, dialect, scope }: Match): boolean =>
    /kafka|consumer|^\d+\./i.test(entry.key) ||
    (dialect === "java" && UNMISTAKABLE.test(setting)) ||
    (setting === "group.id" && tuned.has(scope));
  const kafkaScopes = new Set(["", ...matches.filter(isCertain).map((match) => match.scope)]);
  return matches.filter((match) => kafkaScopes.has(match.scope));
}

const JAVA_ONLY_KEY = /max\.poll\.records$|deserializer$|sasl\.jaas\.config$|ssl\.(trust|key)store\.type$/;
const LIBRDKAFKA_ONLY_KEY =
  /(metadata\.broker\.list|auto\.offset\.store|partition\.eof|queued\.m(in|ax)\.messages|statistics\.interval\.ms|sasl\.mechanisms|ssl\.ca\.location)$/;

export function impliedClient(entries: Entry[], matches: Match[], isJson: boolean): ClientName {
  const hasKey = (pattern: RegExp): boolean => entries.some(({ key }) => pattern.test(wordsOf(key).join(".")));
  if (hasKey(JAVA_ONLY_KEY) || matches.some(({ entry }) => entry.value.includes("org.apache.kafka."))) return "java";
  // Confluent's JavaScript client takes KafkaJS's names under this key, and runs librdkafka.
  const wrapsLibrdkafka = matches.some(({ entry }) => entry.path.includes("kafkaJS"));
  if (wrapsLibrdkafka || hasKey(LIBRDKAFKA_ONLY_KEY) || matches.some(({ dialect }) => dialect === "librdkafka")) {
    return "librdkafka";
  }
  const inKafkaJsNames = matches.every(
    ({ entry, setting, nameStart }) => entry.key.slice(nameStart) === OWN_NAMES.kafkajs[setting],
  );
  if (inKafkaJsNames && matches.some(({ dialect }) => isJson || dialect === "kafkajs")) return "kafkajs";
  return isJson ? "librdkafka" : "java";
}

/** Why a client takes no notice of this spelling, or null when it does. */
export function misnaming({ setting, dialect }: Match, client: ClientName): string | null {
  const ownName = OWN_NAMES.librdkafka[setting];
  if (ownName === undefined) return null;
  if (client === "librdkafka") return dialect === "java" ? `librdkafka calls this ${ownName}` : null;
  return dialect === "librdkafka" ? "only librdkafka has it" : null;
}
