// How a key in a file is recognised as one of the modelled settings, in any client's spelling.
import type { ClientName } from "../../model/scenario.ts";
import { OWN_NAMES, type SettingKey } from "../../model/spelling.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import type { Entry } from "./entry.ts";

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
  /** Whether other consumers of the application take this entry too, so that a change belongs elsewhere. */
  isShared?: boolean;
}

type Spelling = Pick<Match, "setting" | "dialect">;

const SPELLINGS = new Map<string, Spelling>();
function spell(name: string, setting: SettingKey, dialect: ClientName): void {
  SPELLINGS.set(wordsOf(name).join(""), { setting, dialect });
}
for (const dialect of ["kafkajs", "librdkafka"] as const) {
  for (const [setting, name] of Object.entries(OWN_NAMES[dialect])) spell(name, setting as SettingKey, dialect);
}
spell("partitionAssignors", "partition.assignment.strategy", "kafkajs");
spell("maxPollInterval", "max.poll.interval.ms", "java");
spell("fetch.message.max.bytes", "max.partition.fetch.bytes", "librdkafka");
for (const setting of CONSUMER_KEYS) spell(setting, setting, "java");

export function isSettingName(name: string): boolean {
  return SPELLINGS.has(wordsOf(name).join(""));
}

const LONGEST_NAME_WORDS = 5;

/** Only a Kafka consumer has these, whatever stands before them. */
const UNMISTAKABLE = /^(max\.poll\.|partition\.assignment|group\.instance|auto\.offset|enable\.auto)/;
const NEUTRAL_WORD =
  /^(kafka|kafkajs|js|confluent|rdkafka|librdkafka|consumers?|client|conf|config|configuration|properties|props|settings|options|override|default|global|topic|run|subscribe)$/;
const FOREIGN_WORD = /^(producers?|admin|sasl|ssl|oauth|oauthbearer|auth|security|schema|registry|zookeeper)$/;

function matchName(entry: Entry): Match | undefined {
  const words = [...entry.key.matchAll(WORD)];
  for (const { index: nameStart } of words.slice(-LONGEST_NAME_WORDS)) {
    const spelling = SPELLINGS.get(wordsOf(entry.key.slice(nameStart)).join(""));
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

/** A match for a key that a framework's own rules have found. */
export function matchOf(entry: Entry, setting: SettingKey, isShared = false): Match {
  return { entry, setting, dialect: "java", nameStart: 0, scope: "", isShared };
}
