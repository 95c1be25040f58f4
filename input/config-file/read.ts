// Reads a consumer's config as users keep it: the file's format gives entries, and the framework's rules give settings.
import { CLIENT_HISTORY, isBefore, versionDefaults, versionRefusal } from "../../model/client-versions.ts";
import { CLIENTS, refusalOf, settingsOfOtherProtocol } from "../../model/clients.ts";
import type { ClientName, UserAssignors } from "../../model/scenario.ts";
import type { Dialect, SettingKey } from "../../model/spelling.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { isKafkaAssignor } from "../../protocol/settings.ts";
import { BadInput } from "../../util/failures.ts";
import { cleanText } from "../text-file.ts";
import { refuse } from "../tree.ts";
import { quote } from "../wording.ts";
import { Choice } from "./choose.ts";
import type { Format } from "./entry.ts";
import { loggedVersion } from "./formats/java-log.ts";
import { confluentJavascript } from "./frameworks/confluent-javascript.ts";
import { connect } from "./frameworks/connect.ts";
import type { AppLoop, Framework, FrameworkName, Input } from "./frameworks/framework.ts";
import { plainClient } from "./frameworks/plain.ts";
import { smallRye } from "./frameworks/smallrye.ts";
import { spring } from "./frameworks/spring.ts";
import { nameIgnored } from "./ignored.ts";
import { readInstanceId } from "./instance-id.ts";
import type { Deployment } from "./manifests/manifest.ts";
import { oneConsumer, type Reading } from "./one-consumer.ts";
import { programIn } from "./program.ts";

/** What the user tells beside the file. */
export interface ReadOptions {
  client?: ClientName | undefined;
  /** Such as `2.8`. For a client that wraps librdkafka, it is librdkafka's version. */
  clientVersion?: string | undefined;
  concurrency?: number | undefined;
  assignors?: UserAssignors | undefined;
  /** How the application commits while auto-commit is off. */
  commit?: Exclude<AppLoop["commit"], "auto"> | undefined;
  /** Picks a container, service, binding, channel, prefix or group. Several names have commas between them. */
  consumer?: string | undefined;
  /** The active profiles of Spring or Quarkus, with commas between them. */
  profile?: string | undefined;
}

/** Its data is safe to print: it holds no value but those of modelled settings. */
export interface ConsumerConfigFile {
  format: Format;
  framework: FrameworkName | null;
  /** The one asked for, or else the one that the file implies. */
  client: ClientName;
  dialect: Dialect;
  version: { number: string; assumed: boolean };
  /**
   * By Java's names: what the file gives, and the defaults of its framework and client version where they differ from
   * those in model/clients.ts. An instance id is always `$member`.
   */
  settings: Partial<ConsumerSettings>;
  /** Where the file gives each setting that it gives. */
  sources: Partial<Record<SettingKey, { where: string }>>;
  /** Consumers in each replica. */
  concurrency: number | null;
  app: AppLoop;
  /** Whether the framework goes on polling while the application works, so that slow records evict nobody. */
  pollsWhileBusy: boolean;
  /** The manifest's, but always `fresh` when the instance id changes at every start. */
  names: Deployment["names"];
  hasRandomId: boolean;
  deployment: Deployment | null;
  /** Settings that this config cannot give, each with the reason. */
  unavailable: Partial<Record<SettingKey, string>>;
  ignored: string[];
  warnings: string[];
  /** What the writer needs. It holds the file's secrets, and is a function so that JSON leaves it out. */
  original(): { text: string; fileName: string; options: ReadOptions; framework: Framework };
}

/** Reads one consumer's config, and refuses one that its client would not start with. */
export function readConsumerConfig(text: string, fileName: string, options: ReadOptions = {}): ConsumerConfigFile {
  const { file, clash } = read(text, fileName, options);
  if (file.original().framework.isClientUnknown) {
    refuse({ where: fileName }, "nothing here tells which client reads it; add --client java, librdkafka or kafkajs");
  }
  if (clash !== null) throw new BadInput(clash);
  const config = { ...CLIENTS[file.client].defaults, ...file.settings };
  const protocol = config["group.protocol"];
  for (const key of settingsOfOtherProtocol(protocol)) {
    const source = file.sources[key];
    if (source !== undefined) refuse(source, `${key} cannot be set when group.protocol=${protocol}`);
  }
  const tooOld = versionRefusal(file.client, file.version.number, file.settings);
  if (tooOld !== null) refuse({ where: fileName }, tooOld);
  const refusal = refusalOf(file.client, config);
  if (refusal === null) return file;
  const [source = { where: fileName }] = refusal.settings.flatMap((key) => file.sources[key] ?? []);
  return refuse(source, refusal.reason);
}

/** Checks each value alone, for a caller that lays more settings on top. */
export function readPartialConfig(text: string, fileName: string, options: ReadOptions): ConsumerConfigFile {
  const { file, clash } = read(text, fileName, options);
  if (file.original().framework.isClientUnknown) {
    file.warnings.push(
      `${fileName}: nothing here tells the client, so the lab plays Java's; the pool can name another`,
    );
  }
  if (clash !== null) file.warnings.push(`${clash}; the lab gives each member its own`);
  return file;
}

