// What Spring Boot makes of its `spring.kafka` keys.
import type { AppSpec } from "../../model/scenario.ts";
import { LIMITS } from "../limits.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import { refuse } from "../tree.ts";
import { oneOf, whole } from "../values.ts";
import { quote } from "../wording.ts";
import type { Entry, Format } from "./formats.ts";
import { type Match, matchSettings, type Names, namesIn } from "./names.ts";
import type { ValueReader } from "./value-reader.ts";

/** The settings with a key of their own under `spring.kafka.consumer`. All others go under its `properties`. */
export const SPRING_NAMES: Names = {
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

/** A key as Spring compares it: case and dashes do not count, and in an environment nor does any separator. */
function canonical(key: string, format: Format): string {
  const dotted = key.toLowerCase().replace(/\.?\[/g, ".").replaceAll("]", "");
  if (format === "env") return dotted.replace(/[-_.]/g, "");
  // Under `properties` a key goes to Kafka as it is.
  const [own = "", ...kafkaName] = dotted.split(".properties.");
  return [own.replace(/[-_]/g, ""), ...kafkaName].join(".properties.");
}

export function isSpring(entries: Entry[]): boolean {
  return entries.some(({ key }) => /^spring[._]kafka[._]/i.test(key));
}

export class SpringFile {
  /** The entries in force, without those of inactive profiles. */
  readonly entries: Entry[];
  /** The entries that were understood, beyond the consumer settings. */
  readonly used = new Set<Entry>();
  readonly #format: Format;
  readonly #warnings: string[];
  readonly #byKey = new Map<string, Entry[]>();

  constructor(entries: Entry[], format: Format, warnings: string[]) {
    this.#format = format;
    this.#warnings = warnings;
    this.entries = this.#inForce(entries);
    for (const entry of this.entries) {
      const key = canonical(entry.key, format);
      const same = this.#byKey.get(key) ?? [];
      same.push(entry);
      this.#byKey.set(key, same);
    }
  }

  /** The consumer settings, those that give way first. */
  settings(): Match[] {
    const spellings = [
      ["client.id", "client-id"] as const,
      ...CONSUMER_KEYS.map((setting) => [setting, `properties.${setting}`] as const),
      ...namesIn(SPRING_NAMES).map(([setting, name]) => [setting, `consumer.${name}`] as const),
      ...CONSUMER_KEYS.map((setting) => [setting, `consumer.properties.${setting}`] as const),
    ];
    const matches = spellings.flatMap(([setting, name]) =>
      this.#find(name).map((entry): Match => ({ entry, setting, dialect: "java", nameStart: 0, scope: "" })),
    );
    const bound = new Set(matches.map((match) => match.entry));
    for (const { entry, setting } of matchSettings(this.entries)) {
      if (bound.has(entry) || !/^spring.kafka.(consumer|properties)/i.test(entry.key)) continue;
      const instead = `spring.kafka.consumer.properties.${setting}`;
      this.#warnings.push(`${entry.where}: Spring ignores ${quote(entry.key)}, and so does the lab; write ${instead}`);
    }
    return matches;
  }

  concurrency(values: ValueReader): number | null {
    const entry = this.#listener("concurrency");
    return entry === undefined ? null : (values.read(entry, whole(1, LIMITS.members)) ?? null);
  }

  /** How the listener container commits while auto-commit is off, which is Spring's default. */
  commit(values: ValueReader): AppSpec["commit"] {
    const entry = this.#listener("ack-mode");
    const modes = oneOf(["record", "batch", "time", "count", "count_time", "manual", "manual_immediate"]);
    const mode = entry && values.read({ ...entry, value: entry.value.replace(/(?<=count|manual)-/i, "_") }, modes);
    const isBatchListener = /^batch/i.test(this.#listener("type")?.value ?? "");
    if (entry !== undefined && /^(time|count)/.test(mode ?? "")) {
      this.#warnings.push(`${entry.where}: ack mode ${mode} is played as a commit after every batch`);
    }
    return (mode === "record" || mode === "manual_immediate") && !isBatchListener ? "per-record" : "sync";
  }

  #find(name: string): Entry[] {
    return this.#byKey.get(canonical(`spring.kafka.${name}`, this.#format)) ?? [];
  }

  #listener(name: string): Entry | undefined {
    const entries = this.#find(`listener.${name}`);
    for (const entry of entries) this.used.add(entry);
    return entries.at(-1);
  }

  #inForce(entries: Entry[]): Entry[] {
    const named = (pattern: RegExp): Entry[] => entries.filter(({ key }) => pattern.test(canonical(key, this.#format)));
    const profilesIn = (entry: Entry): string[] => entry.value.replace(/^\$\{[^:]*:|\}$/g, "").split(/ *[,|] */);
    const active = named(/^spring\.profiles\.active$/).flatMap(profilesIn);
    const withKafka = new Set(named(/^spring\.kafka\.(consumer|listener|properties)\./).map((entry) => entry.document));
    const inactive = new Set<number>();
    for (const condition of named(/^spring\.(config\.activate\.onprofile|profiles)$/)) {
      const holds = (profile: string): boolean =>
        profile.startsWith("!") ? !active.includes(profile.slice(1)) : active.includes(profile);
      if (profilesIn(condition).some(holds)) continue;
      inactive.add(condition.document);
      if (!withKafka.has(condition.document)) continue;
      const profile = `profile ${quote(condition.value)}`;
      if (active.length === 0) {
        refuse(
          condition,
          `several consumers: ${profile} has settings of its own; set spring.profiles.active to pick one`,
        );
      }
      this.#warnings.push(`${condition.where}: left out ${profile}, which spring.profiles.active does not name`);
    }
    return entries.filter((entry) => !inactive.has(entry.document));
  }
}
