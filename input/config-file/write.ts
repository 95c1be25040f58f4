import { stringify as stringifyProperties } from "dot-properties";
import { Document } from "yaml";
import { type AssignorName, assignorClass, type ConsumerSettings } from "../../protocol/settings.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import { OWN_NAMES, type SettingKey, wordsOf } from "./names.ts";
import type { ConsumerConfigFile } from "./read.ts";
import { SPRING_NAMES } from "./spring.ts";

/** Null removes a setting. */
export type ConfigChanges = { [Key in SettingKey]?: ConsumerSettings[Key] | null };

type Value = string | number | boolean;

/** Prints changed settings in the format and naming of the file that was read. A removal is a comment. */
export function writeConsumerConfig(changes: ConfigChanges, like: ConsumerConfigFile): string {
  const written: [string[], Value][] = [];
  let removals = "";
  for (const key of CONSUMER_KEYS) {
    const value = changes[key];
    if (value === undefined) continue;
    const path = like.sources[key]?.path ?? (like.spring ? springPath(key, like) : pathLikeOthers(key, like));
    if (value === null) removals += `${like.format === "json" ? "//" : "#"} remove ${path.join(".")}\n`;
    else written.push([path, spelled(value, path, like)]);
  }
  return removals + (written.length > 0 ? print(written, like) : "");
}

/** The changes on one line, with the names and values that the client itself takes. */
export function describeChanges(changes: ConfigChanges, like: ConsumerConfigFile): string {
  return (Object.keys(changes) as SettingKey[])
    .map((key) => {
      const [name, value] = [OWN_NAMES[like.client][key] ?? key, changes[key] ?? null];
      return value === null ? `remove ${name}` : `${name}=${spelled(value, [name], like)}`;
    })
    .join(", ");
}

function springPath(key: SettingKey, { format }: ConsumerConfigFile): string[] {
  // max-poll-interval is recent, while `properties` works in every Spring Boot.
  const ownName = key === "max.poll.interval.ms" ? undefined : SPRING_NAMES[key];
  const path = ["spring", "kafka", "consumer", ...(ownName === undefined ? ["properties", key] : [ownName])];
  return format === "env" ? [wordsOf(path.join(".")).join("_").toUpperCase()] : path;
}

/** Gives a new key the prefix and the style of one that the file has. */
function pathLikeOthers(key: SettingKey, { sources, client, format }: ConsumerConfigFile): string[] {
  const name = OWN_NAMES[client][key] ?? key;
  const sample = sources["group.id"] ?? sources["session.timeout.ms"] ?? Object.values(sources)[0];
  const { path, nameStart } = sample ?? { path: [format === "env" ? "GROUP_ID" : "group.id"], nameStart: 0 };
  const parents = path.filter((_, index) => path.slice(0, index + 1).join(".").length < nameStart);
  if (client === "kafkajs" && (format === "json" || format === "yaml")) return [...parents, ...name.split(".")];
  const sampleKey = path.join(".");
  const prefix = sampleKey.slice(parents.length > 0 ? parents.join(".").length + 1 : 0, nameStart);
  return [...parents, prefix + inStyleOf(sampleKey.slice(nameStart), wordsOf(name))];
}

function inStyleOf(sample: string, words: string[]): string {
  const separator = /[._-]/.exec(sample)?.[0];
  if (separator !== undefined)
    return /[a-z]/.test(sample) ? words.join(separator) : words.join(separator).toUpperCase();
  const capitalised = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1));
  return (/^[A-Z]/.test(sample) ? capitalised : [words[0], ...capitalised.slice(1)]).join("");
}

function spelled(value: Value | AssignorName[], path: string[], { client }: ConsumerConfigFile): Value {
  if (Array.isArray(value)) {
    const usesClasses = client === "java" || client === "app";
    return value.map((name) => (usesClasses ? assignorClass(name) : name)).join(",");
  }
  if (/from.?beginning$/i.test(path.join("."))) return value === "earliest";
  // A pod's host name is its name.
  return typeof value === "string" ? value.replaceAll("$member", () => `\${HOSTNAME}`) : value;
}

function print(written: [string[], Value][], { format }: ConsumerConfigFile): string {
  if (format === "json" || format === "yaml") {
    const document = new Document(new Map());
    for (const [path, value] of written) document.setIn(path, value);
    return format === "json" ? `${JSON.stringify(document, null, 2)}\n` : document.toString({ lineWidth: 0 });
  }
  const pairs = written.map(([path, value]) => [path.join("."), String(value)] as const);
  if (format === "env") {
    return pairs.map(([key, value]) => `${key}=${/^[\w.,${}-]*$/.test(value) ? value : `'${value}'`}\n`).join("");
  }
  return `${stringifyProperties(pairs, { keySep: format === "java-log" ? " = " : "=", lineWidth: null })}\n`;
}
