// Spring Boot's `spring.kafka` keys, and the listener container that they configure.
import type { SettingKey } from "../../../model/spelling.ts";
import { LIMITS } from "../../limits.ts";
import { milliseconds, oneOf, whole } from "../../values.ts";
import { quote } from "../../wording.ts";
import { type Entry, isVariable } from "../entry.ts";
import { type Match, matchOf, matchSettings } from "../names.ts";
import type { ValueReader } from "../value-reader.ts";
import type { AppLoop, Framework, Input } from "./framework.ts";
import { ownKeys } from "./plain.ts";
import { type SpringKeys, springVariable } from "./spring-keys.ts";
import { refuseStreams, streamsKey } from "./unsupported.ts";

/** The settings with a key of their own under `spring.kafka.consumer`. All others go under its `properties`. */
const OWN_KEYS: Partial<Record<SettingKey, string>> = {
  "group.id": "group-id",
  "client.id": "client-id",
  "heartbeat.interval.ms": "heartbeat-interval",
  "max.poll.records": "max-poll-records",
  "max.poll.interval.ms": "max-poll-interval",
  "enable.auto.commit": "enable-auto-commit",
  "auto.commit.interval.ms": "auto-commit-interval",
  "auto.offset.reset": "auto-offset-reset",
  "fetch.max.wait.ms": "fetch-max-wait",
};

const ACK_MODES = oneOf(["record", "batch", "time", "count", "counttime", "manual", "manualimmediate"]);

/** What a listener container does, however its consumers get their settings. It appends `-0`, `-1`… to an instance id. */
export const CONTAINER = {
  client: "java",
  dialect: "java",
  defaults: { "enable.auto.commit": false },
  loop: { commit: "sync", commitOnRevoke: true, idleBetweenPollsMs: 0 },
  fillsPlaceholders: true,
  numbersInstanceIds: true,
} as const satisfies Partial<Framework>;

export function commitOf(
  ackMode: Entry[],
  isBatch: boolean,
  values: ValueReader,
  warnings: string[],
): AppLoop["commit"] {
  const mode = values.readLast(ackMode, ACK_MODES, (text) => text.replace(/[-_]/g, ""));
  if (/^(time|count)/.test(mode ?? "")) {
    warnings.push(`${ackMode.at(-1)?.where}: this ack mode is played as a commit after every batch`);
  }
  return (mode === "record" || mode === "manualimmediate") && !isBatch ? "per-record" : "sync";
}

/** The consumer settings under `spring.kafka`. Those that give way come first. */
export function bootMatches(keys: SpringKeys, warnings: string[]): Match[] {
  const typed = (Object.entries(OWN_KEYS) as [SettingKey, string][]).flatMap(([setting, name]) =>
    keys.find(`spring.kafka.consumer.${name}`).map((entry) => matchOf(entry, setting)),
  );
  const recent = typed.findLast(({ setting }) => setting === "max.poll.interval.ms")?.entry;
  if (recent) warnings.push(`${recent.where}: Spring Boot before 3.5 ignores ${quote(recent.key)}; the lab counts it`);
  const matches = [
    ...keys.find("spring.kafka.client-id").map((entry) => matchOf(entry, "client.id")),
    ...keys.inMap("spring.kafka.properties"),
    ...typed,
    ...keys.inMap("spring.kafka.consumer.properties"),
  ];
  const instead = ({ entry, setting }: Match): string => pathIn(entry, setting).join(".");
  keys.warnOfUnbound(/^spring.kafka.(?!streams|template)/i, matches, instead, warnings);
  return matches;
}

function pathIn(home: Entry, setting: SettingKey): string[] {
  // max-poll-interval is recent, while `properties` works in every Spring Boot.
  const ownKey = setting === "max.poll.interval.ms" ? undefined : OWN_KEYS[setting];
  const path = ["spring", "kafka", "consumer", ...(ownKey === undefined ? ["properties", setting] : [ownKey])];
  return isVariable(home) ? [springVariable(path.join("."))] : path;
}

export function springBoot(input: Input, keys: SpringKeys, values: ValueReader): Framework | null {
  const { warnings } = input;
  const isSpringKey = ({ key }: Entry): boolean => /^spring[._]kafka[._]/i.test(key);
  const springEntries = keys.entries.filter(isSpringKey);
  const consumerEntry = springEntries.findLast(({ key }) => /^spring.kafka.(consumer|listener)/i.test(key));
  const streams = streamsKey(keys.entries);
  if (streams && consumerEntry === undefined) refuseStreams(streams);
  if (streams) warnings.push(`${streams.where}: Kafka Streams is not played; this is about the listeners' consumers`);
  const home = consumerEntry ?? springEntries.at(-1);
  if (home === undefined) return null;

  const listener = (name: string): Entry[] => keys.find(`spring.kafka.listener.${name}`);
  const isBatch = values.readLast(listener("type"), oneOf(["single", "batch"])) === "batch";
  const container = {
    ...CONTAINER,
    name: "Spring Boot",
    concurrency: values.readLast(listener("concurrency"), whole(1, LIMITS.members)) ?? null,
    loop: {
      ...CONTAINER.loop,
      commit: commitOf(listener("ack-mode"), isBatch, values, warnings),
      idleBetweenPollsMs: values.readLast(listener("idle-between-polls"), milliseconds(0), withoutIsoMarks) ?? 0,
    },
  } as const;
  const matches = bootMatches(keys, warnings);
  const others = keys.entries.filter((entry) => !isSpringKey(entry) && !values.isReferenced(entry));
  // An application may build its consumer from keys of its own, and give Spring only the brokers.
  if (matches.length === 0 && matchSettings(others).length > 0) {
    const own = ownKeys({ ...input, entries: others, client: "java" }, values);
    if (own) return { ...own, ...container };
  }
  for (const { entry } of matchSettings(others).filter(({ setting }) => !setting.endsWith(".id"))) {
    // A YAML anchor's keys count where it is used.
    if (matches.some((match) => match.entry.where === entry.where && match.entry.value === entry.value)) continue;
    warnings.push(`${entry.where}: ignored ${quote(entry.key)}, which counts only if your own code passes it on`);
  }
  return { ...container, values, matches, isLayered: true, home, pathOf: (setting) => pathIn(home, setting) };
}

function withoutIsoMarks(text: string): string {
  return text.toLowerCase().replace(/^pt/, "");
}
