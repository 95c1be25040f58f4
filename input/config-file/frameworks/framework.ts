// What a framework tells about the consumer that it builds from a file's entries.
import type { AppSpec, ClientName } from "../../../model/scenario.ts";
import type { Dialect, SettingKey } from "../../../model/spelling.ts";
import type { ConsumerSettings } from "../../../protocol/settings.ts";
import type { Choice } from "../choose.ts";
import type { Entry, Format } from "../entry.ts";
import type { Match } from "../names.ts";
import type { ValueReader } from "../value-reader.ts";

export type FrameworkName =
  "Spring Boot" | "Spring Cloud Stream" | "SmallRye" | "Kafka Connect" | "confluent-kafka-javascript" | ".NET";

export interface Input {
  /** Those that give way come first. */
  entries: Entry[];
  format: Format;
  text: string;
  fileName: string;
  /** The client and the profiles that the user asked for. */
  client: ClientName | undefined;
  profiles: string[] | undefined;
  choice: Choice;
  warnings: string[];
}

/** How the application's loop runs. */
export interface AppLoop {
  commit: AppSpec["commit"];
  commitOnRevoke: boolean;
  idleBetweenPollsMs: number;
}

export interface Framework {
  name: FrameworkName | null;
  client: ClientName;
  dialect: Dialect;
  /** Whether nothing tells the client, so that `client` is only the default. */
  isClientUnknown?: boolean;
  /** Reads the entries that are in force, which excludes those of inactive profiles. */
  values: ValueReader;
  /** The entries that give the consumer's settings. If `isLayered`, a later one outranks an earlier one by design. */
  matches: Match[];
  isLayered: boolean;
  /** The settings that it passes to the client unless told otherwise. */
  defaults: Partial<ConsumerSettings>;
  /** What it makes of the settings before the client checks them. */
  adjust?(settings: Partial<ConsumerSettings>): Partial<ConsumerSettings>;
  concurrency: number | null;
  /** With auto-commit off. */
  loop: AppLoop;
  /** Whether it goes on polling while the application works on a record. */
  pollsWhileBusy?: boolean;
  /** Whether it replaces `${HOSTNAME}` in a value. */
  fillsPlaceholders?: boolean;
  /** Whether the consumers of one process get different instance ids from the config as it is. */
  numbersInstanceIds?: boolean;
  /** A key for the instance id of each consumer of a process, where it has such keys. */
  instanceIdPaths?: string[][];
  /** Settings that its config cannot give, each with the reason. */
  unavailable?: Partial<Record<SettingKey, string>>;
  /** Whether the keys are the application's own, so that a new key works only if its code passes it on. */
  hasOwnKeys?: boolean;
  /** New keys go into this entry's section. */
  home: Entry;
  /** The key for a setting that is new, or that only a shared key gives so far. */
  pathOf(setting: SettingKey): string[];
}

export const PLAIN_LOOP: AppLoop = { commit: "sync", commitOnRevoke: false, idleBetweenPollsMs: 0 };
