// Reads `--env`, which gives a user's program the lab's address and the scenario's settings under its own names.
import type { Dialect, SettingKey } from "../model/spelling.ts";
import { CONSUMER_DEFAULTS } from "../protocol/settings.ts";
import { BadInput } from "../util/failures.ts";
import { variableName } from "./config-file/entry.ts";
import { quote, unknownName } from "./wording.ts";

const MEMBER_FACTS = ["bootstrap", "member", "topics"] as const;
const SETTINGS = Object.keys(CONSUMER_DEFAULTS) as SettingKey[];
const DIALECTS: Dialect[] = ["java", "librdkafka", "kafkajs", "dotnet"];

export type MemberFact = (typeof MEMBER_FACTS)[number];
export type ValuePart = string | { fact: MemberFact } | { setting: SettingKey; dialect: Dialect };

export interface ProgramVariable {
  name: string;
  parts: ValuePart[];
}

/** Matches `{{name}}`, `${name}` and `{name}`. The braces of JSON match none of them. */
const BRACED = /(\{\{[a-z][\w.:-]*\}\}|\$?\{ *[a-z][\w.:-]* *\})/i;

/**
 * A service may name its brokers for each kind of client. All of those keys are set, so that no client is left with the
 * real cluster's address.
 */
const SPRING_BROKER_KEYS = [
  "spring.kafka.bootstrap-servers",
  "spring.kafka.properties.bootstrap.servers",
  ...["consumer", "producer", "streams"].map((client) => `spring.kafka.${client}.bootstrap-servers`),
  ...["consumer", "producer", "streams", "admin"].map(
    (client) => `spring.kafka.${client}.properties.bootstrap.servers`,
  ),
  "spring.cloud.stream.kafka.binder.brokers",
];

const SPRING: Record<string, string> = {
  ...Object.fromEntries(SPRING_BROKER_KEYS.map((key) => [key, "{bootstrap}"])),
  // The consumer's `properties` win over Spring's other keys, in every version.
  ...Object.fromEntries(SETTINGS.map((setting) => [`spring.kafka.consumer.properties.${setting}`, `{${setting}}`])),
  "spring.kafka.consumer.group-id": "{group.id}",
  "spring.kafka.streams.application-id": "{group.id}",
  // The replicas share one network, so a web server must take a free port.
  "server.port": "0",
};

function readPlaceholder(text: string, refuse: (why: string) => never): ValuePart {
  if (text.startsWith("{{")) return text.slice(1, -1);
  const [name = "", ...afterColon] = text.replace(/[${} ]/g, "").split(":");
  const fact = MEMBER_FACTS.find((each) => each === name);
  const setting = SETTINGS.find((each) => each === name);
  if (text.startsWith("$")) return fact || setting ? refuse(`write {${name}} without the $`) : text;
  if (fact) return afterColon.length === 0 ? { fact } : refuse(`nothing may follow the name in {${name}}`);
  if (!setting) return refuse(unknownName("placeholder", name, [...MEMBER_FACTS, ...SETTINGS]));
  const client = afterColon.length === 0 ? "java" : afterColon.join(":");
  const dialect = DIALECTS.find((each) => each === client);
  return dialect ? { setting, dialect } : refuse(`after the colon comes one of ${DIALECTS.join(", ")}`);
}

function readVariable(flag: string): ProgramVariable {
  const [, name, value] = /^([^=\s\0]+)=([^\0]*)$/.exec(flag) ?? [];
  // The value is not shown, because it may be a secret.
  if (name === undefined || value === undefined)
    throw new BadInput(
      `--env: ${quote(flag.replace(/=.*/s, "=…"))} must be NAME=value, such as 'BROKERS={bootstrap}', or the word spring.`,
    );
  const refuse = (why: string): never => {
    throw new BadInput(`--env ${quote(name)}: ${why}`);
  };
  return { name, parts: value.split(BRACED).map((text, index) => (index % 2 ? readPlaceholder(text, refuse) : text)) };
}

/** Where a name comes twice, the later one wins. Those of `spring` come first, so that any of them can be replaced. */
export function readVariables(flags: string[]): ProgramVariable[] {
  const preset = flags.includes("spring")
    ? Object.entries(SPRING).map(([key, value]) => `${variableName(key)}=${value}`)
    : [];
  return [...preset, ...flags.filter((flag) => flag !== "spring")].map(readVariable);
}
