import { CLIENTS, refusalOf, settingsOfOtherProtocol } from "../../model/clients.ts";
import type { AppSpec, ClientName } from "../../model/scenario.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import { cleanText } from "../text-file.ts";
import { refuse } from "../tree.ts";
import { quote } from "../wording.ts";
import { type Format, formatOf, readEntries } from "./formats.ts";
import { nameIgnored } from "./ignored.ts";
import { impliedClient, type Match, matchSettings, misnaming, type SettingKey } from "./names.ts";
import { oneConsumer, type Reading } from "./one-consumer.ts";
import { isSpring, SpringFile } from "./spring.ts";
import { ValueReader } from "./value-reader.ts";

/** Where and how a file spells a setting. */
interface SettingSource {
  where: string;
  path: string[];
  /** Where in the joined path the prefix ends and the setting's name starts. */
  nameStart: number;
}

/** Plain data that is safe to print: it holds no value but those of modelled settings. */
export interface ConsumerConfigFile {
  format: Format;
  /** Whether the keys are Spring Boot's. */
  spring: boolean;
  /** The one asked for, or else the one that the file implies. */
  client: ClientName;
  /** What the file sets, by Java's names. An instance id is always `$member`. */
  settings: Partial<ConsumerSettings>;
  sources: Partial<Record<SettingKey, SettingSource>>;
  /** Spring's listener concurrency. */
  concurrency: number | null;
  /** `fresh` when the instance id changes at every start. */
  names: "fresh" | null;
  commit: AppSpec["commit"];
  ignored: string[];
  warnings: string[];
}

interface ReadOptions {
  client?: ClientName;
}

/** Reads one consumer's config, and refuses one that its client would not start with. */
export function readConsumerConfig(text: string, fileName: string, options: ReadOptions = {}): ConsumerConfigFile {
  const file = readPartialConfig(text, fileName, options);
  const config = { ...CLIENTS[file.client].defaults, ...file.settings };
  const protocol = config["group.protocol"];
  for (const key of settingsOfOtherProtocol(protocol)) {
    const source = file.sources[key];
    if (source !== undefined) refuse(source, `${key} cannot be set when group.protocol=${protocol}`);
  }
  const refusal = refusalOf(file.client, config);
  if (refusal === null) return file;
  const [source = { where: fileName }] = refusal.settings.flatMap((key) => file.sources[key] ?? []);
  return refuse(source, refusal.reason);
}

/** Checks each value alone, for a caller that lays more settings on top. */
export function readPartialConfig(text: string, fileName: string, options: ReadOptions): ConsumerConfigFile {
  const clean = cleanText(text, fileName);
  const format = formatOf(clean, fileName);
  const warnings: string[] = [];
  const written = readEntries(format, clean, fileName);
  const springFile = isSpring(written) ? new SpringFile(written, format, warnings) : null;
  const entries = springFile?.entries ?? written;
  const springMatches = springFile?.settings() ?? [];
  // An application may build its consumer from keys of its own, and give Spring only the brokers.
  const outsideSpring = entries.filter(({ key }) => !/^spring[._]kafka[._]/i.test(key));
  const matches = springMatches.length > 0 ? springMatches : matchSettings(outsideSpring);
  const spring = springFile !== null && (springMatches.length > 0 || matches.length === 0);
  if (matches.length === 0 && !spring && !entries.some(({ key }) => /bootstrap.?servers|broker/i.test(key))) {
    refuse({ where: fileName }, `found no Kafka consumer settings in this file, read as ${format}`);
  }
  const isJava = springFile !== null || format === "java-log";
  const client = options.client ?? (isJava ? "java" : impliedClient(entries, matches, format === "json"));

  const values = new ValueReader(entries, format, warnings);
  const usable = matches.filter((match) => isUsable(match, client, warnings));
  const readings = usable.map((match) => ({ ...match, value: values.setting(match) }));
  const { settings, sources } = collect(oneConsumer(readings, format, spring, warnings), format);
  const concurrency = springFile?.concurrency(values) ?? null;
  const manualCommit = springFile?.commit(values) ?? "sync";
  const used = new Set([...usable.map((match) => match.entry), ...(springFile?.used ?? [])]);
  const unused = entries.filter((entry) => !used.has(entry));
  return {
    format,
    spring,
    client,
    settings,
    sources,
    concurrency,
    names: values.hasRandomInstanceId ? "fresh" : null,
    commit: (settings["enable.auto.commit"] ?? springFile === null) ? "auto" : manualCommit,
    ignored: nameIgnored(unused, warnings),
    warnings,
  };
}

function isUsable(match: Match, client: ClientName, warnings: string[]): boolean {
  const unsupported = CLIENTS[client].unsupported.includes(match.setting);
  const reason = unsupported ? `the ${client} client has no such setting` : misnaming(match, client);
  if (reason !== null) warnings.push(`${match.entry.where}: ignored ${quote(match.entry.key)}: ${reason}`);
  return reason === null;
}

function collect(settled: Map<SettingKey, Reading>, format: Format): Pick<ConsumerConfigFile, "settings" | "sources"> {
  // A log lists every setting, also those that the protocol in use forbids.
  const protocol = settled.get("group.protocol")?.value === "consumer" ? "consumer" : "classic";
  const unset = format === "java-log" ? settingsOfOtherProtocol(protocol) : [];
  const settings: Partial<ConsumerSettings> = {};
  const sources: ConsumerConfigFile["sources"] = {};
  for (const key of CONSUMER_KEYS) {
    const reading = settled.get(key);
    if (reading?.value === undefined || unset.includes(key)) continue;
    Object.assign(settings, { [key]: reading.value });
    sources[key] = { where: reading.entry.where, path: reading.entry.path, nameStart: reading.nameStart };
  }
  return { settings, sources };
}