function frameworkOf(input: Input): Framework {
  const framework =
    spring(input) ?? smallRye(input) ?? connect(input) ?? confluentJavascript(input) ?? plainClient(input);
  input.choice.checkAllUsed();
  if (input.client === undefined || input.client === "app" || input.client === framework.client) return framework;
  const cause = `this is a config of ${framework.name}, which runs the ${framework.client} client, not ${input.client}`;
  return refuse({ where: input.fileName }, cause);
}

function versionOf(client: ClientName, given: string | undefined): ConsumerConfigFile["version"] {
  const { assumed, oldest } = CLIENT_HISTORY[client];
  if (given === undefined) return { number: assumed, assumed: true };
  if (!/^\d{1,2}\.\d{1,2}(\.\d{1,2}){0,2}$/.test(given)) {
    throw new BadInput(`--client-version is ${quote(given)}, but must be a version such as ${assumed}.`);
  }
  if (isBefore(given, oldest))
    throw new BadInput(`The lab models the ${client} client from ${oldest} on, not ${given}.`);
  return { number: given, assumed: false };
}

function collect(
  settled: Map<SettingKey, Reading>,
  defaults: Partial<ConsumerSettings>,
  format: Format,
): Pick<ConsumerConfigFile, "settings" | "sources"> {
  const protocol = settled.get("group.protocol")?.value === "consumer" ? "consumer" : "classic";
  const forbidden = settingsOfOtherProtocol(protocol);
  const settings = Object.fromEntries(
    Object.entries(defaults).filter(([key]) => !forbidden.some((each) => each === key)),
  );
  const sources: ConsumerConfigFile["sources"] = {};
  for (const [key, { value, entry }] of settled) {
    // A log lists every setting, also those that the protocol in use forbids.
    if (value === undefined || (format === "java-log" && forbidden.includes(key))) continue;
    Object.assign(settings, { [key]: value });
    sources[key] = { where: entry.where };
  }
  return { settings, sources };
}

function warnOfShortNames(assignors: Reading | undefined, { client, values }: Framework): void {
  if (assignors?.value === undefined || client !== "java" || assignors.entry.section.syntax === "code") return;
  const names = assignors.value as string[];
  if (names.some(isKafkaAssignor) && !values.textIfKnown(assignors.entry)?.includes("org.apache.kafka.")) {
    values.warn(
      assignors.entry,
      "has short names, with which the Java client would not start; write the classes' full names",
    );
  }
}

function read(
  typed: string,
  fileName: string,
  options: ReadOptions,
): { file: ConsumerConfigFile; clash: string | null } {
  const text = cleanText(typed, fileName);
  const choice = new Choice(fileName, options.consumer);
  const { format, entries, warnings, ...program } = programIn(text, fileName, choice);
  const profiles = options.profile?.split(",").map((name) => name.trim());
  const framework = frameworkOf({
    entries,
    format,
    text,
    fileName,
    client: options.client,
    profiles,
    choice,
    warnings,
  });
  const { values, loop } = framework;
  values.userAssignors = Object.keys(options.assignors ?? {});
  const client = options.client ?? framework.client;
  const version = versionOf(client, options.clientVersion ?? (format === "java-log" ? loggedVersion(text) : undefined));

  const settled = oneConsumer(framework);
  const defaults = { ...versionDefaults(client, version.number), ...framework.defaults };
  const { settings, sources } = collect(settled, defaults, format);
  warnOfShortNames(settled.get("partition.assignment.strategy"), framework);
  if (Object.keys(sources).length === 0) warnings.push(`${fileName}: gives no consumer setting, so all are defaults`);
  const isAutoCommit = settings["enable.auto.commit"] ?? true;
  if (isAutoCommit && options.commit)
    refuse({ where: fileName }, "--commit needs enable.auto.commit=false, but it is on");

  const concurrency = options.concurrency ?? framework.concurrency;
  const deployment = program.deployment();
  const idEntry = settings["group.instance.id"] ? settled.get("group.instance.id")?.entry : undefined;
  const id = idEntry && readInstanceId(idEntry, framework, concurrency ?? 1, deployment);
  const ignored = nameIgnored(
    values.entries.filter((entry) => !values.used.has(entry)),
    warnings,
  );
  const file: ConsumerConfigFile = {
    format,
    framework: framework.name,
    client,
    dialect: framework.dialect,
    version,
    settings: framework.adjust?.(settings) ?? settings,
    sources,
    concurrency,
    // With auto-commit on, the client commits on revocation by itself.
    app: isAutoCommit
      ? { ...loop, commit: "auto", commitOnRevoke: false }
      : { ...loop, commit: options.commit ?? loop.commit },
    pollsWhileBusy: framework.pollsWhileBusy ?? false,
    names: id?.isRandom ? "fresh" : (deployment?.names ?? null),
    hasRandomId: id?.isRandom ?? false,
    deployment,
    unavailable: framework.unavailable ?? {},
    ignored,
    warnings: [...new Set(warnings)],
    original: () => ({ text, fileName, options, framework }),
  };
  return { file, clash: id?.clash ? `${idEntry?.where}: ${id.clash}` : null };
}
