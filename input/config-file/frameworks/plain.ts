// A client that is given its settings directly, perhaps under a prefix that the application strips.
import { CLIENTS } from "../../../model/clients.ts";
import type { ClientName } from "../../../model/scenario.ts";
import { type Dialect, OWN_NAMES, type SettingKey, settingName } from "../../../model/spelling.ts";
import { refuse } from "../../tree.ts";
import { quote } from "../../wording.ts";
import { type Entry, isVariable } from "../entry.ts";
import { type Match, matchSettings, wordsOf } from "../names.ts";
import { ValueReader } from "../value-reader.ts";
import { isDotnet } from "./dotnet.ts";
import { type Framework, type Input, PLAIN_LOOP } from "./framework.ts";
import { PASTE_INSTEAD, refuseUnsupported } from "./unsupported.ts";

const JAVA_ONLY_KEY = /max\.poll\.records$|deserializer$|sasl\.jaas\.config$|ssl\.(trust|key)store\.type$/;
const LIBRDKAFKA_ONLY_KEY =
  /(metadata\.broker\.list|auto\.offset\.store|partition\.eof|queued\.m(in|ax)\.messages|statistics\.interval\.ms|sasl\.mechanisms|ssl\.ca\.location)$/;
const JVM_CODE =
  /\b\w+Config\.[A-Z_]+_CONFIG\b|\.(put|setProperty)\(|\bMap\.(of|entry)\(|\bmapOf\b|\bProperties\b|" (to|->) /;

function nameIn({ entry, nameStart }: Match): string {
  return entry.key.slice(nameStart);
}

/** Undefined when nothing in the file tells. */
function impliedClient({ entries, format, text, fileName }: Input, matches: Match[]): ClientName | undefined {
  const hasKey = (pattern: RegExp): boolean => entries.some(({ key }) => pattern.test(wordsOf(key).join(".")));
  const assignors = matches.find(({ setting }) => setting === "partition.assignment.strategy")?.entry.value ?? "";
  if (format === "java-log" || (format === "code" && (JVM_CODE.test(text) || /\.(java|kts?|scala)$/.test(fileName))))
    return "java";
  const named = matches.filter((match) => nameIn(match) === OWN_NAMES.kafkajs[match.setting]);
  const isScript = format === "json" || format === "code";
  // KafkaJS has no dotted keys. Its names for the two ids are too common to tell by themselves.
  const inKafkaJsNames =
    named.length > 0 && !matches.some((match) => nameIn(match).includes(".") && !named.includes(match));
  if (inKafkaJsNames && named.some(({ dialect }) => dialect === "kafkajs")) return "kafkajs";
  // Python's client has deserializer keys too, and its users often copy max.poll.records from Java.
  if (format === "code" && hasKey(/max\.poll\.records$/)) return undefined;
  if ((format !== "code" && hasKey(JAVA_ONLY_KEY)) || assignors.includes("Assignor")) return "java";
  if (inKafkaJsNames && isScript && named.length === matches.length) return "kafkajs";
  if (hasKey(LIBRDKAFKA_ONLY_KEY) || matches.some(({ dialect }) => dialect === "librdkafka")) return "librdkafka";
  if (isScript || /^(range|roundrobin|cooperative-sticky|[, ])+$/.test(assignors)) return "librdkafka";
  return format === "properties" ? "java" : undefined;
}

/** Why a client takes no notice of this key, or null when it does. */
function misnaming({ setting, dialect }: Match, client: ClientName): string | null {
  if (CLIENTS[client].unsupported.includes(setting)) return `the ${client} client has no such setting`;
  const ownName = OWN_NAMES.librdkafka[setting];
  if (ownName === undefined) return null;
  if (client === "librdkafka") return dialect === "java" ? `librdkafka calls this ${ownName}` : null;
  return dialect === "librdkafka" ? "only librdkafka has it" : null;
}

export function usableMatches(matches: Match[], client: ClientName, warnings: string[]): Match[] {
  return matches.filter((match) => {
    const reason = misnaming(match, client);
    if (reason !== null) warnings.push(`${match.entry.where}: ignored ${quote(match.entry.key)}: ${reason}`);
    return reason === null;
  });
}

function inStyleOf(sample: string, name: string): string {
  const words = wordsOf(name);
  const separator = /[._-]/.exec(sample)?.[0] ?? (/[a-z]/.test(sample) ? undefined : "");
  if (separator !== undefined)
    return /[a-z]/.test(sample) ? words.join(separator) : words.join(separator).toUpperCase();
  const capitalised = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  return (/^[A-Z]/.test(sample) ? capitalised : [words[0], ...capitalised.slice(1)]).join("");
}

/** Gives a new key the prefix and the style of one that the file has. */
function pathLike(
  { entry, nameStart }: Pick<Match, "entry" | "nameStart">,
  setting: SettingKey,
  dialect: Dialect,
): string[] {
  const { path, key, section } = entry;
  const name = settingName(setting, dialect);
  // A ConfigMap's prefix is part of the key, but not of the path.
  const start = nameStart - (key.length - path.join(".").length);
  const parents = path.filter((_, index) => path.slice(0, index + 1).join(".").length < start);
  const nests = ["json", "yaml", "code"].includes(section.syntax);
  if (dialect === "kafkajs" && nests) return [...parents, ...name.split(".")];
  const prefix = path.join(".").slice(parents.length > 0 ? parents.join(".").length + 1 : 0, Math.max(0, start));
  return [...parents, prefix + inStyleOf(key.slice(nameStart), name)];
}

/** `session_timeout: 30` may well mean seconds. */
function refuseUnclearUnits(matches: Match[], values: ValueReader): void {
  for (const { entry, setting } of matches) {
    if (!/(timeout|interval)$/i.test(entry.key) || !/^\d{1,3}$/.test(values.textIfKnown(entry) ?? "")) continue;
    refuse(entry, `${quote(entry.key)} has no unit in its name or its value; for ${setting}, write one such as 30s`);
  }
}

/** The application's own keys may have names that the lab does not know. */
function warnOfLookalikes(entries: Entry[], matches: Match[], values: ValueReader): void {
  const matched = new Set(matches.map(({ entry }) => entry));
  for (const entry of entries) {
    if (matched.has(entry) || values.isReferenced(entry) || !/kafka|consumer/i.test(entry.key)) continue;
    const words = wordsOf(entry.key).join(".");
    if (/\b(concurrency|threads|consumers?\.count)$/.test(words)) {
      values.warn(entry, "is ignored; if it is the number of consumers in a replica, give that with --concurrency");
    } else if (/\b(session\.timeout|max\.poll|heartbeat|assignor)\b/.test(words)) {
      values.warn(entry, "is ignored; if your code makes a consumer setting of it, write that under Kafka's name");
    }
  }
}

/** A log has a block for each consumer. Those of one group are the threads of one application. */
function ofOneGroup({ entries, format, choice }: Input): Entry[] {
  const groups =
    format === "java-log" ? entries.filter(({ key, value }) => key === "group.id" && value !== "null") : [];
  const group = choice.among(
    "groups",
    groups.map(({ value }) => value.split(/\s/)[0] ?? ""),
  );
  const blocks = new Set(groups.filter(({ value }) => value.split(/\s/)[0] === group).map(({ section }) => section));
  return group === undefined ? entries : entries.filter(({ section }) => blocks.has(section));
}

/** The application's own keys, or null if it has none. Keys without a prefix count for every consumer. */
export function ownKeys(input: Input, values: ValueReader): Framework | null {
  const { entries, format, fileName, choice, warnings } = input;
  const all = matchSettings(entries);
  const scope = choice.among("prefixes", all.map((match) => match.scope).filter(Boolean));
  const found = all.filter((match) => match.scope === "" || match.scope === scope);
  const named = (setting: SettingKey): Match | undefined => found.findLast((match) => match.setting === setting);
  const brokers = entries.find(({ key }) => /(bootstrap.?servers?|brokers?|broker.list)$/i.test(key));
  const sample =
    named("group.id") ??
    named("session.timeout.ms") ??
    found[0] ??
    (brokers && { entry: brokers, nameStart: brokers.key.search(/bootstrap|(metadata.)?broker/i) });
  if (sample === undefined) return null;

  const inDotnet = isDotnet(sample, fileName) && (input.client ?? "librdkafka") === "librdkafka";
  const implied = inDotnet ? "librdkafka" : (input.client ?? impliedClient(input, found));
  const client = implied ?? "java";
  const dialect = inDotnet ? "dotnet" : client;
  if (client !== "kafkajs") refuseUnclearUnits(found, values);
  warnOfLookalikes(entries, all, values);
  const hasPrefix = sample.nameStart > 0 && format !== "code";
  return {
    name: inDotnet ? ".NET" : null,
    client,
    dialect,
    values,
    matches: usableMatches(found, client, warnings),
    isLayered: false,
    defaults: {},
    concurrency: null,
    loop: PLAIN_LOOP,
    isClientUnknown: implied === undefined,
    hasOwnKeys: hasPrefix || isVariable(sample.entry),
    home: sample.entry,
    pathOf: (setting) => pathLike(sample, setting, dialect),
  };
}

export function plainClient(whole: Input): Framework {
  const input = { ...whole, entries: ofOneGroup(whole) };
  refuseUnsupported(input);
  return (
    ownKeys(input, new ValueReader(input.entries, input.warnings)) ??
    refuse(
      { where: input.fileName },
      `found no Kafka consumer settings in this file, read as ${input.format}. ${PASTE_INSTEAD}`,
    )
  );
}
