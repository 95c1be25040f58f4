// Writes changed settings in the format and naming of the user's own config, and reads the result back.
import { isBefore } from "../../model/client-versions.ts";
import { CLIENTS } from "../../model/clients.ts";
import { type ConfigChanges, type Dialect, DOTNET_ENUMS, type SettingKey, spellSetting } from "../../model/spelling.ts";
import { CONSUMER_DEFAULTS } from "../../protocol/settings.ts";
import { BadInput } from "../../util/failures.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import type { Edit, Section } from "./entry.ts";
import { writeInstanceId } from "./instance-id.ts";
import { type ConsumerConfigFile, readConsumerConfig } from "./read.ts";

export interface WrittenConfig {
  /** The lines for the user to copy. A removal is a comment. */
  block: string;
  /** What the application's code must do for the block to work, in full sentences. */
  applicationChanges: string[];
  /** The user's config with the block applied, as the importer reads it. These are the settings to play. */
  readBack: ConsumerConfigFile;
  /** The text of that config. It holds the user's secrets, so it must not be printed or stored. */
  appliedText(): string;
}

/** A key to write. */
interface Target {
  path: string[];
  section: Section;
  dialect: Dialect;
  isNew: boolean;
}

type PlacedEdit = Edit & Pick<Target, "section">;

/** KafkaJS takes these in other calls than `consumer()`. */
const KAFKAJS_CALLS: Partial<Record<SettingKey, string>> = {
  "client.id": "new Kafka()",
  "request.timeout.ms": "new Kafka()",
  "enable.auto.commit": "consumer.run()",
  "auto.commit.interval.ms": "consumer.run()",
  "auto.offset.reset": "consumer.subscribe()",
};

const LOG_NOTE =
  "A log does not show where your application sets these. In Spring Boot, put `spring.kafka.consumer.properties.` before each key.";

const OLD_COOPERATIVE_NOTE =
  "Upgrade the client first if it is older than 2.8.1: its cooperative assignor can get stuck in a rebalance (KAFKA-12984).";

function existingTargets(key: SettingKey, file: ConsumerConfigFile): (Target & { isShared: boolean })[] {
  return file
    .original()
    .framework.matches.filter(({ setting }) => setting === key)
    .map(({ entry: { path, section }, dialect, isShared = false }) => ({
      path,
      section,
      // A kafkaJS block takes KafkaJS's values, though the client is librdkafka.
      dialect: dialect === "kafkajs" ? dialect : file.dialect,
      isNew: false,
      isShared,
    }));
}

/** Of a framework's layers, only the one that counts is changed. If other consumers share it, a new key outranks it. */
function targetsOf(key: SettingKey, file: ConsumerConfigFile): Target[] {
  const { isLayered, home, pathOf } = file.original().framework;
  const all = existingTargets(key, file);
  const existing = isLayered ? all.slice(-1).filter(({ isShared }) => !isShared) : all;
  return existing.length > 0
    ? existing
    : [{ path: pathOf(key), section: home.section, dialect: file.dialect, isNew: true }];
}

function refuseUnwritable(key: SettingKey, value: unknown, { client, dialect, unavailable }: ConsumerConfigFile): void {
  let reason = unavailable[key];
  if (CLIENTS[client].unsupported.includes(key)) reason = `the ${client} client has no such setting`;
  if (dialect === "dotnet" && Array.isArray(value) && value.length > 1) reason = ".NET takes only one assignor";
  if (reason !== undefined) throw new BadInput(`${key} cannot be set: ${reason}.`);
}

function editsFor(key: SettingKey, changes: ConfigChanges, file: ConsumerConfigFile, notes: string[]): PlacedEdit[] {
  const value = changes[key];
  if (value === undefined) return [];
  if (value === null) return existingTargets(key, file).map(({ path, section }) => ({ path, section, value }));
  refuseUnwritable(key, value, file);
  const { framework } = file.original();
  return targetsOf(key, file).flatMap(({ path, section, dialect, isNew }): PlacedEdit[] => {
    const call = file.client === "kafkajs" ? KAFKAJS_CALLS[key] : undefined;
    if (isNew && call) notes.push(`KafkaJS takes ${path.at(-1)} in ${call}.`);
    if (isNew && framework.hasOwnKeys)
      notes.push("Some of these keys are new. Check that your code passes them to the client.");
    if (key === "group.instance.id") {
      const id = writeInstanceId(framework, { path, section }, file.concurrency ?? 1, file.version.number);
      notes.push(...id.applicationChanges);
      return id.edits;
    }
    const spelled = spellSetting(key, value, dialect);
    const isEnum = dialect === "dotnet" && DOTNET_ENUMS.includes(key);
    return [{ path, section, value: spelled.value, ...(isEnum && { enumType: spelled.name }) }];
  });
}

/** Each section's edits, with one for each key. */
function bySection(edits: PlacedEdit[]): [Section, Edit[]][] {
  const sections = new Map<Section, Map<string, Edit>>();
  for (const { section, ...edit } of edits) {
    sections.set(section, (sections.get(section) ?? new Map<string, Edit>()).set(edit.path.join("\n"), edit));
  }
  return [...sections].map(([section, byPath]) => [section, [...byPath.values()]]);
}

/** An instance id is written so that each consumer has its own, whatever its value in `changes`. */
export function writeConsumerConfig(changes: ConfigChanges, file: ConsumerConfigFile): WrittenConfig {
  const { text, fileName, options, framework } = file.original();
  const notes = file.format === "java-log" ? [LOG_NOTE] : [];
  const isOldJava = file.client === "java" && isBefore(file.version.number, "3.0");
  if (isOldJava && changes["partition.assignment.strategy"]?.includes("cooperative-sticky"))
    notes.push(OLD_COOPERATIVE_NOTE);
  const edits = CONSUMER_KEYS.flatMap((key) => editsFor(key, changes, file, notes));
  const blocks = bySection(edits).map(([section, own]) => {
    const heading = section.title === null ? "" : `# in ${section.title.replace(/\p{Cc}/gu, " ")}\n`;
    return heading + section.print(own);
  });
  // A paste that loses its only setting could not be read again. The default group id keeps it readable.
  const isEmptied =
    edits.length > 0 && edits.every(({ value }) => value === null) && framework.matches.length === edits.length;
  const filler = isEmptied ? editsFor("group.id", { "group.id": CONSUMER_DEFAULTS["group.id"] }, file, []) : [];
  const applied = bySection([...filler, ...edits]).reduce((result, [section, own]) => section.apply(result, own), text);
  return {
    block: [...new Set(blocks)].join(""),
    applicationChanges: [...new Set(notes)],
    // A removal may take away the one key that told the client.
    readBack: readConsumerConfig(applied, fileName, { ...options, client: file.client }),
    appliedText: () => applied,
  };
}
